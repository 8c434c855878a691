"""What an audit found, as data."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Literal

from pydantic import TypeAdapter

from jc_envs import UsageError
from jc_envs.migrate.audits import FORMAT
from jc_envs.sections import Document, as_text

from ..store import Address, Edit, EditPlan
from .edit_sections import FOR_PAGE, FOR_TERMINAL
from .wording import listed

Role = Literal["harmful", "mixed", "wrong", "needed", "redundant", "pinned", "unused"]
Cause = Literal["harmful", "wrong_record", "not_retrieved", "nothing_helps", "unsure"]


@dataclass(frozen=True)
class Harm:
    """One confirmed blame: two answers to a case, with `record` and without it.

    Attributes:
        together_with: The record that it needs in order to harm, if any.
        beside: The records that give the right answer, and that both views hold. There are none
            if the answer needs none, or if they are retrieved only once `record` is gone.
    """

    record: str
    case: str
    together_with: tuple[str, ...]
    beside: tuple[str, ...]
    answer_with: str
    answer_without: str


@dataclass(frozen=True)
class RecordFinding:
    """A record that mattered to some case, with the ids of the cases that show it.

    Attributes:
        suspected_in: The cases that it seemed to harm, where that could not be confirmed.
        wrong_in: The cases whose wrong answer it gives, while no record gives the right one.
        kept_because: Why it is not removed or rewritten, although it does harm.
    """

    text: str
    needed_by: tuple[str, ...]
    redundant_in: tuple[str, ...]
    harms: tuple[Harm, ...]
    suspected_in: tuple[str, ...]
    wrong_in: tuple[str, ...] = ()
    kept_because: str | None = None


@dataclass(frozen=True)
class CaseOutcome:
    """A case on one memory. It is `steady` if more than three answers in four agreed."""

    passed: bool
    answer: str
    steady: bool


@dataclass(frozen=True)
class CaseFinding:
    """A case on the given memory, and on the cleaned one.

    Attributes:
        cause: Why it fails on the given memory. None if it passes, or is held out.
        records: The harmful records, or the suspects.
        missed: The helpful records that were not retrieved, each with its rank if it has one.
        scope: The user, agent or namespace whose records it was limited to.
        passed_before_veto: For a held-out case, whether it passed on the cleaning that the search
            proposed, before any record was kept for the sake of a held-out case.
        passed_with_rewrites: Whether it passes once the plan's rewrites are made too.
    """

    id: str
    question: str
    expect: str
    held_out: bool
    before: CaseOutcome
    after: CaseOutcome
    cause: Cause | None
    records: tuple[str, ...]
    missed: dict[str, int | None]
    scope: dict[str, str] = field(default_factory=dict)
    passed_before_veto: bool | None = None
    passed_with_rewrites: bool | None = None

    @property
    def got_worse(self) -> bool:
        return self.before.passed and not self.after.passed

    @property
    def why(self) -> str:
        """The cause in words."""
        if self.cause == "harmful":
            return f"harmed by {listed(self.records)}"
        if self.cause == "wrong_record":
            return f"{listed(self.records)} gives the wrong answer"
        if self.cause == "not_retrieved":
            ranks = (
                f"[{id}] " + (f"at rank {rank}" if rank else "with no rank")
                for id, rank in self.missed.items()
            )
            return f"not retrieved: {', '.join(ranks)}"
        if self.cause == "nothing_helps":
            return "nothing in memory was found to help"
        if self.cause is None:
            return "held out, so not searched" if self.held_out else ""
        if not self.before.steady:
            return "unsure: its answer varies on the same records"
        return "unsure" + (f", suspecting {listed(self.records)}" if self.records else "")


@dataclass(frozen=True)
class Passes:
    """How many of some cases pass on the given memory, and on the cleaned one."""

    cases: int
    before: int
    after: int

    @classmethod
    def of(cls, cases: Iterable[CaseFinding]) -> "Passes":
        pairs = [
            (
                c.before.passed,
                c.after.passed if c.passed_before_veto is None else c.passed_before_veto,
            )
            for c in cases
        ]
        return cls(len(pairs), sum(pair[0] for pair in pairs), sum(pair[1] for pair in pairs))


@dataclass(frozen=True)
class Audit:
    """What `audit_memory` found.

    Attributes:
        read_as: The shape that the memory file was taken for.
        roles: Each record's role, by id. ``unused`` means only that these cases did not need it.
        records: The evidence for each record that mattered, by id.
        cases: Each case's outcomes, and its cause if it fails.
        noise: Among repeated answers, the share whose verdict was not the usual one. None if
            nothing was repeated.
        calls: The agent's answers that the audit used, cached or not.
        grader_calls: The same for the grader.
        reused_calls: The answers of your functions that came from an earlier run.
        tokens: The prompt and reply tokens of those calls, if a model of ours counted them.
        usd: Their price, if it is known.
        regressions: What is worse than in the baseline, in words. None without a baseline.
        notes: What a reader should know before relying on the result.
        store: Where the store is.
        edits: What to do about each record that harms a case or gives its wrong answer.
        cleaned_file: The copy that was written without the harmful records, if any.
        plan_file: The plan that was written, if any.
    """

    read_as: str
    roles: dict[str, Role]
    records: dict[str, RecordFinding]
    cases: tuple[CaseFinding, ...]
    noise: float | None
    calls: int
    grader_calls: int
    reused_calls: int
    tokens: int | None
    usd: float | None
    regressions: tuple[str, ...] | None
    notes: tuple[str, ...]
    store: Address | None = None
    edits: tuple[Edit, ...] = ()
    cleaned_file: str | None = None
    plan_file: str | None = None

    def with_role(self, role: str) -> list[str]:
        return [id for id, given in self.roles.items() if given == role]

    @property
    def harmful(self) -> list[str]:
        """The ids to delete."""
        return self.with_role("harmful")

    @property
    def unsure(self) -> list[str]:
        """The ids of records that were suspected and not convicted. They are not removed."""
        return [id for id, found in self.records.items() if found.suspected_in and not found.harms]

    @property
    def passes(self) -> Passes:
        """Of the cases that were searched."""
        return Passes.of(case for case in self.cases if not case.held_out)

    @property
    def held_out(self) -> Passes:
        """Of the held-out cases, before any record was kept for their sake."""
        return Passes.of(case for case in self.cases if case.held_out)

    @property
    def got_worse(self) -> list[str]:
        """The ids of the cases that pass before the cleaning, and fail after it."""
        return [case.id for case in self.cases if case.got_worse]

    @cached_property
    def case_named(self) -> dict[str, CaseFinding]:
        return {case.id: case for case in self.cases}

    @property
    def plan(self) -> EditPlan:
        if self.store is None:
            raise UsageError("This audit does not say which store it was of. Run it again.")
        return EditPlan(store=self.store, edits=self.edits)

    @property
    def verdict(self) -> str:
        return self.document().verdicts[0]

    def document(self, *, for_page: bool = False) -> Document:
        """The audit in words. A page lists more findings than a terminal does."""
        from .audit_sections import audit_document

        return audit_document(self, FOR_PAGE if for_page else FOR_TERMINAL)

    def to_json(self) -> str:
        summary = {
            "format": FORMAT,
            "passes": asdict(self.passes),
            "held_out": asdict(self.held_out),
            "harmful": self.harmful,
            "unsure": self.unsure,
            "got_worse": self.got_worse,
        }
        fields = TypeAdapter(Audit).dump_python(self, by_alias=True)
        return json.dumps(summary | fields, indent=1) + "\n"

    def __str__(self) -> str:
        return as_text(self.document()).removesuffix("\n")
