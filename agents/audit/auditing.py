"""An audit's course: judge every case, search, clean the file, and judge again."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from jc_envs._util.progress import progress

from .asking import Asker
from .cases import Case
from .diagnosis import Diagnosis, Investigation
from .findings import CaseFinding, Harm, Outcome, RecordFinding, Role
from .memory_file import MemoryFile
from .store import Store
from .trials import Trials
from .voting import majority

NOISE_REPEATS = 30
"""So many repeats show a noise of 5% in 19 audits of 20. Confirming a blame adds more."""
SPOT_CHECKS = 40
"""The calls that the cases share to find a needed record outside their cores."""

Result = TypeVar("Result")


def first_answers(cases: int, votes: int) -> int:
    """How often each case is asked at the start, to measure the noise."""
    return min(1 + math.ceil(NOISE_REPEATS / cases), votes)


def spot_checks(cases: int) -> int:
    return min(math.ceil(SPOT_CHECKS / cases), 8)


@dataclass
class Auditor:
    """After `run`, it holds the findings, and in `cleaned` the text of the cleaned file.

    The ids in `stuck` are of harmful records that the file could not lose.
    """

    memory: MemoryFile
    store: Store
    cases: Sequence[Case]
    asker: Asker
    votes: int
    max_queries: int
    show_progress: bool

    def run(self) -> None:
        self._noisy = False
        self._each("Measuring noise", self._repeat, self.cases)
        # Noise may first show late. Then all is done again with votes, on the answers so far.
        while True:
            self._noisy = bool(self.asker.noise())
            self._before = self._judge(self.store)
            searched = [case for case in self.cases if not case.held_out]
            self.diagnoses = self._each("Searching", self._diagnose, searched)
            self._clean()
            if self._noisy or not self.asker.noise():
                return

    def case_findings(self) -> tuple[CaseFinding, ...]:
        findings = []
        for case in self.cases:
            found = self.diagnoses.get(case, Diagnosis())
            blamed = [harm.record for harm in found.harms] or found.suspects
            outcomes = self._before[case], self._after[case]
            about = case.id, case.question, str(case.expect), case.held_out
            findings.append(CaseFinding(*about, *outcomes, found.cause, (*blamed,), found.missed))
        return tuple(findings)

    def _each(
        self, title: str, work: Callable[[Case], Result], cases: Sequence[Case]
    ) -> dict[Case, Result]:
        with progress(title, len(cases), show=self.show_progress) as advance:
            return dict(zip(cases, self.asker.each(work, cases, advance), strict=True))

    def _repeat(self, case: Case) -> None:
        view = self.store.shown(case.question)
        for turn in range(first_answers(len(self.cases), self.votes)):
            self.asker.passes(case, view, turn)

    def _judge(self, store: Store) -> dict[Case, Outcome]:
        def outcome(case: Case) -> Outcome:
            view = store.shown(case.question)
            votes = self.votes if self._noisy else 1
            passed, steady = majority(lambda turn: self.asker.passes(case, view, turn), votes)
            return Outcome(passed, self.asker.typical_answer(case, view, passed), steady)

        return self._each("Judging", outcome, self.cases)

    def _investigation(self, case: Case, step_votes: int = 3) -> Investigation:
        steps = min(step_votes, self.votes) if self._noisy else 1
        trials = Trials(case, self.store, self.asker, self.votes, steps, self.max_queries)
        return Investigation(trials, spot_checks(len(self.cases)))

    def _diagnose(self, case: Case) -> Diagnosis:
        before = self._before[case]
        found = self._investigation(case).run(before.passed)
        if self._noisy and before.steady and (found.suspects or found.cause == "unsure"):
            # A step was probably misled.
            return self._investigation(case, self.votes).run(before.passed)
        return found

    def _clean(self) -> None:
        """Remove the harmful records. One that a case then turns out to miss is mixed after all."""
        while True:
            self._gather()
            harmful = tuple(r for r in self.store.records if self.roles[r.id] == "harmful")
            ids = {record.id for record in harmful}
            self.cleaned, self._after, self.stuck = self.memory.text_without(ids), self._before, []
            if harmful:
                left = self.memory.entries_without(ids)
                self._after = self._judge(self.store.holding(left))
                texts = {(record.id, record.text) for record in harmful}
                self.stuck = [entry.id for entry in left if (entry.id, entry.text) in texts]
            missed = False
            for case, found in self.diagnoses.items():
                if self._before[case].passed and not self._after[case].passed:
                    needed = self._investigation(case).missing(harmful)
                    found.needed += needed
                    missed |= bool(needed)
            if not missed:
                return

    def _gather(self) -> None:
        needed, redundant, suspected = (defaultdict[str, list[str]](list) for _ in range(3))
        harms: defaultdict[str, list[Harm]] = defaultdict(list)
        for case, found in self.diagnoses.items():
            lists = (
                (needed, found.needed),
                (redundant, found.redundant),
                (suspected, found.suspects),
            )
            for cases, ids in lists:
                for id in dict.fromkeys(ids):
                    cases[id].append(case.id)
            for harm in found.harms:
                harms[harm.record].append(harm)
        beside = {id for each in harms.values() for harm in each for id in harm.beside}
        self.roles: dict[str, Role] = {}
        self.records: dict[str, RecordFinding] = {}
        for record in self.store.records:
            id = record.id
            helps: Role = "needed" if id in needed else "redundant" if id in redundant else "unused"
            self.roles[id] = (
                helps if id not in harms else "harmful" if helps == "unused" else "mixed"
            )
            if self.roles[id] != "unused" or id in suspected or id in beside:
                shown_by = (*needed[id],), (*redundant[id],), (*harms[id],), (*suspected[id],)
                self.records[id] = RecordFinding(record.text, *shown_by)
