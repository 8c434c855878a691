"""The shoppers' goals, numbered and priced as the original does it."""

import json
import math
import random
from array import array
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from .arrays import append, mapped
from .catalog import Catalog
from .products import Product

GOAL_KINDS = ("synthetic", "human")
SHUFFLE_SEED = 233
PRICE_CAPS = [float(cap) for cap in range(10, 1000, 10)]
NO_CAP = 1_000_000.0

Wish = str | tuple[str, str]
"""An option that a goal asks for: a bare value from a human, or a synthetic (name, value)."""


class Goal(NamedTuple):
    """One task. `request` is its text without the price."""

    number: int
    target: Product
    request: str
    attributes: list[str]
    options: tuple[Wish, ...]
    price_cap: float

    @property
    def text(self) -> str:
        if self.price_cap == NO_CAP:
            return self.request
        return f"{self.request}, and price lower than {self.price_cap:.2f} dollars"


class GoalWriter:
    """Stores the order of both kinds of goal, which does not depend on the prices."""

    def __init__(self) -> None:
        self._categories: dict[str, int] = {}
        self._rows = {kind: array("q") for kind in GOAL_KINDS}
        self._totals = dict.fromkeys(GOAL_KINDS, 0)

    def note(self, products: Iterable[Product]) -> Iterator[Product]:
        """Pass the products on, and note their instructions."""
        for number, product in enumerate(products):
            category = self._categories.setdefault(product.category, len(self._categories))
            combinations = math.prod(map(len, product.options.values()))
            for kind, instructions in product.instructions.items():
                for position in range(len(instructions)):
                    self._rows[kind].extend((number, position, category, self._totals[kind]))
                    self._totals[kind] += combinations if kind == "synthetic" else 1
            yield product

    def write(self, folder: Path) -> None:
        (folder / "categories").write_text(json.dumps(list(self._categories)), encoding="utf-8")
        for kind in GOAL_KINDS:
            order = array("I", range(self._totals[kind]))
            random.Random(SHUFFLE_SEED).shuffle(order)
            append(folder / f"{kind}-order", order, "<u4")
            append(folder / f"{kind}-rows", np.reshape(self._rows[kind], (-1, 4)).T, "<i8")


class Goals:
    """The goals of one kind, by their shuffled index, and the hidden price of every product."""

    def __init__(self, catalog: Catalog, kind: str, price_seed: int) -> None:
        self.catalog, self.kind, self._price_seed = catalog, kind, price_seed
        self._order = mapped(catalog.folder / f"{kind}-order", "<u4")
        # A row for each instruction. A synthetic one stands for a goal per combination of options.
        rows = mapped(catalog.folder / f"{kind}-rows", "<i8").reshape(4, -1)
        self.products, self._positions, self._categories, self._first_goals = rows
        self._category_names: list[str] = json.loads((catalog.folder / "categories").read_bytes())

        chance = random.Random(price_seed)
        low, high = catalog.price_ranges.T
        ranged = np.flatnonzero(~np.isnan(high))
        self.prices = low.copy()
        self.prices[ranged] += (high - low)[ranged] * np.array([chance.random() for _ in ranged])
        prices = self.prices[self.products].tolist()
        self._caps = array("d", (_draw_cap(price, chance) for price in prices))

    def __len__(self) -> int:
        return len(self._order)

    def __reduce__(self) -> tuple[object, ...]:
        return open_goals, (self.catalog, self.kind, self._price_seed)

    def __getitem__(self, index: int) -> Goal:
        row = self._row(index)
        number = self.products.item(row)
        target = self.catalog.product(number)
        request, attributes, values = target.instructions[self.kind][self._positions.item(row)]
        options: tuple[Wish, ...] = tuple(values)
        if self.kind == "synthetic" and target.options:
            pairs = _combination(target, self._order.item(index) - self._first_goals.item(row))
            request += " with " + ", and ".join(f"{name}: {value}" for name, value in pairs)
            options = tuple(pairs)
        return Goal(number, target, request, attributes, options, self._caps[row])

    def category(self, index: int) -> str:
        return self._category_names[int(self._categories[self._row(index)])]

    def _row(self, index: int) -> int:
        return int(self._first_goals.searchsorted(self._order.item(index), "right")) - 1


@lru_cache(maxsize=4)
def open_goals(catalog: Catalog, kind: str, price_seed: int) -> Goals:
    """One `Goals` for all the like envs of a process."""
    return Goals(catalog, kind, price_seed)


def _draw_cap(price: float, chance: random.Random) -> float:
    first = bisect_right(PRICE_CAPS, price)
    above = PRICE_CAPS[first : first + 4]
    return max(chance.sample(above, 2)) if len(above) >= 2 else NO_CAP


def _combination(product: Product, number: int) -> list[tuple[str, str]]:
    """One value of each group. Names are sorted, and the last varies fastest."""
    pairs = []
    for name, values in sorted(product.options.items(), reverse=True):
        number, position = divmod(number, len(values))
        pairs.append((name, values[position]))
    return pairs[::-1]
