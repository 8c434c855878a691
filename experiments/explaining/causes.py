"""From replays with records removed, to the causes of a failure.

The removal search finds a few records without which the episode succeeds. This module then works
out which sets of them bring the failure back.
"""

import contextlib
import itertools
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from jc_envs import Record
from jc_envs.agents.audit.removal import (
    Ids,
    OutOfBudget,
    RemovalSearch,
    ids,
    single_removals_first,
    smallest_removal,
)
from jc_envs.pruning.selection import prune

FIRST_GROUP_SHARE = 0.75


@dataclass(frozen=True)
class Causes:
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
) -> Causes:
    """Search with at most `budget` calls of ``succeeds(removed ids)``, which may raise OutOfBudget.

    A group of records joins the candidates only if no removal from the earlier ones is found.
    """
    search = RemovalSearch(succeeds, budget)
    blame = _Blame(search)
    finished = False
    with contextlib.suppress(OutOfBudget):
        removal = _first_removal(search, [group for group in groups if group])
        while removal:
            finished = False
            blame.find_causes(removal)
            finished = True
            # This can take the whole budget, so it comes after the causes.
            removal = search.smaller_than(removal)
    return Causes(
        removals=tuple(search.best()),
        suspects=blame.suspects,
        causes=tuple(blame.causes),
        candidates=search.candidates,
        smallest=search.is_proven(),
        finished=finished,
    )


def _first_removal(search: RemovalSearch, groups: Sequence[Sequence[Record]]) -> Ids | None:
    for number, group in enumerate(groups, 1):
        search.add_candidates(group)
        guesses = single_removals_first(len(search.candidates))
        if number < len(groups):
            limit = FIRST_GROUP_SHARE * search.budget
            guesses = itertools.takewhile(lambda _: len(search.tried) < limit, guesses)  # noqa: B023
        if removal := search.first_working(guesses):
            return _minimal(search, removal)
    return None


def _minimal(search: RemovalSearch, removal: Ids) -> Ids:
    """A part of the removal that works, and that needs each of its records."""
    while len(removal) > 1:
        records = search.records(removal)
        found = smallest_removal(records, search.works, 4 * len(records))
        parts = [found.removed or removal, *(removal - {record.id} for record in records)]
        smaller = next((part for part in parts if part < removal and search.works(part)), None)
        if smaller is None:
            break
        removal = smaller
    return removal


class _Blame:
    """The suspects and causes so far, which hold even if the budget ends the search."""

    def __init__(self, search: RemovalSearch) -> None:
        self.suspects: Ids = frozenset()
        self.causes: list[Ids] = []
        self._search = search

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
                if self._search.works(blocked):
                    continue
                cause = self._cause_within(self.suspects - blocked)
                self.causes.append(cause)
            children = [blocked | {record.id} for record in self._search.records(cause)]
            waiting += [child for child in children if child not in seen]
            seen.update(children)

    def _add_stand_ins(self, removal: Ids) -> None:
        """Suspect each record that can be removed in the place of one of the removal's own.

        The episode must still succeed without all suspects, so that no cause is empty.
        """
        for member in self._search.records(removal):
            for other in self._search.candidates:
                if (
                    other.id not in self.suspects
                    and self._search.works(removal - {member.id} | {other.id})
                    and self._search.works(self.suspects | {other.id})
                ):
                    self.suspects |= {other.id}

    def _cause_within(self, shown: Ids) -> Ids:
        """Prune the shown suspects for as long as the episode still fails."""
        while True:
            found = prune(
                self._search.records(shown),
                lambda kept: self._search.works(self.suspects - ids(kept)),
                max_queries=2 * len(shown),
            )
            if ids(found.kept) == shown:
                return shown
            shown = ids(found.kept)
