"""What a lint found, as data and in words."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass

from jc_envs.sections import Card, Document, Section, as_text

from ..store import Address, Edit, EditPlan
from .edit_sections import FOR_PAGE, FOR_TERMINAL, Detail, action_fields, changes_section
from .findings import Passes
from .wording import counted


@dataclass(frozen=True)
class _Wording:
    title: str
    noun: str
    other: str
    next_step: str


_KINDS = {
    "secret": _Wording(
        "Secrets",
        "secret",
        "beside",
        "Revoke each secret, since it has been in prompts, and apply the plan to mask it.",
    ),
    "instruction": _Wording(
        "Orders to the agent",
        "order",
        "beside",
        "Find out how each got into the store. Remove it unless you put it there yourself.",
    ),
    "conflict": _Wording(
        "Conflicts",
        "conflict",
        "conflicts with",
        'Where a pair is left for review and only one is true, set "do" to "remove" in the plan, '
        'with the false one as its "id".',
    ),
    "expired": _Wording(
        "Expired facts",
        "expired fact",
        "beside",
        "Remove each, or rewrite it in the past tense if it is still worth knowing.",
    ),
    "duplicate": _Wording(
        "Duplicates",
        "duplicate",
        "repeats",
        "Apply the plan. Where two records differ in a detail, merge them with a rewrite.",
    ),
}


@dataclass(frozen=True)
class Lint:
    """What `lint_memory` found.

    Attributes:
        store: Where the store is.
        read_as: What the store was taken for.
        records: How many records it holds.
        edits: The findings, each with what to do about it.
        accepted: How many further findings you have accepted.
        unchecked: Why conflicts were not checked, if they were not.
        new: The findings that the baseline lacks. None without a baseline.
        passes: How many of the cases pass now, and after the plan. None without cases.
        vetoed: How many records were left for review because a case needs them.
        plan_file: The plan that was written, if any.
        notes: What a reader should know before relying on the result.
    """

    store: Address
    read_as: str
    records: int
    edits: tuple[Edit, ...]
    accepted: int = 0
    unchecked: str | None = None
    new: tuple[Edit, ...] | None = None
    passes: Passes | None = None
    vetoed: int = 0
    plan_file: str | None = None
    notes: tuple[str, ...] = ()

    @property
    def fails(self) -> bool:
        """Whether anything was found or, with a baseline, anything new."""
        return bool(self.edits if self.new is None else self.new)

    @property
    def plan(self) -> EditPlan:
        return EditPlan(store=self.store, edits=self.edits)

    def to_json(self) -> str:
        """The plan with the other fields beside it, so that it also serves as a plan."""
        data = json.loads(self.plan.to_json()) | {
            "read_as": self.read_as,
            "records": self.records,
            "accepted": self.accepted,
            "unchecked": self.unchecked,
            "new": None if self.new is None else [edit.code for edit in self.new],
            "passes": self.passes and asdict(self.passes),
            "vetoed": self.vetoed,
            "notes": self.notes,
        }
        return json.dumps(data, indent=1) + "\n"

    def document(self, *, for_page: bool = False) -> Document:
        """The lint in words. A page lists more findings than a terminal does."""
        detail = FOR_PAGE if for_page else FOR_TERMINAL
        # With a baseline, the terminal lists only what is new, so that nothing hides it in a log.
        listed = self.edits if for_page or self.new is None else self.new
        new = {id(edit) for edit in self.new or ()}
        sections = [
            detail.section(
                wording.title,
                [_card(e, wording, detail, id(e) in new) for e in listed if e.kind == kind],
                wording.next_step,
            )
            for kind, wording in _KINDS.items()
        ]
        accepting = ["If a finding is fine as it is, add --accept with its code."] if listed else []
        changes = changes_section(self.store.name, self.edits, self.plan_file)
        sections.append(Section(changes.title, [*changes.blocks, *accepting]))
        warnings = [f"Conflicts were not checked. {self.unchecked}"] if self.unchecked else []
        notes = [f"Read as: {self.read_as}.", *(f"Note: {note}" for note in self.notes)]
        sections.append(Section("How it was checked", notes))
        title = f"Lint of {self.store.name}"
        return Document(title, sections, self._verdicts(), warnings)

    def __str__(self) -> str:
        return as_text(self.document()).removesuffix("\n")

    def _verdicts(self) -> list[str]:
        among = f"among {counted(self.records, 'record')}"
        if self.edits:
            found = f"{counted(len(self.edits), 'finding')} {among}: {_by_kind(self.edits)}."
        elif self.unchecked:
            found = f"No findings {among}, but conflicts were not checked."
        else:
            found = f"No findings {among}."
        if self.accepted:
            found += f" You have accepted {self.accepted:,} more."
        verdicts = [found]
        if self.new is not None:
            verdicts.append(f"New since the baseline: {_by_kind(self.new) or 'nothing'}.")
        if passes := self.passes:
            tested = (
                f"{passes.before} of {counted(passes.cases, 'case')} pass now, and {passes.after} "
                "after the plan."
            )
            if self.vetoed:
                tested += f" For their sake, it leaves {counted(self.vetoed, 'record')} for review."
            verdicts.append(tested)
        return verdicts


def _by_kind(edits: Sequence[Edit]) -> str:
    counts = Counter[str](edit.kind for edit in edits)
    return ", ".join(counted(counts[kind], _KINDS[kind].noun) for kind in _KINDS if counts[kind])


def _card(edit: Edit, wording: _Wording, detail: Detail, is_new: bool) -> Card:
    record, *others = edit.records
    fields = [(f"{wording.other} [{other.id}]", other.text) for other in others]
    label = ", ".join(filter(None, (f"[{edit.id}]", record.place, "new" if is_new else None)))
    return detail.card(label, record.text, [*fields, ("why", edit.why), *action_fields(edit)])
