"""Finding the few records that a decision rests on. It needs no env."""

from .probe import Query
from .selection import METHODS, Method, Selection, prune

__all__ = ["METHODS", "Method", "Query", "Selection", "prune"]
