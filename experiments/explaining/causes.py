"""From replays with records removed, to the causes of a failure.

Removing everything seldom helps, because the helpful records go too. So the search first looks for
any removal that works, and only within that one does it prune.
"""

import contextlib
import itertools
import random
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from jc_envs import Record
from jc_envs.agents.removal import smallest_removal
from jc_envs.wrappers.pruning import prune

Ids = frozenset[str]

# A draw works best when its share is that of the harmful records among those that matter.
DRAWN_SHARES = (0.5, 0.25, 0.75, 0.125)
FIRST_GROUP_SHARE = 0.75


class BudgetSpent(BaseException):
    """Ends the search. Not an Exception, which `prune` would report as a fault of the decider."""


@dataclass(frozen=True)
class Findings:
    """What the replays showed.

    Attributes:
        removals: The smallest removals that were seen to work.
        causes: Sets that bring the failure back when they alone of all suspects are shown, and
            from which no record can go.
        candidates: The records among which the search looked.
        smallest: Whether every smaller removal of candidates was tried; with none, every removal.
        finished: Whether the search for causes came to its end.
    """

    removals: tuple[Ids, ...]
    causes: tuple[Ids, ...]
    candidates: tuple[Record, ...]
    smallest: bool
    finished: bool


def find_causes(
    groups: Sequence[Sequence[Record]], succeeds: Callable[[Ids], bool], budget: int
) -> Findings:
    """Search with at most `budget` calls of ``succeeds(removed ids)``, which may raise BudgetSpent.

    A group of records joins the candidates only if no removal from the earlier ones is found.
    """
    search = _Search(succeeds, budget)
    smallest = finished = False
    with contextlib.suppress(BudgetSpent):
        removal = search.first_removal([group for group in groups if group])
        if removal:
            search.find_causes(removal)
            finished = True
            while smaller := search.removal_below(len(removal)):
                removal, finished = smaller, False
                search.find_causes(removal)
                finished = True
        smallest = True
    working = [removed for removed, worked in search.tried.items() if worked]
    fewest = min(map(len, working), default=0)
    removals = tuple(removed for removed in working if len(removed) == fewest)
    return Findings(removals, tuple(search.causes), search.candidates, smallest, finished)


class _Search:
    def __init__(self, succeeds: Callable[[Ids], bool], budget: int) -> None:
        self.tried: dict[Ids, bool] = {}
        self.causes: list[Ids] = []
        self.candidates: tuple[Record, ...] = ()
        self._succeeds = succeeds
        self._budget = budget

    def first_removal(self, groups: Sequence[Sequence[Record]]) -> Ids | None:
        for number, group in enumerate(groups, 1):
            self.candidates += tuple(sorted(group, key=lambda record: -record.relevance))
            for guess in self._guesses():
                if number < len(groups) and len(self.tried) >= FIRST_GROUP_SHARE * self._budget:
                    break
                if self._works(guess):
                    return self._shrunk(guess)
        return None

    def removal_below(self, size: int) -> Ids | None:
        return next(filter(self._works, self._by_size(range(1, size))), None)

    def find_causes(self, removal: Ids) -> None:
        """Reiter's hitting-set tree: block each known cause, and see whether a failure is left."""
        self.causes = []
        suspects = self._suspects(removal)
        waiting: deque[Ids] = deque([frozenset()])
        seen = set(waiting)
        while waiting:
            blocked = waiting.popleft()
            cause = next((cause for cause in self.causes if not cause & blocked), None)
            if cause is None:
                if self._works(blocked):
                    continue
                cause = self._cause_within(suspects - blocked, suspects)
                self.causes.append(cause)
            children = [blocked | {record.id} for record in self._records(cause)]
            waiting += [child for child in children if child not in seen]
            seen.update(children)

    def _works(self, removed: Ids) -> bool:
        if removed and removed not in self.tried:
            if len(self.tried) >= self._budget:
                raise BudgetSpent
            self.tried[removed] = self._succeeds(removed)
        return self.tried.get(removed, False)

    def _guesses(self) -> Iterator[Ids]:
        """Each record alone, and all. Then larger sets in order, in turns with random ones."""
        ids = [record.id for record in self.candidates]
        yield from self._by_size([1, len(ids)])
        chance = random.Random(0)
        in_order = self._by_size(range(2, len(ids)))
        for guess, share in zip(in_order, itertools.cycle(DRAWN_SHARES)):
            yield guess
            yield frozenset(id for id in ids if chance.random() < share)

    def _by_size(self, sizes: Sequence[int]) -> Iterator[Ids]:
        for size in sizes:
            yield from map(_ids, itertools.combinations(self.candidates, size))

    def _shrunk(self, removal: Ids) -> Ids:
        """A part of the removal that works, and that needs each of its records."""
        while len(removal) > 1:
            records = self._records(removal)
            found = smallest_removal(
                records, lambda part: self._works(_ids(part)), 4 * len(records)
            )
            parts = [_ids(found.records or records), *(removal - {r.id} for r in records)]
            smaller = next((part for part in parts if part < removal and self._works(part)), None)
            if smaller is None:
                break
            removal = smaller
        return removal

    def _suspects(self, removal: Ids) -> Ids:
        """The removal, and each record that can go in the place of one of its own.

        The episode succeeds without all of them, so a cause among them is never empty.
        """
        suspects = removal
        for member in self._records(removal):
            for other in self.candidates:
                if (
                    other.id not in suspects
                    and self._works(removal - {member.id} | {other.id})
                    and self._works(suspects | {other.id})
                ):
                    suspects |= {other.id}
        return suspects

    def _cause_within(self, shown: Ids, suspects: Ids) -> Ids:
        """Prune the shown suspects for as long as the episode still fails."""
        while True:
            found = prune(
                self._records(shown),
                lambda kept: self._works(suspects - _ids(kept)),
                max_queries=2 * len(shown),
            )
            if _ids(found.kept) == shown:
                return shown
            shown = _ids(found.kept)

    def _records(self, ids: Ids) -> list[Record]:
        return [record for record in self.candidates if record.id in ids]


def _ids(records: Sequence[Record]) -> Ids:
    return frozenset(record.id for record in records)
