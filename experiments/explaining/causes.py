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
from jc_envs.agents.audit.removal import smallest_removal
from jc_envs.pruning.selection import prune

Ids = frozenset[str]

# A draw works best when its share is that of the harmful records among those that matter.
DRAWN_SHARES = (0.5, 0.25, 0.75, 0.125)
DRAWS_PER_RECORD = 4
FIRST_GROUP_SHARE = 0.75


class BudgetSpent(BaseException):
    """Ends the search. Not an Exception, which `prune` would report as a fault of the decider."""


@dataclass(frozen=True)
class Findings:
    """What the replays showed.

    Attributes:
        removals: The smallest removals that were seen to work.
        suspects: A removal that works, of records that can each take part in a minimal one.
        causes: Sets that bring the failure back when they alone of all suspects are shown, and
            from which no record can go.
        candidates: The records among which the search looked.
        smallest: Whether every smaller removal of candidates was tried; with none, every removal.
        finished: Whether the search for causes came to its end.
    """

    removals: tuple[Ids, ...]
    suspects: Ids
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
    finished = False
    with contextlib.suppress(BudgetSpent):
        removal = search.first_removal([group for group in groups if group])
        while removal:
            finished = False
            search.find_causes(removal)
            finished = True
            # This can take the whole budget, so it comes after the causes.
            removal = next(filter(search.works, search.by_size(range(1, len(removal)))), None)
    working = [removed for removed, worked in search.tried.items() if worked]
    fewest = min(map(len, working), default=len(search.candidates) + 1)
    removals = tuple(removed for removed in working if len(removed) == fewest)
    smallest = all(removed in search.tried for removed in search.by_size(range(1, fewest)))
    causes = tuple(search.causes)
    return Findings(removals, search.suspects, causes, search.candidates, smallest, finished)


class _Search:
    def __init__(self, succeeds: Callable[[Ids], bool], budget: int) -> None:
        self.tried: dict[Ids, bool] = {}
        self.suspects: Ids = frozenset()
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
                if self.works(guess):
                    return self._shrunk(guess)
        return None

    def find_causes(self, removal: Ids) -> None:
        """Reiter's hitting-set tree: block each known cause, and see whether a failure is left."""
        self.suspects, self.causes = removal, []
        self._add_stand_ins(removal)
        waiting: deque[Ids] = deque([frozenset()])
        seen = set(waiting)
        while waiting:
            blocked = waiting.popleft()
            cause = next((cause for cause in self.causes if not cause & blocked), None)
            if cause is None:
                if self.works(blocked):
                    continue
                cause = self._cause_within(self.suspects - blocked)
                self.causes.append(cause)
            children = [blocked | {record.id} for record in self._records(cause)]
            waiting += [child for child in children if child not in seen]
            seen.update(children)

    def works(self, removed: Ids) -> bool:
        if removed and removed not in self.tried:
            if len(self.tried) >= self._budget:
                raise BudgetSpent
            self.tried[removed] = self._succeeds(removed)
        return self.tried.get(removed, False)

    def _guesses(self) -> Iterator[Ids]:
        """Each record alone, and all. Then larger sets in order, in turns with random ones."""
        ids = [record.id for record in self.candidates]
        yield from self.by_size([1, len(ids)])
        chance = random.Random(0)
        in_order = self.by_size(range(2, len(ids)))
        for turn, guess in enumerate(in_order):
            yield guess
            # Where many records are needed no draw works, and the budget should reach every pair.
            if turn < DRAWS_PER_RECORD * len(ids) or len(guess) > 2:
                share = DRAWN_SHARES[turn % len(DRAWN_SHARES)]
                yield frozenset(id for id in ids if chance.random() < share)

    def by_size(self, sizes: Sequence[int]) -> Iterator[Ids]:
        for size in sizes:
            yield from map(_ids, itertools.combinations(self.candidates, size))

    def _shrunk(self, removal: Ids) -> Ids:
        """A part of the removal that works, and that needs each of its records."""
        while len(removal) > 1:
            records = self._records(removal)
            found = smallest_removal(records, lambda part: self.works(_ids(part)), 4 * len(records))
            parts = [_ids(found.records or records), *(removal - {r.id} for r in records)]
            smaller = next((part for part in parts if part < removal and self.works(part)), None)
            if smaller is None:
                break
            removal = smaller
        return removal

    def _add_stand_ins(self, removal: Ids) -> None:
        """Suspect each record that can be removed in the place of one of the removal's own.

        The episode must still succeed without all suspects, so that no cause is empty.
        """
        for member in self._records(removal):
            for other in self.candidates:
                if (
                    other.id not in self.suspects
                    and self.works(removal - {member.id} | {other.id})
                    and self.works(self.suspects | {other.id})
                ):
                    self.suspects |= {other.id}

    def _cause_within(self, shown: Ids) -> Ids:
        """Prune the shown suspects for as long as the episode still fails."""
        while True:
            found = prune(
                self._records(shown),
                lambda kept: self.works(self.suspects - _ids(kept)),
                max_queries=2 * len(shown),
            )
            if _ids(found.kept) == shown:
                return shown
            shown = _ids(found.kept)

    def _records(self, ids: Ids) -> list[Record]:
        return [record for record in self.candidates if record.id in ids]


def _ids(records: Sequence[Record]) -> Ids:
    return frozenset(record.id for record in records)
