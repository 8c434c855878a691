"""Asking a decider about subsets of a memory: the cache, the budget and the trace.

A subset is an int whose bit i stands for record i. That makes it its own cache key, and keeps
it at 12 kB for 100,000 records.
"""

import math
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import TypeVar

from jc_envs import Decision, JcEnvsError, Record, UsageError

Decider = Callable[[tuple[Record, ...]], Hashable]
Item = TypeVar("Item")
_DIGITS_AS_FLAGS = bytes.maketrans(b"01", b"\x00\x01")


def members(subset: int, items: Iterable[Item]) -> tuple[Item, ...]:
    """The items whose bits are set."""
    return tuple(compress(items, f"{subset:b}".encode()[::-1].translate(_DIGITS_AS_FLAGS)))


@dataclass(frozen=True, slots=True, repr=False)
class Query:
    """One evaluation of a subset.

    Attributes:
        kept: The ids of the records that were shown.
        sufficient: Whether they gave the full memory's decision.
    """

    _subset: int
    _ids: tuple[str, ...]
    sufficient: bool

    @property
    def kept(self) -> tuple[str, ...]:
        return members(self._subset, self._ids)

    def __repr__(self) -> str:
        return f"Query(kept={self.kept!r}, sufficient={self.sufficient})"


class BudgetSpent(BaseException):
    """Ends a search. Not an Exception, which a user's method might catch and carry on from."""


class Probe:
    """What a search may know and do.

    Attributes:
        full: The subset of all records.
        best: The cheapest subset found sufficient so far, and of those the smallest.
        answers: Whether each subset that was asked about is sufficient.
        failures: The subsets that were not.
    """

    def __init__(self, records: Sequence[Record], decide: Decider, max_queries: float) -> None:
        self.records = tuple(records)
        self.ids = tuple(record.id for record in self.records)
        self.costs = [record.cost for record in self.records]
        self.positions = range(len(self.records))
        self.full = self.best = (1 << len(self.records)) - 1
        self.answers: dict[int, bool] = {}
        self.failures: list[int] = []
        self.trace: list[Query] = []
        self._decide = decide
        self._max_queries = max_queries

    @cached_property
    def by_relevance(self) -> list[int]:
        """Positions, most relevant first."""
        return sorted(self.positions, key=lambda i: -self.records[i].relevance)

    def dearest_first(self, positions: Iterable[int]) -> list[int]:
        return sorted(positions, key=lambda i: (-self.costs[i], i))

    def subset(self, positions: Iterable[int]) -> int:
        # Adding up powers of two would take quadratic time.
        digits = bytearray(b"0") * (len(self.records) + 1)
        for position in positions:
            digits[~position] = ord("1")
        return int(digits, 2)

    def cost(self, subset: int) -> float:
        return math.fsum(members(subset, self.costs))

    def test(self, subset: int) -> bool:
        """Whether the subset gives the full memory's decision. A repeat costs a query, no call."""
        if subset == self.full:
            return True
        if len(self.trace) >= self._max_queries:
            raise BudgetSpent
        if subset not in self.answers:
            self.answers[subset] = bool(self._reference == self._ask(subset))
            if not self.answers[subset]:
                self.failures.append(subset)
            elif subset & self.best == subset or self._size(subset) < self._size(self.best):
                self.best = subset
        self.trace.append(Query(subset, self.ids, self.answers[subset]))
        return self.answers[subset]

    def hopeless(self, subset: int) -> bool:
        """Whether the subset lies within one that failed."""
        return any(subset & failure == subset for failure in self.failures)

    def test_if_open(self, subset: int) -> bool:
        """As `test`, but without repeats, and taking a part of a failed subset to fail too."""
        if subset == self.full or self.answers.get(subset):
            return True
        return not self.hopeless(subset) and self.test(subset)

    def _size(self, subset: int) -> tuple[float, int]:
        return self.cost(subset), subset.bit_count()

    @cached_property
    def _reference(self) -> Hashable:
        return self._ask(self.full)

    def _ask(self, subset: int) -> Hashable:
        shown = members(subset, self.records)
        try:
            decision = self._decide(shown)
        except JcEnvsError:
            raise
        except Exception as error:
            raise UsageError(
                f"The decider raised {type(error).__name__}: {error}. It was given {len(shown)} of "
                f"the {len(self.records)} records. It must decide on any subset, also an empty one."
            ) from error
        if isinstance(decision, Decision):
            return decision.action
        if not isinstance(decision, Hashable) or decision != decision:
            raise UsageError(
                f"The decider returned {decision!r:.80}, which cannot be compared with another "
                "decision. Return a string, a tuple or another hashable value that is not NaN."
            )
        return decision
