"""The search that a learned selector steers: what it sees, what it may do, and running one."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from jc_envs import Record

from .policy_file import Array, Policy, load_policy
from .probe import Decider, Probe, members

KIND = "selector"
SLOTS = 8
FEATURE_LIMIT = 4.0
_TOPS = (0, 1, 2, 3, 4, 5, 6, 8, 16, 32)
ACTIONS = (
    "stop",
    "drop the dearest",
    "drop the least relevant",
    "drop the most relevant",
    "bisect",
    *(f"keep the top {count}" for count in _TOPS),
)
STOP, DROP_DEAREST = 0, 1
FEATURES = (
    *(f"{name} {slot}" for name in ("filled", "relevance", "gap", "cost") for slot in range(SLOTS)),
    *(f"needed over {count}" for count in range(4)),
    "log open",
    "log too few",
    "log calls",
    "least relevance",
    "relevance of the dearest",
    *(f"may {action}" for action in ACTIONS[1:]),
)
RANK_FEATURES = tuple(name.replace("relevance", "rank") for name in FEATURES)


class SelectorSearch:
    """A set that was found sufficient, and the moves that may shrink it.

    A kept record is *needed* once the set is known to fail without it, and until then *open*. Moves
    and features are about the open records in order of relevance, so they suit a memory of any
    size. A move asks about one subset, and takes it only if it is sufficient.

    Args:
        ranks: Whether the features know only the order of relevance, and not its values.

    Attributes:
        probe: Over the records in order of relevance.
    """

    def __init__(self, records: Sequence[Record], decide: Decider, ranks: bool = False) -> None:
        self.probe = Probe(sorted(records, key=lambda record: -record.relevance), decide, math.inf)
        self.kept = self.probe.full
        self._relevance = (
            [4 / (4 + rank) for rank in self.probe.positions]
            if ranks
            else _within_unit([record.relevance for record in self.probe.records])
        )
        self._survey()

    def move(self, action: int) -> None:
        if self.probe.test(self._trials[action]):
            self.kept = self._trials[action]
        self._survey()

    def _survey(self) -> None:
        probe, kept = self.probe, self.kept
        missing = [kept & ~failure for failure in probe.failures]
        self.needed = needed = sum({each for each in missing if each.bit_count() == 1})
        self.open = ranks = members(kept ^ needed, probe.positions)
        self.allowed: NDArray[np.bool_] = np.arange(len(ACTIONS)) == STOP
        if not ranks:
            return
        # The most open records from the top that, with the needed ones, are known not to suffice.
        self._too_few = max(
            (
                ((kept ^ needed) & ((each & -each) - 1)).bit_count()
                for each in missing
                if not each & needed
            ),
            default=-1,
        )
        self._dearest = max(reversed(ranks), key=probe.costs.__getitem__)
        counts = ((self._too_few + len(ranks)) // 2, *_TOPS)
        self._trials = [
            kept,
            *(kept ^ 1 << rank for rank in (self._dearest, ranks[-1], ranks[0])),
            *(needed | kept & (1 << ranks[n]) - 1 if n < len(ranks) else kept for n in counts),
        ]
        self.allowed[1:4] = True
        self.allowed[4:] = [self._too_few < count < len(ranks) for count in counts]

    def observe(self) -> Array:
        """The values of `FEATURES`."""
        if not self.open:
            return np.zeros(len(FEATURES), np.float32)
        top = self.open[:SLOTS]
        blank = [0.0] * (SLOTS - len(top))
        relevance = [self._relevance[rank] for rank in self.open[: SLOTS + 1]] + [0.0]
        costs = [self.probe.costs[rank] for rank in top]
        unit = max(costs) or 1
        values = [
            *[1.0] * len(top),
            *blank,
            *[_spread(value) for value in relevance[: len(top)]],
            *blank,
            *[4 * (relevance[slot] - relevance[slot + 1]) for slot in range(len(top))],
            *blank,
            *[cost / unit for cost in costs],
            *blank,
            *[self.needed.bit_count() > count for count in range(4)],
            *[_log(count) for count in (len(self.open), self._too_few + 1, len(self.probe.trace))],
            _spread(self._relevance[self.open[-1]]),
            _spread(self._relevance[self._dearest]),
            *self.allowed[1:].tolist(),
        ]
        return np.array(values, np.float32)


def _within_unit(falling: list[float]) -> list[float]:
    """Scores in [0, 1] stay as they are. Others, such as BM25's, are stretched to fit."""
    if not falling or 0 <= falling[-1] <= falling[0] <= 1:
        return falling
    low, high = falling[-1] / 2, falling[0] / 2  # Halved, so that the span cannot overflow.
    return [(value / 2 - low) / (high - low or 1) for value in falling]


def _spread(relevance: float) -> float:
    return FEATURE_LIMIT * (2 * relevance - 1)


def _log(count: int) -> float:
    return min(math.log1p(count) / 2, FEATURE_LIMIT)


@dataclass(frozen=True)
class LearnedSelector:
    """A trained policy as a pruning method."""

    policy: Policy

    def __call__(
        self, records: tuple[Record, ...], sufficient: Callable[[Iterable[Record]], bool]
    ) -> tuple[Record, ...]:
        search = SelectorSearch(records, sufficient, self.policy.features == RANK_FEATURES)
        while search.open:
            action = self.policy.choose(search.observe(), search.allowed)
            if action == STOP:
                break
            search.move(action)
        return members(search.kept, search.probe.records)


def load_selector(path: Path) -> LearnedSelector:
    """Read a selector, once for as long as its file stays the same."""
    status = path.stat() if path.is_file() else None
    return _load(path, status and (status.st_ino, status.st_mtime_ns, status.st_size))


@lru_cache(maxsize=16)
def _load(path: Path, version: object) -> LearnedSelector:
    by_rank = load_policy(path, KIND).features == RANK_FEATURES
    return LearnedSelector(load_policy(path, KIND, RANK_FEATURES if by_rank else FEATURES, ACTIONS))
