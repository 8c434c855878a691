"""An audit as one page: the harmful records first, each with the answers with and without it."""

from collections.abc import Sequence
from pathlib import Path

from jc_envs.agents.audit.findings import Audit, CaseFinding, Outcome, counted
from jc_envs.sections import Document, Html, Section, Table

from .page import render, write_page


def write_audit_page(path: Path, audit: Audit, name: str) -> Path:
    """Write the page of an audit of the memory called `name`."""

    def cards(ids: Sequence[str]) -> list[Html]:
        return [Html(lambda: render("audit.jinja", audit=audit, ids=ids))] if ids else []

    helpful = [
        (record.text, id, audit.roles[id], ", ".join(record.needed_by + record.redundant_in))
        for id, record in audit.records.items()
        if audit.roles[id] in ("needed", "redundant")
    ]
    failing = [case for case in audit.cases if case.cause not in (None, "harmful")]
    unused = len(audit.with_role("unused"))
    sections = [
        Section("Harmful records", cards(audit.harmful)),
        Section("Mixed, and so kept", cards(audit.with_role("mixed"))),
        Section("Unsure, and so kept", cards(audit.unsure)),
        Section("Worse after cleaning", _cases([case for case in audit.cases if case.got_worse])),
        Section("Failing for another cause", _cases(failing)),
        Section(
            "Everything else",
            [
                f"These cases did not need {counted(unused, 'record')}. Other questions may.",
                *_folded(("Record", "Id", "Role", "Cases"), helpful, "Helpful records"),
                *_cases(audit.cases, "All cases"),
            ],
        ),
    ]
    worse = [f"Worse than the baseline: {line}" for line in audit.regressions or ()]
    worse += [f"Case {id} fails after the cleaning." for id in audit.got_worse]
    document = Document(
        f"Audit of {name}",
        sections,
        conditions=". ".join(audit.conditions) + ".",
        notes=[note[0].upper() + note[1:] for note in audit.notes],
        verdicts=[audit.verdict + " No worse than the baseline." * (audit.regressions == ())],
        warnings=worse,
    )
    return write_page(path, document)


def _cases(cases: Sequence[CaseFinding], caption: str = "") -> list[Table]:
    def said(outcome: Outcome) -> str:
        verdict = ("pass" if outcome.passed else "fail") + "?" * (not outcome.steady)
        return f"{verdict}: {outcome.answer}"

    rows = [
        (f"{c.id}: {c.question}", c.why, c.expect, said(c.before), said(c.after)) for c in cases
    ]
    return _folded(("Case", "Cause", "Expected", "Now", "After cleaning"), rows, caption)


def _folded(header: Sequence[str], rows: Sequence[Sequence[str]], caption: str) -> list[Table]:
    """A table of words, which opens from its caption if it has one."""
    title = caption and f"{caption} ({len(rows):,})"
    return [Table(header, rows, title, len(header), folded=bool(caption))] if rows else []
