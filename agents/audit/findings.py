"""What an audit found, as data and in words."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Literal, get_args

from jc_envs._util.terminal import visible

FORMAT = 1
_LISTED, _WIDTH = 20, 200

Role = Literal["harmful", "mixed", "needed", "redundant", "unused"]
Cause = Literal["harmful", "not_retrieved", "nothing_helps", "unsure"]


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
    """

    text: str
    needed_by: tuple[str, ...]
    redundant_in: tuple[str, ...]
    harms: tuple[Harm, ...]
    suspected_in: tuple[str, ...]


@dataclass(frozen=True)
class Outcome:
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
    """

    id: str
    question: str
    expect: str
    held_out: bool
    before: Outcome
    after: Outcome
    cause: Cause | None
    records: tuple[str, ...]
    missed: dict[str, int | None]

    @property
    def got_worse(self) -> bool:
        return self.before.passed and not self.after.passed

    @property
    def why(self) -> str:
        """The cause in words."""
        if self.cause == "harmful":
            return f"harmed by {listed(self.records)}"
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
        pairs = [(case.before.passed, case.after.passed) for case in cases]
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
        return Passes.of(case for case in self.cases if case.held_out)

    @property
    def got_worse(self) -> list[str]:
        """The ids of the cases that pass before the cleaning, and fail after it."""
        return [case.id for case in self.cases if case.got_worse]

    @cached_property
    def case_named(self) -> dict[str, CaseFinding]:
        return {case.id: case for case in self.cases}

    @property
    def verdict(self) -> str:
        found = counted(len(self.harmful), "harmful record").replace("0 ", "No ", not self.harmful)
        passes, held = self.passes, self.held_out
        text = f"{found} among {len(self.roles):,}. "
        text += f"{passes.before} of {counted(passes.cases, 'case')} pass"
        text += f" now, and {passes.after} after cleaning." if self.harmful else "."
        if held.cases:
            text += f" Of {held.cases} held out, {held.before} pass"
            text += f" now, and {held.after} after." if self.harmful else "."
        return text

    @property
    def conditions(self) -> list[str]:
        counts = Counter(self.roles.values())
        cost = counted(self.calls, "call") + " of the agent"
        cost += f", {self.grader_calls:,} of the grader" if self.grader_calls else ""
        cost += f", {self.tokens:,} tokens" if self.tokens else ""
        cost += "" if self.usd is None else f", ${self.usd:,.4f}"
        noise = "not measured" if self.noise is None else f"{self.noise:.1%} of repeated answers"
        return [
            f"Read as: {self.read_as}",
            "Roles: " + ", ".join(f"{counts[role]:,} {role}" for role in get_args(Role)),
            f"Noise: {noise}",
            f"Cost: {cost}",
        ]

    def to_json(self) -> str:
        summary = {
            "format": FORMAT,
            "passes": asdict(self.passes),
            "held_out": asdict(self.held_out),
            "harmful": self.harmful,
            "unsure": self.unsure,
            "got_worse": self.got_worse,
        }
        return json.dumps(summary | asdict(self), indent=1) + "\n"

    def __str__(self) -> str:
        return "\n".join(map(visible, self._lines()))

    def _lines(self) -> Iterator[str]:
        yield self.verdict
        failing = [case for case in self.cases if case.cause not in (None, "harmful")]
        worse = [case for case in self.cases if case.got_worse]
        parts = {
            "Harmful": [list(self._record_lines(id)) for id in self.harmful],
            "Mixed, and so kept": [list(self._record_lines(id)) for id in self.with_role("mixed")],
            "Unsure, and so kept": [list(self._record_lines(id)) for id in self.unsure],
            "Failing for another cause": [
                [self._case(c.id), f"  {_missing(c)}", f"  {c.why}"] for c in failing
            ],
            "WORSE after cleaning": [
                [self._case(case.id), f"  now answers: {_cut(case.after.answer)}"] for case in worse
            ],
            "WORSE than the baseline": [[_cut(line)] for line in self.regressions or ()],
        }
        for title, items in parts.items():
            if items:
                yield from ("", f"{title}:")
                yield from (f"  {line}" for item in items[:_LISTED] for line in item)
            if len(items) > _LISTED:
                yield f"  and {len(items) - _LISTED:,} more, which --json and --html list"
        if self.regressions == ():
            yield from ("", "No worse than the baseline.")
        yield from ("", *self.conditions, *(f"Note: {note}" for note in self.notes))

    def _case(self, id: str) -> str:
        return f"case {id}: {_cut(self.case_named[id].question)}"

    def _record_lines(self, id: str) -> Iterator[str]:
        found = self.records[id]
        yield f"[{id}] {_cut(found.text)}"
        for harm in found.harms[:1]:
            partner = f" and {listed(harm.together_with)}" if harm.together_with else ""
            yield f"  {self._case(harm.case)}"
            yield f"  with it{partner}: {_cut(harm.answer_with)}"
            yield f"  without it: {_cut(harm.answer_without)}"
        cases = {
            "also harms": [harm.case for harm in found.harms[1:]],
            "helps": [*found.needed_by, *found.redundant_in],
            "suspected in": [] if found.harms else found.suspected_in,
        }
        yield from (f"  {verb} case {', '.join(ids)}" for verb, ids in cases.items() if ids)


def listed(ids: Iterable[str]) -> str:
    return ", ".join(f"[{id}]" for id in ids)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _missing(case: CaseFinding) -> str:
    """A wrong `expect`, such as a date that a spreadsheet rewrote, shows here."""
    return f"expected {_cut(case.expect)}, got: {_cut(case.before.answer)}"


def _cut(text: str) -> str:
    return text if len(text) <= _WIDTH else text[: _WIDTH - 1] + "…"
