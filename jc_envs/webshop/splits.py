"""Which goals are for training, development and testing."""

from collections.abc import Iterable
from itertools import cycle

import numpy as np

from .._util.seeding import stable_seed
from ..task_env import SPLITS
from .arrays import append, mapped
from .catalog import Catalog
from .goals import GOAL_KINDS, Goals
from .solver import winning_options

OFFICIAL_RANGES = {"test": slice(0, 500), "dev": slice(500, 1500), "train": slice(1500, None)}
_DEAL = ("train", "test", "train", "dev", "train")
_IN_NO_SPLIT = len(SPLITS)


def write_product_splits(catalog: Catalog) -> None:
    """Split by product, alike for both kinds of goal, and leave out goals that cannot be won.

    On the small catalogue nearly every goal of the official test range shares its product with
    a training goal.
    """
    # The target is under its price cap with any seed.
    kinds = [Goals(catalog, kind, price_seed=0) for kind in GOAL_KINDS]

    def place(number: int) -> tuple[bool, str, int]:
        product = catalog.product(number)
        return not product.instructions["human"], product.category, stable_seed(product.asin)

    # Dealing in this order gives each split its share of human goals and of every category.
    targets = sorted({number for goals in kinds for number in goals.products.tolist()}, key=place)
    split_of = dict(zip(targets, cycle(map(SPLITS.index, _DEAL))))
    for goals in kinds:
        codes = [
            _IN_NO_SPLIT if winning_options(goals, goal) is None else split_of[goal.number]
            for goal in map(goals.__getitem__, range(len(goals)))
        ]
        append(catalog.folder / f"{goals.kind}-splits", codes, "u1")


def product_split(goals: Goals, split: str) -> Iterable[int]:
    codes = mapped(goals.catalog.folder / f"{goals.kind}-splits", "u1")
    return map(int, np.flatnonzero(codes == SPLITS.index(split)))


def official_split(goals: Goals, split: str) -> Iterable[int]:
    return range(len(goals))[OFFICIAL_RANGES[split]]
