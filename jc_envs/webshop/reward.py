"""The original's reward, with its faults, so that scores compare with published ones."""

import re
from collections.abc import Collection
from difflib import SequenceMatcher
from functools import lru_cache
from importlib.resources import files

from .goals import Goal, Wish
from .products import Product

COLOURS = files(__package__).joinpath("colours.txt").read_text(encoding="utf-8").split()
LEAST_SIMILARITY = 86
_WITHOUT_LATIN_1 = dict.fromkeys(range(128, 256))


def reward(goal: Goal, bought: Product, chosen: Collection[str], price: float) -> float:
    """The share of the goal that a purchase meets, less if it is the wrong type of thing."""
    met = sum(_has_attribute(bought, attribute) for attribute in goal.attributes)
    met += sum(any(fulfils(value, wish) for value in chosen) for wish in goal.options)
    met += price <= goal.price_cap
    return met / (len(goal.attributes) + len(goal.options) + 1) * _type_factor(bought, goal.target)


def fulfils(value: str, wish: Wish) -> bool:
    """Whether a chosen option counts as the one asked for."""
    return _similar(_as_colour(value), _as_colour(wish))


@lru_cache(maxsize=1024)
def _as_colour(option: Wish) -> str:
    # `in` finds a substring of a value, but only a whole member of a (name, value) pair. That is
    # why some synthetic goals cannot be won: "black2626" becomes "black" on one side alone.
    return next((colour for colour in COLOURS if colour in option), str(option))


def _has_attribute(product: Product, attribute: str) -> bool:
    texts = (product.title, " ".join(product.bullets), product.description)
    return any(attribute in text.lower() for text in texts) or any(
        _similar(own, attribute) for own in product.attributes
    )


def _type_factor(bought: Product, target: Product) -> float:
    shared_nouns = len(set(bought.nouns) & set(target.nouns))
    likeness = shared_nouns / len(target.nouns) if target.nouns else 0.2
    if likeness < 0.1:
        return 0.1 if likeness else 0.0
    shared_shelves = len(_shelves(bought) & _shelves(target))
    return 1.0 if bought.query == target.query or shared_shelves >= 2 or likeness > 0.2 else 0.5


def _shelves(product: Product) -> set[str]:
    return {shelf.strip() for shelf in product.category_path.split("›")}


@lru_cache(maxsize=1024)
def _similar(first: str, second: str) -> bool:
    """The token-set ratio with difflib. Today's fuzzy-matching libraries use another distance."""
    ours, theirs = _words(first), _words(second)
    if not (ours and theirs):
        return False
    if ours <= theirs or theirs <= ours:
        return True
    shared = sorted(ours & theirs)
    both, left, right = (
        " ".join(shared + sorted(rest)) for rest in (set(), ours - theirs, theirs - ours)
    )
    return _close(both, left) or _close(both, right) or _close(left, right)


def _words(text: str) -> set[str]:
    return set(re.sub(r"\W", " ", text.translate(_WITHOUT_LATIN_1)).lower().split())


def _close(first: str, second: str) -> bool:
    matcher = SequenceMatcher(None, first, second)
    # The first two are upper bounds, and much cheaper.
    ratios = (matcher.real_quick_ratio, matcher.quick_ratio, matcher.ratio)
    return all(round(100 * ratio()) >= LEAST_SIMILARITY for ratio in ratios)
