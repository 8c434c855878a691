"""Finding the few records that a decision rests on. It needs no env."""

from .catalog import METHODS, PRUNERS, caveats, is_method, met_tasks, resolve_method, training_cost
from .probe import Method, Passage, Query
from .selection import Selection, prune

__all__ = [
    "METHODS",
    "PRUNERS",
    "Method",
    "Passage",
    "Query",
    "Selection",
    "caveats",
    "is_method",
    "met_tasks",
    "prune",
    "resolve_method",
    "training_cost",
]
