"""Asking a decider about subsets of a memory: the cache, the budget and the trace.

A subset is an int whose bit i stands for record i. That makes it its own cache key, and keeps
it at 12 kB for 100,000 records.
"""

import math
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, compress
from typing import Any, NamedTuple, TypeVar

from jc_envs import Decision, JcEnvsError, Record, UsageError

from .scoring import bm25

Decider = Callable[[tuple[Record, ...]], Hashable]
Method = Callable[[tuple[Record, ...], Callable[[Iterable[Record]], bool]], Iterable[Record]]
"""A user's own method: ``method(records, sufficient)`` returns the records to keep."""
Likelihood = Callable[..., tuple[float, int]]
Gather = Callable[[Callable[[Any], Any], Sequence[Any]], Iterable[Any]]
Item = TypeVar("Item")
_DIGITS_AS_FLAGS = bytes.maketrans(b"01", b"\x00\x01")
_UNASKED = object()


class Passage(Record):
    """A record that no retriever has scored. Pruners rank it by BM25 with the question."""

    __slots__ = ()


class Hints(NamedTuple):
    """The keyword arguments of `prune`."""

    seed: int = 0
    cheapest: Iterable[Record] | None = None
    question: str = ""
    same: Callable[[Any, Any], bool] | None = None
    likelihood: Likelihood | None = None
    gather: Gather = map


_NO_HINTS = Hints()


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
        likelihoods: What `weigh_each` found for each subset.
        queries: The evaluations so far, of both kinds and with repeats.
    """

    def __init__(
        self,
        records: Sequence[Record],
        decide: Decider,
        max_queries: float,
        hints: Hints = _NO_HINTS,
    ) -> None:
        self.records = tuple(records)
        self.ids = tuple([record.id for record in self.records])
        self.costs = [record.cost for record in self.records]
        self.positions = range(len(self.records))
        self.full = self.best = (1 << len(self.records)) - 1
        self.answers: dict[int, bool] = {}
        self.failures: list[int] = []
        self.likelihoods: dict[int, tuple[float, int]] = {}
        self.trace: list[Query] = []
        self.queries = 0
        self.hints = hints
        self._decide = decide
        self._max_queries = max_queries
        self._reference: Hashable = _UNASKED
        self._relevance: Sequence[float] | None = None
        self._ranking: list[int] | None = None
        self._position_of: dict[str, int] = {}

    @property
    def question(self) -> str:
        if not self.hints.question.strip():
            raise UsageError("This pruner scores records for a question. Pass question=.")
        return self.hints.question

    @property
    def texts(self) -> tuple[str, ...]:
        return tuple([record.text for record in self.records])

    @property
    def relevance(self) -> Sequence[float]:
        """Each record's score. A pruner that finds better ones sets them, for the next stage."""
        if self._relevance is None:
            if self.hints.question and Passage in map(type, self.records):
                self._relevance = bm25(self.hints.question, self.texts).tolist()
            else:
                self._relevance = [record.relevance for record in self.records]
        return self._relevance

    @relevance.setter
    def relevance(self, scores: Sequence[float]) -> None:
        self._relevance, self._ranking = scores, None

    @property
    def by_relevance(self) -> list[int]:
        """Positions, most relevant first."""
        if self._ranking is None:
            self._ranking = sorted(self.positions, key=self.relevance.__getitem__, reverse=True)
        return self._ranking

    def dearest_first(self, positions: Iterable[int]) -> list[int]:
        return sorted(sorted(positions), key=self.costs.__getitem__, reverse=True)

    def subset(self, positions: Iterable[int]) -> int:
        if len(self.records) <= 256:
            found = 0
            for position in positions:
                found |= 1 << position
            return found
        # That would take quadratic time.
        digits = bytearray(b"0") * len(self.records)
        for position in positions:
            digits[~position] = ord("1")
        return int(digits, 2)

    def find(self, records: Iterable[Record], source: str) -> int:
        """The subset of these records, which `source` gave."""
        self._position_of = self._position_of or dict(zip(self.ids, self.positions, strict=True))
        try:
            return self.subset(self._position_of[record.id] for record in records)
        except (AttributeError, KeyError, TypeError):
            raise UsageError(
                f"{source} gave {records!r:.80}. Give a list of records from the memory."
            ) from None

    def cost(self, subset: int) -> float:
        return math.fsum(members(subset, self.costs))

    def verified(self, subset: int) -> bool:
        return subset == self.full or self.answers.get(subset, False)

    def test(self, subset: int, decision: Hashable = _UNASKED) -> bool:
        """Whether the subset gives the full memory's decision. A repeat costs a query, no call."""
        if subset == self.full:
            return True
        if self.queries >= self._max_queries:
            raise BudgetSpent
        sufficient = self.answers.get(subset)
        if sufficient is None:
            reference, same = self._whole_decision(), self.hints.same
            if decision is _UNASKED:
                decision = self._ask(subset)
            sufficient = bool(reference == decision or (same and same(reference, decision)))
            self.answers[subset] = sufficient
            if not sufficient:
                self.failures.append(subset)
            elif subset & self.best == subset or self._size(subset) < self._size(self.best):
                self.best = subset
        self.queries += 1
        self.trace.append(Query(subset, self.ids, sufficient))
        return sufficient

    def test_each(self, subsets: Iterable[int]) -> list[bool]:
        """As `test` for each in turn, but the decider gets the new ones together."""
        subsets = iter(subsets)
        first: list[int] = []
        left = self._max_queries - self.queries
        while left > 0 and (subset := next(subsets, None)) is not None:
            first.append(subset)
            left -= subset != self.full
        new = [s for s in dict.fromkeys(first) if s != self.full and s not in self.answers]
        if new:
            self._whole_decision()
        decisions = dict(zip(new, self.hints.gather(self._ask, new), strict=True))
        return [self.test(s, decisions.get(s, _UNASKED)) for s in chain(first, subsets)]

    def weigh_each(self, subsets: Sequence[int]) -> list[tuple[float, int]]:
        """Under each subset, the log-probability of the full memory's reply, and its tokens."""
        if self.queries + len(subsets) > self._max_queries:
            raise BudgetSpent
        new = [subset for subset in dict.fromkeys(subsets) if subset not in self.likelihoods]
        self._whole_decision()
        self.likelihoods.update(zip(new, self.hints.gather(self._weigh, new), strict=True))
        self.queries += len(subsets)
        return [self.likelihoods[subset] for subset in subsets]

    def hopeless(self, subset: int) -> bool:
        """Whether the subset lies within one that failed."""
        return subset in map(subset.__and__, self.failures)

    def test_if_open(self, subset: int) -> bool:
        """As `test`, but without repeats, and taking a part of a failed subset to fail too."""
        return self.verified(subset) or (not self.hopeless(subset) and self.test(subset))

    def narrowed(self, kept: int, hints: Hints) -> "Probe":
        """The probe of a chain's next stage: these records and scores, and the budget left."""
        left = self._max_queries - self.queries
        after = Probe(members(kept, self.records), self._decide, left, hints)
        after.relevance = members(kept, self.relevance)
        if self.verified(kept):
            # Two searches that each allow a near decision must not drift twice as far.
            after._reference = self._reference
        return after

    def _size(self, subset: int) -> tuple[float, int]:
        return self.cost(subset), subset.bit_count()

    def _whole_decision(self) -> Hashable:
        if self._reference is _UNASKED:
            self._reference = self._ask(self.full)
        return self._reference

    def _weigh(self, subset: int) -> tuple[float, int]:
        assert self.hints.likelihood
        total, tokens = self.hints.likelihood(members(subset, self.records))
        if not math.isfinite(total):
            raise UsageError(f"The likelihood is {total}. Give a finite log-probability.")
        return total, tokens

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
        if isinstance(decision, (str, bool)):
            return decision
        if isinstance(decision, Decision):
            return decision.action
        if not isinstance(decision, Hashable) or decision != decision:
            raise UsageError(
                f"The decider returned {decision!r:.80}, which cannot be compared with another "
                "decision. Return a string, a tuple or another hashable value that is not NaN."
            )
        return decision
