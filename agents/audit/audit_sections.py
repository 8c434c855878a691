"""An audit in words. The terminal and the page both show this one list of sections."""

from collections import Counter
from collections.abc import Sequence
from typing import get_args

from jc_envs.sections import Block, Card, Document, Section, Table

from .edit_sections import Detail, action_fields, changes_section
from .findings import Audit, CaseFinding, CaseOutcome, Role
from .wording import counted, listed

_NEXT_FOR_CAUSE = {
    "not_retrieved": "The answer is in the store. Raise your top k, or improve your retriever.",
    "nothing_helps": "Add the missing fact to the store, or check that the case's expect is right.",
    "unsure": "Raise --votes or --max-queries, or look at the case alone with jc-envs prune.",
}
_CAUSE_TITLES = {
    "not_retrieved": "Failing because a record was not retrieved",
    "nothing_helps": "Failing because nothing in the store helps",
    "unsure": "Failing for a cause that is unsure",
}


def audit_document(audit: Audit, detail: Detail) -> Document:
    name = audit.store.name if audit.store else "The store"
    edits = {edit.id: edit for edit in audit.edits}

    def cards(ids: Sequence[str]) -> list[Card]:
        return [
            detail.card(
                f"[{id}]",
                audit.records[id].text,
                _evidence(audit, id) + (action_fields(edits[id]) if id in edits else []),
            )
            for id in ids
        ]

    wrong = [id for id in edits if not audit.records[id].harms]
    sections = [
        detail.section(
            "WORSE than the baseline",
            [detail.cut(line) for line in audit.regressions or ()],
            "Mend these. If the change is meant, write a new baseline with --json alone.",
        ),
        detail.section(
            "Harmful records",
            cards(audit.harmful),
            "Check that each is false or out of date. A true record can mislead an agent too.",
        ),
        detail.section(
            "Records that give a wrong answer",
            cards(wrong),
            "Check that the case is right, and that the new text is true. Only a plan rewrites.",
        ),
        detail.section(
            "Harmful to a case, but kept",
            cards([id for id in audit.with_role("mixed") if id in edits]),
            "Reword or split each record, or mend the case. To keep one as it is, add --accept "
            "with its code.",
        ),
        detail.section(
            "Suspected, but kept", cards(audit.unsure), "Raise --votes, and run the audit again."
        ),
        *(
            detail.section(
                title,
                [_failure(case, detail) for case in audit.cases if case.cause == cause],
                _NEXT_FOR_CAUSE[cause],
            )
            for cause, title in _CAUSE_TITLES.items()
        ),
        changes_section(name, audit.edits, audit.plan_file, audit.cleaned_file),
        _everything_else(audit, detail),
        Section("How it was measured", [". ".join(conditions(audit)) + "."]),
    ]
    verdicts = [verdict(audit)]
    if audit.regressions is not None:
        verdicts.append(
            "Worse than the baseline." if audit.regressions else "No worse than the baseline."
        )
    notes = [f"Note: {note}" for note in audit.notes]
    return Document(f"Audit of {name}", sections, verdicts, notes=notes)


def verdict(audit: Audit) -> str:
    passes, held = audit.passes, audit.held_out
    found = counted(len(audit.harmful), "harmful record") if audit.harmful else "No harmful records"
    kept = sum(bool(audit.records[edit.id].harms) for edit in audit.edits if edit.do == "review")
    if kept and not audit.harmful:
        found = "No record is safe to remove"
    text = f"{found} among {len(audit.roles):,}. "
    text += f"{passes.before} of {counted(passes.cases, 'case')} pass"
    text += f" now, and {passes.after} after cleaning." if audit.harmful else "."
    if rewrites := sum(edit.do == "rewrite" for edit in audit.edits):
        mended = sum(bool(case.passed_with_rewrites) for case in audit.cases if not case.held_out)
        text += f" With the plan's {counted(rewrites, 'rewrite')}, {mended} pass."
    if held.cases:
        text += f" Of {held.cases} held out, {held.before} pass"
        final = sum(case.after.passed for case in audit.cases if case.held_out)
        if final != held.after:
            text += (
                f" now, and {held.after} after the cleaning that the search proposed. With the "
                f"records kept that they need, {final} pass."
            )
        else:
            text += f" now, and {held.after} after." if audit.harmful else "."
    if kept:
        text += f" Kept for your review: {counted(kept, 'record')} that did harm."
    return text


def conditions(audit: Audit) -> list[str]:
    counts = Counter(audit.roles.values())
    roles = ", ".join(f"{counts[role]:,} {role}" for role in get_args(Role) if counts[role])
    cost = [f"{counted(audit.calls, 'call')} of the agent"]
    if audit.grader_calls:
        cost.append(f"{audit.grader_calls:,} of the grader")
    if audit.tokens:
        cost.append(f"{audit.tokens:,} tokens")
    if audit.usd is not None:
        cost.append(f"${audit.usd:,.4f}")
    noise = "not measured" if audit.noise is None else f"{audit.noise:.1%} of repeated answers"
    return [
        f"Read as: {audit.read_as}",
        f"Roles: {roles}",
        f"Noise: {noise}",
        f"Cost: {', '.join(cost)}",
    ]


def _evidence(audit: Audit, id: str) -> list[tuple[str, str]]:
    record, fields = audit.records[id], []
    for harm in record.harms[:1]:
        partner = f" and {listed(harm.together_with)}" if harm.together_with else ""
        fields += [
            (f"case {harm.case}", audit.case_named[harm.case].question),
            (f"with it{partner}", harm.answer_with),
            ("without it", harm.answer_without),
        ]
    for case in (audit.case_named[each] for each in record.wrong_in[:1]):
        fields += [
            (f"case {case.id}", case.question),
            ("expected", case.expect),
            ("got", case.before.answer),
        ]
    cases = {
        "also harms case": [harm.case for harm in record.harms[1:]],
        "also wrong in case": record.wrong_in[1:],
        "helps case": [*record.needed_by, *record.redundant_in],
        "suspected in case": () if record.harms else record.suspected_in,
    }
    fields += [(name, ", ".join(ids)) for name, ids in cases.items() if ids]
    return [*fields, ("why it is kept", record.kept_because)] if record.kept_because else fields


def _failure(case: CaseFinding, detail: Detail) -> Card:
    """A wrong `expect`, such as a date that a spreadsheet rewrote, shows here."""
    fields = [("expected", case.expect), ("got", case.before.answer)]
    if case.cause != "nothing_helps":
        fields.append(("cause", case.why))
    return detail.card(f"case {case.id}", case.question, fields)


def _everything_else(audit: Audit, detail: Detail) -> Section:
    def said(outcome: CaseOutcome) -> str:
        result = "pass" if outcome.passed else "fail"
        return detail.cut(f"{result}{'' if outcome.steady else ' (unsteady)'}: {outcome.answer}")

    helpful = [
        (detail.cut(r.text), id, audit.roles[id], ", ".join(r.needed_by + r.redundant_in))
        for id, r in audit.records.items()
        if audit.roles[id] in ("needed", "redundant")
    ]
    cases = [
        (detail.cut(f"{c.id}: {c.question}"), c.why, c.expect, said(c.before), said(c.after))
        for c in audit.cases
    ]
    unused = counted(len(audit.with_role("unused")), "record")
    blocks: list[Block] = [
        f"These cases did not need {unused}. Other questions may.",
        Table(
            ("Record", "Id", "Role", "Cases"),
            helpful,
            f"Helpful records ({len(helpful):,})",
            4,
            True,
        ),
        Table(
            ("Case", "Cause", "Expected", "Now", "After cleaning"),
            cases,
            f"All cases ({len(cases):,})",
            5,
            True,
        ),
    ]
    return Section("Everything else", blocks, page_only=True)
