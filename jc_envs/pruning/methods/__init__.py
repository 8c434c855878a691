"""The built-in pruners. Each module here lists its own in ``PRUNERS``, and is found by that."""

from collections.abc import Callable
from dataclasses import dataclass

from ..probe import Method, Probe


@dataclass(frozen=True, slots=True)
class Search:
    """A pruner that is ready to run.

    Attributes:
        run: Takes the probe and `prune`'s k, and returns the subset to keep.
    """

    run: Callable[[Probe, int], int]


@dataclass(frozen=True, slots=True)
class Pruner:
    """A row of the table from which lists, help and errors are made.

    Attributes:
        source: The search, or a function that makes it from the text after the colon.
        argument: What stands after the colon, as help shows it: ``K``, ``PATH`` or nothing.
        caveat: What a report that shows its results must say.
    """

    name: str
    about: str
    source: Search | Callable[[str], Search | Method]
    argument: str = ""
    caveat: str = ""

    @property
    def usage(self) -> str:
        return f"{self.name}:{self.argument}" if self.argument else self.name
