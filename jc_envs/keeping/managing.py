"""A store as a language model sees it, and the edits that the model may make."""

import re
from typing import Any, Literal, NamedTuple

from pydantic import field_validator

from .._util.words import count_tokens
from ..chat.structured import Structure
from ..prompts import Template, read_prompt
from ..records import Record
from .store import BoundedStore

_PLAIN_EDIT = re.compile(
    r"\W*(?P<op>add|update|delete|no-?op)\b[ \[#]*(?P<id>\d+)?\]?(?: *: *(?P<text>.+)|\W*)",
    re.IGNORECASE | re.DOTALL,
)


class StoreEdit(Structure):
    """One edit. `id` is the number of an entry as it is shown."""

    op: Literal["add", "update", "delete", "noop"]
    id: int = 0
    text: str = ""

    @field_validator("op", mode="before")
    @classmethod
    def _any_spelling(cls, op: Any) -> Any:
        return re.sub("[-_ ]", "", op.lower()) if isinstance(op, str) else op

    @classmethod
    def from_plain(cls, text: str) -> dict[str, Any] | None:
        found = _PLAIN_EDIT.fullmatch(text)
        return found.groupdict() if found else None

    @classmethod
    def from_cut(cls, text: str) -> None:
        return None


class EditOutcome(NamedTuple):
    """What an edit did.

    Attributes:
        told: The same in words, for the model.
        given_up: The records that were deleted, rewritten or not stored.
        valid: False if the edit could not be read or carried out. The record is then passed over.
        waiting: Whether the arriving record is still to be decided, as it is after a delete.
    """

    told: str
    given_up: list[Record]
    valid: bool = True
    waiting: bool = False


class Manager:
    """Shows a store as text, and carries out edits on it.

    Attributes:
        instructions: The task, and how an edit is written.
    """

    def __init__(self) -> None:
        self.instructions = read_prompt("manage")
        self._view = Template("manage_step", ("entries", "free", "record", "cost"), None)

    def show(self, record: Record, store: BoundedStore) -> str:
        entries = [
            f"[{number}] ({entry.cost:g} tokens) {_one_line(entry.text)}"
            for number, entry in enumerate(store.records, 1)
        ]
        return self._view.fill(
            entries="\n".join(entries) or "(none)",
            free=f"{store.capacity - store.used:g}",
            record=_one_line(record.text),
            cost=f"{record.cost:g}",
        )

    def carry_out(self, edit: StoreEdit | None, record: Record, store: BoundedStore) -> EditOutcome:
        """An edit never overfills the store: one that would is refused."""
        if edit is None:
            return _refused("The reply was no edit.", record)
        if edit.op == "noop":
            return EditOutcome("The record was passed over.", [record])
        if edit.op == "add":
            return _write(edit.text, record, None, store)
        if not 1 <= edit.id <= len(store):
            return _refused(f"There is no entry {edit.id}.", record)
        entry = store.records[edit.id - 1]
        if edit.op == "update":
            return _write(edit.text, record, entry, store)
        return EditOutcome("The entry was deleted.", [store.remove(entry.id)], waiting=True)


def _write(text: str, record: Record, replaced: Record | None, store: BoundedStore) -> EditOutcome:
    """Store the text, or the arriving record if there is none. Rewritten text gets a new id."""
    if replaced and text == _one_line(replaced.text):
        return EditOutcome("The entry is as it was.", [record])
    verbatim = text in ("", record.text, _one_line(record.text))
    written = record if verbatim else Record(f"written-{record.id}", text, count_tokens(text))
    if store.used - (replaced.cost if replaced else 0) + written.cost > store.capacity:
        return _refused("There was not enough room.", record)
    given_up = [store.remove(replaced.id)] if replaced else []
    store.put(written, 0.0)
    return EditOutcome("It was stored.", given_up if verbatim else [*given_up, record])


def _refused(reason: str, record: Record) -> EditOutcome:
    return EditOutcome(f"{reason} The record was passed over.", [record], valid=False)


def _one_line(text: str) -> str:
    """A record's own line breaks must not pass for further entries."""
    return " ".join(text.split())
