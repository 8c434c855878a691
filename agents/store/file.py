"""A store that is one file: its records, and its text after some edits."""

import copy
import json
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from jc_envs import UsageError

from .changes import Change
from .plan import Address, Edit
from .record import Scope, StoredRecord
from .rewriting import body_splices, secret_splices
from .secrets import Masker, find_secrets
from .shapes import fields as named
from .shapes.json_file import ENCODED_TWICE, JSON_START, read_json
from .shapes.playbook import is_playbook, read_playbook
from .shapes.rows import BOM, Row, Shape, fold, read_lines, read_text, reading, tidy
from .shapes.splices import Splice, spliced
from .shapes.table import read_table
from .store import CannotEditError, Store

_NESTED_YAML = re.compile(r"^\s+[\w-]+:\s", re.MULTILINE)
_WORDS = re.compile(r"\D{2,}")


class FileStore(Store):
    """The records of a file, in order.

    Args:
        path: The file. Its suffix helps to tell its format.
        text_field: The field or column with the text. It may be a path, such as ``value.note``.
        text: What to read in the place of the file's own text.
        allow_empty: Whether a file without records is no error.
        export_of: What to call the live store whose items `text` holds. That store has checked
            their number.
    """

    def __init__(
        self,
        path: Path,
        text_field: str | None = None,
        text: str | None = None,
        allow_empty: bool = False,
        export_of: str | None = None,
    ) -> None:
        with reading(export_of or path):
            self.text = read_text(path) if text is None else text
            content = self.text.removeprefix(BOM)
            if export_of:
                self._shape = read_json(content, text_field, by_line=False, limit=len(content))
            else:
                self._shape = _read_shape(content, path.suffix.lower(), text_field)
            records, read_as = _records(self._shape, path, text_field)
            if not records and not allow_empty:
                raise UsageError("it holds no records.")
        address = Address(kind="file", where=str(path.absolute()), text_field=text_field)
        in_order = all(record.score is None for record in records)
        super().__init__(records, address, read_as, [path] if text is None else [], in_order)
        self.path, self._export_of = path, export_of
        # `of_user` narrows `records`, and these stay in step with the rows.
        self._all = records
        self._last_edited: tuple[list[Edit], FileStore] | None = None

    def edited(self, edits: Sequence[Edit]) -> str:
        """The file's text after these edits. Every character that they do not concern stays."""
        return self._edited(edits).text

    def changes(self, edits: Sequence[Edit]) -> list[Change]:
        text = self.edited(edits)
        return [] if text == self.text else [Change(self.address.where, self.text, text)]

    def after(self, edits: Sequence[Edit]) -> tuple[StoredRecord, ...]:
        """The records as they are read back from `edited`, under the ids that they have now.

        A record without an id would get a new number, and a retriever's index knows the old one.
        """
        removed = {edit.id for edit in edits if edit.do == "remove"}
        ids = [record.id for record in self._all if record.id not in removed]
        pairs = list(zip(self._edited(edits)._all, ids, strict=True))
        old_id = {record.id: id for record, id in pairs}
        return tuple(
            record
            if record.id == id and not record.parents
            else replace(record, id=id, parents=tuple(old_id[parent] for parent in record.parents))
            for record, id in pairs
            if id in self.by_id
        )

    def _edited(self, edits: Sequence[Edit]) -> "FileStore":
        """Each step is read back, so that no edit can change more than it was meant to."""
        edits = [edit for edit in edits if edit.do != "review"]
        # Edits are first tested and then written, and reading a large file takes a second.
        if self._last_edited and self._last_edited[0] == edits:
            return self._last_edited[1]
        number_of = {record.id: number for number, record in enumerate(self._all)}
        for edit in edits:
            if edit.id not in number_of:
                raise UsageError(f"{self.path} has no record with the id {edit.id!r}.")
        removed = {number_of[edit.id] for edit in edits if edit.do == "remove"}
        rewrites = {
            number_of[edit.id]: edit
            for edit in edits
            if edit.do == "rewrite" and number_of[edit.id] not in removed
        }
        with_secrets = {number_of[edit.id] for edit in edits if edit.kind == "secret"} - removed
        bodies = {n: self._all[n].own_words(edit.text or "") for n, edit in rewrites.items()}
        changed = self._without_secrets(with_secrets)._with_bodies(bodies)._without(removed)
        self._last_edited = edits, changed
        return changed

    def _without_secrets(self, numbers: set[int]) -> "FileStore":
        masker = Masker(self._all[number].text for number in numbers)
        pieces = (piece for n in numbers for piece in self._shape.pieces(self._shape.rows[n]))
        changed = self._spliced(secret_splices(pieces, masker), len(self._all), numbers)
        for number in numbers:
            if find_secrets(changed._all[number].body):
                raise self._cannot_edit({number})
        return changed

    def _with_bodies(self, bodies: dict[int, str]) -> "FileStore":
        bodies = {n: body for n, body in bodies.items() if not _alike(body, self._all[n].body)}
        if not bodies:
            return self
        splices = []
        for number, body in bodies.items():
            pieces = self._shape.pieces(self._shape.rows[number])
            splices += body_splices(pieces, self._all[number].body, body, self.address.text_field)
        changed = self._spliced(splices, len(self._all), set(bodies))
        for number, (old, new) in enumerate(zip(self._all, changed._all, strict=True)):
            if not _alike(new.body, bodies.get(number, old.body)):
                raise self._cannot_edit({number} & set(bodies) or set(bodies))
        return changed

    def _without(self, numbers: set[int]) -> "FileStore":
        if not numbers:
            return self
        splices = self._shape.remove([self._shape.rows[number] for number in sorted(numbers)])
        kept = [record for number, record in enumerate(self._all) if number not in numbers]
        changed = self._spliced(splices, len(kept), numbers)
        for old, new in zip(kept, changed._all, strict=True):
            # A record that is a whole object may have lost a link to a removed one.
            if not _alike(old.body, new.body) and not isinstance(old.original, dict):
                raise self._cannot_edit(numbers)
        return changed

    def _spliced(self, splices: list[Splice], count: int, numbers: set[int]) -> "FileStore":
        """The file with these changes, which must leave it with `count` records."""
        if not splices:
            return self
        mark = BOM if self.text.startswith(BOM) else ""
        text = mark + spliced(self.text.removeprefix(BOM), splices)
        if count == 0:
            # What is left, such as a bare wrapper, need not look like a store any more.
            emptied = copy.copy(self)
            emptied.text, emptied._all = text, []
            return emptied
        try:
            changed = FileStore(
                self.path,
                self.address.text_field,
                text,
                allow_empty=True,
                export_of=self._export_of,
            )
        except UsageError:
            raise self._cannot_edit(numbers) from None
        if len(changed._all) != count:
            raise self._cannot_edit(numbers)
        return changed

    def _cannot_edit(self, numbers: set[int]) -> "CannotEditError":
        ids = ", ".join(f"[{self._all[number].id}]" for number in sorted(numbers)[:10])
        return CannotEditError(
            f"{ids} in {self._export_of or self.path} cannot be changed as asked without changing "
            "how the rest of it reads. Make that change by hand, and set its edit to review."
        )


def _alike(first: str, second: str) -> bool:
    return first == second or tidy(first).split() == tidy(second).split()


def _read_shape(text: str, suffix: str, text_field: str | None) -> Shape:
    if (
        suffix in (".json", ".jsonl", ".ndjson")
        or JSON_START.match(text)
        or ENCODED_TWICE.match(text)
    ):
        return read_json(text, text_field, by_line=suffix in (".jsonl", ".ndjson"))
    if suffix in (".csv", ".tsv") or text_field:
        wanted = set(map(fold, named.text_names(text_field)))
        fix = "Add one, or name the text's column with --text-field."
        return read_table(text, wanted, wanted | named.OWN_FIELDS, "records", fix)
    if is_playbook(text):
        return read_playbook(text)
    if suffix in (".md", ".markdown", ".mdc"):
        from .shapes.markdown import read_markdown

        return read_markdown(text)
    if suffix in (".yaml", ".yml") and _NESTED_YAML.search(text):
        raise UsageError("it is nested YAML, which cannot be read by line. Save it as JSON.")
    return read_lines(text)


def _records(shape: Shape, path: Path, text_field: str | None) -> tuple[list[StoredRecord], str]:
    """The records, and how they were read in words."""
    rows = [(row, _fields(row)) for row in shape.rows]
    if not text_field:
        _refuse_lost_texts(rows)
    ids = _Ids([named.read_id(fields) or str(n) for n, (_, fields) in enumerate(rows, 1)])
    sources: dict[str, None] = {}
    left_out = dict.fromkeys(shape.left_out)
    records = []
    for number, (row, fields) in enumerate(rows):
        whole = row.value if isinstance(row.value, dict) else fields
        text, body, source = named.read_text_of(row.place, whole, fields, text_field)
        scope = {**row.scope, **named.scope_of(fields)}
        if row.value is row.original and whole is row.value:
            sources[source or "all fields"] = None
        is_table = shape.name == "a table"
        foreign = named.foreign(fields, text_field) if is_table else []
        if source:
            left_out |= dict.fromkeys(name for name in foreign if name != "value")
        # In a table of the user's own making, Cost is a price and Score a rating.
        is_theirs = not source or (foreign and fold(source) not in named.TEXT_FIELDS)
        numbers = {} if is_theirs else fields
        score = named.read_number(row.place, numbers, named.SCORE_FIELDS)
        cost = named.read_number(row.place, numbers, ("cost",))
        key = fields.get("key") if "namespace" in fields else None
        text = tidy(text)
        record = StoredRecord(
            id=ids.unique(number, row, scope, may_repeat=source in ("", "key and value")),
            text=text,
            cost=len(text) if cost is None else cost,
            relevance=score or 0.0,
            body=tidy(body if row.body is None else row.body),
            original=row.original,
            label=tidy(key if isinstance(key, str) and _WORDS.fullmatch(key) else row.label),
            scope=scope,
            time=named.time_of(fields),
            score=score,
            stated_cost=cost,
            file=path,
            place=row.place,
            parents=tuple(ids.at[place] for place in row.parents if place in ids.at),
        )
        records.append(record)
    unpriced = [record.place for record in records if record.stated_cost is None]
    if 0 < len(unpriced) < len(records):
        raise UsageError(f"{unpriced[0]} has no cost. Give every record a cost, or none.")
    read_as = shape.name
    if sources:
        read_as += f", with the text from {' or '.join(sources)}"
    if left_out:
        read_as += f", leaving out {', '.join(left_out)}"
    return records, read_as


class _Ids:
    """Makes the names that a file gives its records into ids that differ."""

    def __init__(self, names: list[str]) -> None:
        self._names = names
        self._uses = Counter(names)
        self._repeats = Counter[str]()
        self._place_of: dict[str, str] = {}
        self.at: dict[str, str] = {}

    def unique(self, number: int, row: Row, scope: Scope, may_repeat: bool) -> str:
        id = self._names[number]
        # A key may be unique only within its namespace, its list or its user's records.
        if self._uses[id] > 1:
            prefix = scope.get("namespace") or (row.label and [row.label]) or scope.get("user_id")
            id = "/".join([*(prefix or ()), id])
        id = tidy(id)
        # A table may set a key twice, or give an order several rows.
        if id in self._place_of and (may_repeat or row.body is not None):
            self._repeats[id] += 1
            id = f"{id}/{self._repeats[id] + 1}"
        if id in self._place_of:
            raise UsageError(
                f"{self._place_of[id]} and {row.place} share the id {id!r}. Change one."
            )
        self._place_of[id] = row.place
        self.at[row.place] = id
        return id


def _refuse_lost_texts(records: list[tuple[Row, dict[str, Any]]]) -> None:
    """An object with its neighbours' fields, less their text, is no row of a table."""
    beside_text = defaultdict[str, set[str]](set)
    bare = []
    for row, fields in records:
        if not fields.keys().isdisjoint(named.TEXT_FIELDS):
            beside_text[row.label].update(fields)
        elif row.value is row.original:
            bare.append((row, fields))
    for row, fields in bare:
        if fields and "value" not in fields and beside_text[row.label].issuperset(fields):
            raise UsageError(
                f"{row.place} has no text, although the records beside it do. Its fields are "
                f"{list(fields)[:12]}. Give it one, or remove the record."
            )


def _fields(row: Row) -> dict[str, Any]:
    if isinstance(row.value, str):
        return {"text": row.value}
    if not isinstance(row.value, dict):
        raise UsageError(
            f"{row.place} is {json.dumps(row.value)[:80]}. A record is an object or a text."
        )
    return named.fields_of(row.value)
