"""Carrying out a plan, and undoing that.

Before anything is written, each part that will change is put into a journal as it is and as it
will be. So after a kill at any moment, the same command finishes the job, and an undo reverts it.
"""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from jc_envs import UsageError
from jc_envs._util.files import cache_dir
from jc_envs.journal import Journal, open_journal
from jc_envs.migrate import check_format

from .changes import Change, Files, Parts
from .locating import locate
from .opening import connect, is_on_disk, open_store
from .outputs import write_output
from .plan import Edit, EditPlan

FORMAT = 1


@dataclass(frozen=True)
class Applied:
    """What `apply_plan` did. As text, it says so in a sentence or two.

    Attributes:
        removed: How many records were removed, or brought back by an undo.
        rewritten: How many were rewritten, or given their old text again.
        for_review: How many of the plan's edits were left to a person.
        undone: Whether this was an undo.
        undo_folder: Where the former records are kept, while there is something to undo.
    """

    removed: int = 0
    rewritten: int = 0
    for_review: int = 0
    undone: bool = False
    undo_folder: Path | None = None

    def __str__(self) -> str:
        if not (self.removed or self.rewritten):
            said = f"There was nothing to {'undo' if self.undone else 'apply'}."
        elif self.undone:
            said = f"Restored {_records(self.removed + self.rewritten)}."
        else:
            said = f"Removed {_records(self.removed)} and rewrote {self.rewritten:,}."
        if self.undone:
            return f"{said} An earlier apply can be undone too." if self.undo_folder else said
        if self.for_review:
            said += f" Left for review: {self.for_review:,}."
        if self.undo_folder:
            said += f" The former records are kept in {self.undo_folder}, for --undo."
        return said


@dataclass(frozen=True)
class _Application:
    """One `apply`, as the journal holds it."""

    where: str
    plan: str
    removed: list[str]
    rewritten: list[str]
    changes: list[Change]
    finished: bool = False
    format: int = FORMAT


def apply_plan(plan: str | Path | EditPlan, store: Any = None, *, undo: bool = False) -> Applied:
    """Carry out a plan's removals and rewrites, all or none. Edits for review are left alone.

    Args:
        plan: The file that `lint` or `audit` wrote, or their result's ``plan``.
        store: The store, if the plan cannot name it, as for a list or a live store that was given
            as an object. A list is changed in place.
        undo: Put back what the last `apply` of this plan changed.
    """
    folder = _undo_folder(plan)
    plan = plan if isinstance(plan, EditPlan) else EditPlan.read(plan)
    edits = [edit for edit in plan.edits if edit.do != "review"]
    for_review = len(plan.edits) - len(edits)
    if not folder.exists() and (undo or not edits):
        return Applied(for_review=for_review, undone=undo)
    source = _source(plan, store)
    where = str(Path(source).expanduser().absolute()) if is_on_disk(source) else plan.store.kind
    parts = Files() if is_on_disk(source) else connect(source)
    _make_private(folder)
    with open_journal(folder / "undo.sqlite", mode=0o600) as journal:
        _clean_up(journal, where, parts)
        if undo:
            return _undo(journal, where, parts)
        removed, rewritten = _apply(journal, where, parts, plan, source)
        return Applied(removed, rewritten, for_review, undo_folder=folder if journal else None)


def _clean_up(journal: Journal, where: str, parts: Parts) -> None:
    for _, application in _history(journal, where):
        for change in () if application.finished else application.changes:
            parts.clean_up(change.key)


def _apply(
    journal: Journal, where: str, parts: Parts, plan: EditPlan, source: Any
) -> tuple[int, int]:
    """How many records were removed, and how many rewritten."""
    name, done = _fingerprint(plan), set[str]()
    removed = rewritten = 0
    for key, earlier in _history(journal, where):
        if not earlier.finished:
            _carry_out(journal, key, earlier, parts)
            removed, rewritten = len(earlier.removed), len(earlier.rewritten)
        # Someone may have put the store back by other means, such as git.
        is_reverted = all(parts.holds(each.key, each.before) for each in earlier.changes)
        if earlier.plan == name and not is_reverted:
            done.update(earlier.removed, earlier.rewritten)
    edits = [edit for edit in plan.edits if edit.do != "review" and edit.id not in done]
    if edits:
        changes = _changes(edits, plan, source if is_on_disk(source) else parts, done)
        gone = {edit.id for edit in edits if edit.do == "remove"}
        others = {edit.id for edit in edits} - gone
        application = _Application(where, name, sorted(gone), sorted(others), changes)
        key = str(max(map(int, journal), default=0) + 1)
        _note(journal, key, application)
        _carry_out(journal, key, application, parts)
        removed, rewritten = removed + len(gone), rewritten + len(others)
    return removed, rewritten


def _changes(edits: Sequence[Edit], plan: EditPlan, source: Any, done: set[str]) -> list[Change]:
    store = open_store(source, plan.store.text_field, plan.store.user)
    located = locate(edits, plan, store, done)
    gone = {edit.id for edit in located if edit.do == "remove"}
    if plan.store.user is None and gone == store.by_id.keys():
        raise UsageError(
            "Nothing was applied, since the plan would leave the store empty. "
            "Set at least one edit to review."
        )
    return store.changes(located)


def _carry_out(journal: Journal, key: str, application: _Application, parts: Parts) -> None:
    """Write every part or, after an error, put back those that were written."""
    changes = [each for each in application.changes if each.before != each.after]
    written: list[Change] = []
    try:
        for change in changes:
            if not parts.holds(change.key, change.after):
                if not parts.holds(change.key, change.before):
                    raise UsageError(f"{change.key} has changed meanwhile. Make a new plan.")
                parts.write(change.key, change.after)
            written.append(change)
    except Exception:
        for change in written:
            parts.write(change.key, change.before)
        del journal[key]
        raise
    _note(journal, key, replace(application, finished=True))


def _undo(journal: Journal, where: str, parts: Parts) -> Applied:
    history = _history(journal, where)
    if not history:
        return Applied(undone=True)
    key, last = history[-1]
    to_restore = []
    for change in last.changes:
        if parts.holds(change.key, change.after):
            to_restore.append(change)
        elif change.before != change.after and not parts.holds(change.key, change.before):
            raise _cannot_undo(change, journal.path.parent)
    # After a kill from here on, `apply` sees that it has parts to write again.
    _note(journal, key, replace(last, finished=False))
    for change in to_restore:
        parts.write(change.key, change.before)
    del journal[key]
    journal.commit()
    journal.query("VACUUM")  # What was deleted may hold secrets.
    more = journal.path.parent if len(history) > 1 else None
    return Applied(len(last.removed), len(last.rewritten), undone=True, undo_folder=more)


def _cannot_undo(change: Change, folder: Path) -> UsageError:
    is_file = isinstance(change.before, str)
    copy = folder / (f"before-{Path(change.key).name}" if is_file else "before.json")
    text = change.before if is_file else json.dumps(change.before, indent=2, ensure_ascii=False)
    write_output(copy, text, like=[folder / "undo.sqlite"])
    return UsageError(
        f"Nothing was undone. {change.key} has changed since the plan was applied, and an undo "
        f"would lose that change. Its former state is now in {copy}, to take from by hand."
    )


def _history(journal: Journal, where: str) -> list[tuple[str, _Application]]:
    """The applications to this store that have not been undone, oldest first."""
    history = []
    for key in sorted(journal, key=int):
        values = journal[key]
        check_format(journal.path, values["format"], FORMAT)
        if values["where"] == where:
            changes = [Change(*change) for change in values["changes"]]
            history.append((key, _Application(**values | {"changes": changes})))
    return history


def _note(journal: Journal, key: str, application: _Application) -> None:
    journal[key] = asdict(application)
    journal.commit()


def _source(plan: EditPlan, store: Any) -> Any:
    if store is not None:
        return store
    if not plan.store.where or (plan.store.kind == "list"):
        raise UsageError(
            f"This plan is for a Python object ({plan.store.kind}), which it cannot name. "
            "In Python, call apply_plan(plan, store)."
        )
    return plan.store.where


def _fingerprint(plan: EditPlan) -> str:
    """The same while a person only changes what is to be done, and not for a new plan."""
    quoted = sorted({(quote.id, quote.digest) for edit in plan.edits for quote in edit.records})
    said = json.dumps([plan.store.where, plan.store.user, quoted or [e.id for e in plan.edits]])
    return hashlib.sha256(said.encode()).hexdigest()[:16]


def _undo_folder(plan: str | Path | EditPlan) -> Path:
    if isinstance(plan, EditPlan):
        return cache_dir() / "undo" / _fingerprint(plan)
    path = Path(plan).expanduser()
    return path.with_name(f"{path.name}.undo")


def _make_private(folder: Path) -> None:
    """The former records may hold secrets, so no other user reads them, and git leaves them out."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    folder.mkdir(0o700, exist_ok=True)
    (folder / ".gitignore").write_text("*\n", encoding="utf-8")


def _records(count: int) -> str:
    return f"{count:,} record{'' if count == 1 else 's'}"
