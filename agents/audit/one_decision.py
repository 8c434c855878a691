"""The searches of `prune_memory`, and the calls that they make."""

import itertools
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass

from jc_envs import Record, UsageError
from jc_envs.pruning.catalog import Chain
from jc_envs.pruning.selection import prune

from ..store import Masker, StoredRecord
from .asking import Asker, confirmed, majority
from .judges import PLAIN, Judge
from .memory_report import Check, total_cost
from .removal import Ids, smallest_removal
from .views import View, fingerprint

DELETED = "deleted"
MASKINGS = (DELETED, "UNKNOWN", "PENDING")


@dataclass
class OneDecision:
    """Settles the judge's decision on each view of the memory that a search asks about.

    Attributes:
        outcome: What a decision counts as.
        cost: The cost of all the records that were shown.
        unsure: The ids of a removal that new votes did not confirm.
    """

    judge: Judge
    records: View
    pinned: Collection[str]
    outcome: Callable[[str | None], str | None]
    votes: int
    asker: Asker
    cost: float = 0.0

    def __post_init__(self) -> None:
        self._answers: dict[tuple[View, str], str | None] = {}
        self.unsure: list[str] = []
        self._new_turns = itertools.count(1)
        self._free = [record for record in self.records if record.id not in self.pinned]

    @property
    def seen(self) -> list[str | None]:
        """The different decisions so far."""
        return list(dict.fromkeys(self._answers.values()))

    def ask(self, shown: View, labeling: str = PLAIN, *, fresh: bool = False) -> str | None:
        if fresh or (shown, labeling) not in self._answers:
            self._vote(shown, labeling, fresh, min(self.votes, 3))
        return self._answers[shown, labeling]

    def gives(self, shown: View, wanted: str) -> bool:
        return self.outcome(self.ask(shown)) == wanted

    def steady_decision(self) -> str:
        """The decision on the full memory, asked for past the cache: twice, or by votes."""
        if self.votes == 1:
            first, second = (self.ask(self.records, fresh=True) for _ in range(2))
        else:
            first, second = self._vote(self.records, PLAIN, True, self.votes)
        if first is None or second is None:
            raise UsageError(
                "On the full memory, the model's reply named none of the choices. "
                "Word the question so that one of --choices answers it."
            )
        if self.outcome(first) != self.outcome(second):
            mask = Masker(record.text for record in self.records)
            first, second = mask(first), mask(second)
            raise UsageError(
                f"The full memory gave {first!r:.200} and then {second!r:.200}. A search would "
                "take that noise for the effect of a record. Set the temperature to 0, and leave "
                "call ids, times and free text out of the decision. For rare noise, add --votes 5."
            )
        return first

    def fewest_kept(
        self, decision: str, method: Chain, max_queries: int, question: str
    ) -> tuple[View, bool]:
        if self.ask(self._with(())) == decision:
            return self._with(()), True
        found = prune(
            self._free,
            lambda kept: self.ask(self._with(kept)),
            method,
            max_queries,
            question=question,
        )
        return self._with(found.kept), not found.exhausted

    def fewest_removed(self, expected: str, max_queries: int) -> tuple[View, bool]:
        if self.gives(self.records, expected):
            return self.records, True

        def works(removed: Ids) -> bool:
            left = self._without(removed)
            return self.gives(left, expected) and self._confirmed(left, expected, True)

        found = smallest_removal(self._free, works, max_queries)
        removed = found.removed or frozenset()
        in_order = [record.id for record in self._free if record.id in removed]
        for id in in_order:
            if not self._confirmed(self._without(removed - {id}), expected, False):
                self.unsure = in_order
                return self.records, False
        return self._without(removed), found.complete

    def checks(self, kept: View, wanted: str, verify: bool) -> tuple[Check, ...]:
        """Even without `verify`, a method that never tried its result must not get by."""
        ways = [(masking, PLAIN) for masking in MASKINGS]
        ways += [(DELETED, labeling) for labeling in self.judge.labelings[1:]]
        if not verify:
            ways = [] if self.gives(kept, wanted) else ways[:1]
        checks: list[Check] = []
        for masking, labeling in ways:
            # The search has asked the first way already, so only a new reply can tell anything.
            again = verify and not checks
            decision = self.ask(self._masked(kept, masking), labeling, fresh=again)
            checks.append(Check(masking, labeling, decision, self.outcome(decision) == wanted))
        return tuple(checks)

    def _call(self, shown: View, labeling: str, fresh: bool) -> str | None:
        def decide() -> str | None:
            self.cost += total_cost(shown)
            return self.judge.decide(shown, labeling, fresh=fresh)

        turn = next(self._new_turns) if fresh else 0
        return self.asker.ask("agent", [fingerprint(shown), labeling], decide, turn)

    def _vote(
        self, shown: View, labeling: str, fresh: bool, votes: int
    ) -> tuple[str | None, str | None]:
        """Settle a view's decision. Gives it, and a rival unless it won clearly."""
        decisions: dict[str | None, str | None] = {}

        def ask(turn: int) -> str | None:
            decision = self._call(shown, labeling, fresh or turn > 0)
            decisions.setdefault(outcome := self.outcome(decision), decision)
            return outcome

        winner, clear = majority(ask, votes)
        decision = self._answers[shown, labeling] = decisions.pop(winner)
        return decision, decision if clear else decisions.popitem()[1]

    def _confirmed(self, shown: View, expected: str, gives: bool) -> bool:
        return self.votes == 1 or confirmed(
            lambda _: (self.outcome(self._call(shown, PLAIN, True)) == expected) == gives,
            self.votes,
        )

    def _with(self, kept: Iterable[Record]) -> View:
        ids = {*self.pinned, *(record.id for record in kept)}
        return tuple(record for record in self.records if record.id in ids)

    def _without(self, removed: Ids) -> View:
        return tuple(record for record in self.records if record.id not in removed)

    def _masked(self, kept: View, masking: str) -> View:
        if masking == DELETED:
            return kept
        ids = {record.id for record in kept}
        return tuple(
            record if record.id in ids else StoredRecord(record.id, masking, 0, record.relevance)
            for record in self.records
        )
