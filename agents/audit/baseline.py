"""Whether a memory is worse than at an earlier audit."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from pydantic import TypeAdapter

from jc_envs import UsageError

from .cases import Case
from .findings import FORMAT, Audit, counted
from .shapes.rows import reading


def read_baseline(source: str | Path | Audit, cases: Sequence[Case]) -> Audit:
    """The earlier audit. It must share a case with this one, or nothing could be worse."""
    if not isinstance(source, Audit):
        with reading(path := Path(source).expanduser()):
            try:
                stored = json.loads(path.read_bytes())
                if isinstance(stored, dict) and stored.get("format", FORMAT) != FORMAT:
                    raise UsageError(f"it has format {stored['format']!r:.20}. Upgrade jc-envs.")
                source = TypeAdapter(Audit).validate_python(stored)
            except OSError as error:
                raise UsageError(f"{error.strerror}. Write a first one with --json.") from None
            except UsageError:
                raise
            except ValueError:
                raise UsageError("it is no audit. Give a file that audit --json wrote.") from None
    asked = {(case.question, str(case.expect)) for case in cases}
    if not any((case.question, case.expect) in asked for case in source.cases):
        raise UsageError(
            "The baseline has no case with the same question and expect as one of these. "
            "Give an audit of the same cases."
        )
    return source


def compared(audit: Audit, baseline: Audit) -> Audit:
    """The audit with its regressions: a case that no longer passes, or a newly harmful record.

    Cases and records are matched by what they say, since their numbers shift as files are edited.
    """
    earlier = {(case.question, case.expect): case.before for case in baseline.cases}
    regressions = [
        f"case {case.id} passed, and now fails: {case.question}"
        for case in audit.cases
        if (was := earlier.get((case.question, case.expect)))
        if was.passed and was.steady and not case.before.passed
    ]
    known = Counter(r.text for r in baseline.records.values() if r.harms or r.suspected_in)
    for id in audit.harmful:
        known[text := audit.records[id].text] -= 1
        if known[text] < 0:
            regressions.append(f"[{id}] is newly harmful: {text}")
    notes = audit.notes
    now = {(case.question, case.expect) for case in audit.cases}
    if now != earlier.keys():
        notes += (
            f"since the baseline, {counted(len(now - earlier.keys()), 'case')} came and "
            f"{len(earlier.keys() - now):,} went. Their passes are not compared.",
        )
    return replace(audit, regressions=tuple(regressions), notes=notes)
