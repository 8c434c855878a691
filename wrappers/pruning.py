"""Released names, kept importable from here."""

from jc_envs.pruning import METHODS, Method, Query, Selection, prune
from jc_envs.pruning.selection import resolve_method

__all__ = ["METHODS", "Method", "Query", "Selection", "prune", "resolve_method"]
