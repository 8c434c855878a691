"""Which of a person's memories harm their agent, over all its test cases."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, overload

from jc_envs import UsageError

from ..forecast import Forecast
from ..store import FileStore, Store, open_store, write_output
from .accepting import Acceptance
from .baseline import compared, read_baseline
from .cases import Cases
from .estimate import forecast_audit
from .examiner import Examiner
from .findings import Audit
from .protecting import Inputs
from .searching import search
from .settings import AgentSettings
from .summing_up import sum_up

__all__ = ["AgentSettings", "Audit", "audit_memory"]


@overload
def audit_memory(
    path: Any, cases: Cases, *, dry_run: Literal[True], **options: Any
) -> Forecast: ...
@overload
def audit_memory(
    path: Any, cases: Cases, *, dry_run: Literal[False] = False, **options: Any
) -> Audit: ...
def audit_memory(
    path: Any,
    cases: Cases,
    *,
    text_field: str | None = None,
    user: str | None = None,
    out: str | Path | None = None,
    plan: str | Path | None = None,
    baseline: str | Path | Audit | None = None,
    accept: Sequence[str] = (),
    accepted: str | Path | None = None,
    dry_run: bool = False,
    **agent: Any,
) -> Audit | Forecast:
    """Give each record of a store its role over the cases, and each failing case its cause.

    Args:
        path: The memory: a file, a folder, a list, or a live store. It is only read.
        cases: A JSON Lines, JSON, CSV or YAML file, or dicts, with ``question`` and ``expect``.
        text_field: The field or column that holds the text, such as ``value.note``.
        user: Read only this user's records.
        out: Where to write a copy of the file without its harmful records.
        plan: Where to write the edits, for `apply_plan`.
        baseline: An earlier audit, or its JSON file, to find `Audit.regressions` against.
        accept: The codes or record ids of findings to accept for good.
        accepted: The file that lists those. By default ``jc-envs-accepted.json``.
        dry_run: Return a forecast of the cost. Only your retriever is called.
        **agent: Who answers and how, such as ``decide`` and ``top_k``. `AgentSettings` lists them.
    """
    settings = AgentSettings(**agent)
    store = open_store(path, text_field, user)
    acceptance = Acceptance(accepted, accept)
    inputs = Inputs(store, cases, settings.prompts, baseline, accepted)
    inputs.check({"--out": out, "--plan": plan})
    _check_out(out, store)
    examiner = Examiner(store, cases, settings)
    earlier = None if baseline is None else read_baseline(baseline, examiner.cases, store)
    if dry_run:
        return forecast_audit(examiner)

    with examiner.working():
        found = examiner.despite_noise(lambda: search(examiner, acceptance))
    audit = sum_up(examiner, found)
    if earlier is not None:
        audit = compared(audit, earlier, store)

    acceptance.save()
    if out is not None and isinstance(store, FileStore):
        removals = [edit for edit in audit.edits if edit.do == "remove"]
        write_output(out, store.edited(removals), store.files)
    if plan is not None:
        inputs.write(plan, audit.plan.to_json())
    return replace(
        audit, cleaned_file=str(out) if out else None, plan_file=str(plan) if plan else None
    )


def _check_out(out: str | Path | None, store: Store) -> None:
    if out is not None and not isinstance(store, FileStore):
        raise UsageError(
            "--out writes a copy of one file, and this store is none. Write the edits with "
            "--plan, and carry them out with jc-envs apply."
        )
