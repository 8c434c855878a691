"""One shopper's way through the shop: which page is open, and what each action does."""

import json

from .goals import Goal, Goals
from .pages import Link, Piece
from .products import Product
from .reward import reward

RESULTS_PER_PAGE = 10
HOME, PREVIOUS, NEXT, BUY = map(Link, ("Back to Search", "< Prev", "Next >", "Buy Now"))
ITEM_BUTTONS = [*map(Link, ("Description", "Features", "Reviews")), BUY]
_ITEM_BUTTON_NAMES = {link.text.lower() for link in (HOME, PREVIOUS, *ITEM_BUTTONS)}


def parse_action(action: str) -> tuple[str, str]:
    """The verb and argument of ``verb[argument]``, cut at the last brackets of the first line."""
    line = action.partition("\n")[0]
    end = line.rfind("]")
    start = line.rfind("[", 1, max(end - 1, 0))
    return ("", "") if start < 0 else (line[:start], line[start + 1 : end].lower())


def click(name: str) -> str | None:
    """The action that clicks a link, or None if its name, such as ``a[1]``, rules that out."""
    action = f"click[{name}]"
    return action if name != "search" and parse_action(action) == ("click", name) else None


def selectable_options(product: Product) -> dict[str, str]:
    """The option values that an action can choose, each with its group."""
    return {
        value: group
        for value, group in product.option_groups.items()
        if click(value) and value not in _ITEM_BUTTON_NAMES
    }


class Visit:
    """The state of one episode. `score` is None until something is bought.

    Attributes:
        pieces: The open page.
        clicks: The action for each name that can be clicked on it.
    """

    def __init__(self, goals: Goals, goal: Goal) -> None:
        self._goals = goals
        self.goal = goal
        self.score: float | None = None
        self._page = "start"
        self._query = ""
        self._results: list[int] = []
        self._page_number = 1
        self._item = 0
        self._chosen: dict[str, str] = {}
        self._visited: set[int] = set()
        self._draw()

    def act(self, action: str) -> bool:
        """Carry out an action, and say whether it was understood."""
        verb, argument = parse_action(action)
        if verb == "search":
            self._query, self._results = argument, self._goals.catalog.search(argument)
            self._page, self._page_number = "results", 1
        elif verb == "click" and argument in self.clicks:
            self._click(argument)
        else:
            return False
        self._draw()
        return True

    def _click(self, name: str) -> None:
        if name == "back to search":
            self._page = "start"
            self._visited.clear()
        elif self._page == "results":
            self._click_in_results(name)
        elif name == "< prev":
            self._page = "results" if self._page == "item" else "item"
        elif name == "buy now":
            price = self._goals.prices.item(self._item)
            self._page = "done"
            self.score = reward(self.goal, self._product, self._chosen.values(), price)
        elif name in _ITEM_BUTTON_NAMES:
            self._page = name
        else:
            self._chosen[self._product.option_groups[name]] = name

    def _click_in_results(self, name: str) -> None:
        if name in ("next >", "< prev"):
            self._page_number += 1 if name == "next >" else -1
            return
        self._item = next(n for n, product in self._listed() if product.asin.lower() == name)
        self._page, self._chosen = "item", {}
        self._visited.add(self._item)

    @property
    def _product(self) -> Product:
        return self._goals.catalog.product(self._item)

    def _listed(self) -> list[tuple[int, Product]]:
        end = self._page_number * RESULTS_PER_PAGE
        numbers = self._results[end - RESULTS_PER_PAGE : end]
        return [(number, self._goals.catalog.product(number)) for number in numbers]

    def _draw(self) -> None:
        self.pieces: list[Piece]
        self.clicks: dict[str, str] = {}
        if self._page == "start":
            self.pieces = ["WebShop", "Instruction: ", self.goal.text, Link("Search")]
            return
        body = self._results_page() if self._page == "results" else self._product_page()
        self.pieces = (
            body if self._page == "done" else ["Instruction:", self.goal.text, HOME, *body]
        )
        links = [piece for piece in self.pieces if isinstance(piece, Link)]
        for link in sorted(links, key=lambda link: link.kind != "button"):
            name = link.text.lower()
            if action := click(name):
                self.clicks[name] = action

    def _results_page(self) -> list[Piece]:
        pieces: list[Piece] = [f"Page {self._page_number} (Total results: {len(self._results)})"]
        pieces += [PREVIOUS, NEXT] if self._page_number > 1 else [NEXT]
        for number, product in self._listed():
            link = Link(product.asin, "product", number in self._visited)
            pieces += [link, product.title, product.price_tag]
        return pieces

    def _product_page(self) -> list[Piece]:
        product = self._product
        match self._page:
            case "description":
                return [PREVIOUS, product.description]
            case "features":
                return [PREVIOUS, *(f" {bullet}" for bullet in product.bullets)]
            case "reviews":
                return [PREVIOUS]
            case "done":
                return [
                    *("Thank you for shopping with us!", "Purchased", "asin", product.asin),
                    *("options", json.dumps(self._chosen, sort_keys=True, ensure_ascii=False)),
                    *("Your score (min 0.0, max 1.0)", str(self.score)),
                ]
        # The original marks an option by looking for it, in quotes, in the page's address.
        address = f"{self._query.replace(' ', '+')}/{json.dumps(self._chosen)}"
        pieces: list[Piece] = [PREVIOUS]
        for name, values in product.options.items():
            pieces += [name, *(Link(value, "option", f'"{value}"' in address) for value in values)]
        facts = [product.title, f"Price: {product.price_tag}", "Rating: N.A."]
        return [*pieces, *facts, *ITEM_BUTTONS]
