"""Testing edits on the cases, so that a cleaning makes nothing worse.

An edit that fails a test is not dropped. It is left for review, with the reason.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from ..store import CannotEditError, Edit, Store, StoredRecord
from .cases import Case
from .examiner import Examiner, StoreState
from .findings import CaseOutcome
from .removal import fewest
from .views import View
from .wording import subject_words


@dataclass(frozen=True)
class Veto:
    """Why a record stays as it is, and the case that needs it, if that is why."""

    reason: str
    case: Case | None = None


@dataclass(frozen=True)
class Vetted:
    """Edits that make no case worse.

    Attributes:
        edits: All the edits, of which the vetoed ones are now for review.
        vetoes: The vetoes, by the id of their record.
        memory: The store after the edits.
        outcomes: Each case on that memory.
    """

    edits: list[Edit]
    vetoes: dict[str, Veto]
    memory: StoreState
    outcomes: dict[Case, CaseOutcome]


def vet(
    examiner: Examiner,
    edits: Sequence[Edit],
    before: Mapping[Case, CaseOutcome],
    settled: Sequence[Edit] = (),
    harmed: Mapping[str, Collection[Case]] = {},
) -> Vetted:
    """Veto edits until those that are left make none of the cases in `before` worse.

    Args:
        settled: Edits that are made in any case. `before` holds the outcomes after them.
        harmed: The cases that each record is known to harm.
    """
    vetoes = {
        edit.id: Veto("It is pinned.")
        for edit in edits
        if edit.id in examiner.pinned and edit.do != "review"
    }
    while True:
        active = [edit for edit in edits if edit.do != "review" and edit.id not in vetoes]
        found, records = impossible_edits(examiner.store, settled, active)
        if not found:
            test = _Test(examiner, settled, active)
            memory = examiner.memory_of(records) if settled or active else examiner.memory
            after = examiner.judge(memory, list(before))
            for case, outcome in after.items():
                if before[case].passed and not outcome.passed:
                    found |= test.needed_by(case)
            found = test.sole_holders(memory, after, harmed) | found
            if not found:
                break
        vetoes |= found
    reviewed = [
        edit.for_review(vetoes[edit.id].reason) if edit.id in vetoes else edit for edit in edits
    ]
    return Vetted(reviewed, vetoes, memory, after)


def impossible_edits(
    store: Store, settled: Sequence[Edit], active: Sequence[Edit]
) -> tuple[dict[str, Veto], View]:
    """Vetoes for `active` edits that the store cannot take, or else its records after all edits."""

    def after(edits: Sequence[Edit]) -> View | None:
        try:
            return store.after([*settled, *edits]) if settled or edits else store.records
        except CannotEditError:
            return None

    records = after(active)
    if records is None:
        veto = Veto("The store's format does not allow this edit, so make it by hand.")
        return {edit.id: veto for edit in fewest(active, lambda part: after(part) is None)}, ()
    if not records:
        return {edit.id: Veto("The store would be left empty.") for edit in active}, ()
    return {}, records


class _Test:
    """One round of tests of the `active` edits."""

    def __init__(self, examiner: Examiner, settled: Sequence[Edit], active: list[Edit]) -> None:
        self._examiner, self._store = examiner, examiner.store
        self._settled, self._active = settled, active

    def needed_by(self, case: Case) -> dict[str, Veto]:
        """The fewest edits that make a passing case fail."""
        retrieval = self._examiner.memory.of(case)
        shown = {record.id for record in retrieval.shown(case.question)}
        edits = [edit for edit in self._active if edit.id in retrieval.places]
        edits.sort(key=lambda edit: edit.id not in shown)

        def fails(part: Sequence[Edit]) -> bool:
            # This spares a new index for each step, and the next round judges the real result.
            made = {
                edit.id: edit for edit in (*self._settled, *part) if edit.id in retrieval.places
            }
            gone = {edit.id for edit in (*self._settled, *part) if edit.do == "remove"}
            removed = [self._store.by_id[id] for id in made if id in gone]
            view = tuple(
                record.rewritten(made[record.id].text or "") if record.id in made else record
                for record in retrieval.shown(case.question, removed)
            )
            return not self._examiner.outcome(case, view).passed

        if fails(edits):
            culprits = list(fewest(edits, fails))
        else:
            culprits = [edit for edit in edits if edit.id in shown] or edits
        veto = Veto(f"Case {case.id} passes now, and would fail after this edit.", case)
        return {edit.id: veto for edit in culprits or self._active}

    def sole_holders(
        self,
        memory: StoreState,
        after: Mapping[Case, CaseOutcome],
        harmed: Mapping[str, Collection[Case]],
    ) -> dict[str, Veto]:
        """Veto the edits that would take a case's expected answer out of the store."""
        vetoes = {}
        edited = [self._store.by_id[edit.id] for edit in reversed(self._active)]
        # A record may hold the very word that it keeps the agent from saying: "Never refund".
        mended = {
            id: {case.expect.text for case in cases if case in after and after[case].passed}
            for id, cases in harmed.items()
        }
        for case, outcome in after.items() if edited else ():
            in_scope = self._examiner.memory.of(case).places
            for is_stated in case.expect.tests_of_records():
                for record in edited:
                    if record.id not in in_scope or not is_stated(record.text):
                        continue
                    if outcome.passed and case.expect.text in mended.get(record.id, ()):
                        continue
                    left = (other for other in memory.of(case).records if is_stated(other.text))
                    if not any(outcome.passed or _stands_in(other, record, case) for other in left):
                        reason = f"It alone holds the expected answer of case {case.id}."
                        vetoes[record.id] = Veto(reason, case)
                        break
        return vetoes


def _stands_in(other: StoredRecord, record: StoredRecord, case: Case) -> bool:
    """Whether `other` is as much about the question, and does not merely share a word."""
    asked = subject_words(case.question)
    return len(asked & subject_words(other.text)) >= len(asked & subject_words(record.text))
