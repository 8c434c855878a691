"""A person's memory file: its records, and its text without some of them."""

import hashlib
import json
import re
from collections import Counter, defaultdict, deque
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from jc_envs import Record, UsageError

from .shapes import fields as named
from .shapes.json_file import JSON_START, read_json
from .shapes.rows import BOM, Row, Shape, fold, read_lines, read_text, reading, tidy
from .shapes.table import read_table

_NESTED_YAML = re.compile(r"^\s+[\w-]+:\s", re.MULTILINE)
_WORDS = re.compile(r"\D{2,}")


@dataclass(frozen=True, slots=True)
class Entry:
    """A record as its file has it. A score or a cost that the file lacks is None."""

    id: str
    text: str
    score: float | None = None
    cost: float | None = None
    original: Any = field(default=None, compare=False)
    label: str = field(default="", compare=False)


class StoredRecord(Record):
    """A record from a file, as a user's functions get it.

    Attributes:
        original: What the file holds for it: an object, a row as a dict, or text. For a tool call
            it is the list of the call and its results.
        label: Who said it in a chat, the key that its list stands under, or a LangGraph key
            that is made of words. Often empty.
        digest: Changes with anything that a function can see of the record.
    """

    __slots__ = ("digest", "label", "original")  # A search reads every digest at each step.
    original: Any
    label: str
    digest: bytes

    def __init__(self, entry: Entry, cost: float | None = None, relevance: float = 0.0) -> None:
        super().__init__(entry.id, entry.text, cost, relevance)
        seen = json.dumps([*self._values(), entry.label, entry.original], default=repr).encode()
        object.__setattr__(self, "original", entry.original)
        object.__setattr__(self, "label", entry.label)
        object.__setattr__(self, "digest", hashlib.blake2b(seen, digest_size=12).digest())

    def __reduce__(self) -> tuple[Any, ...]:
        entry = Entry(self.id, self.text, original=self.original, label=self.label)
        return StoredRecord, (entry, self.cost, self.relevance)


class MemoryFile:
    """The records of a file, in order. `text_field` may be a path, such as ``value.note``.

    Attributes:
        entries: The records.
        read_as: The shape that the file was taken for, and where the text was found.
    """

    def __init__(self, path: Path, text_field: str | None = None, text: str | None = None) -> None:
        self.path, self._text_field = path, text_field
        with reading(path):
            whole = read_text(path) if text is None else text
            self._mark = BOM * whole.startswith(BOM)
            self._shape = _read_shape(whole.removeprefix(BOM), path.suffix.lower(), text_field)
            self.entries, self.read_as = _entries(self._shape, text_field)
            if not self.entries and text is None:
                raise UsageError("it holds no records.")

    def text_without(self, ids: Collection[str]) -> str:
        """The file less these records, with every other field, the order and the wrapper kept."""
        rows = zip(self._shape.rows, self.entries, strict=True)
        return self._mark + self._shape.without([row for row, entry in rows if entry.id in ids])

    def reread(self, text: str) -> list[Entry]:
        """The records that the file would hold with this text."""
        return MemoryFile(self.path, self._text_field, text).entries

    def entries_without(self, ids: Collection[str]) -> list[Entry]:
        """The records as they are read back from `text_without`, under the ids that they had.

        A record without an id would get a new number, and a retriever's index knows the old one.
        """
        if len(ids) == len(self.entries):
            return []
        same_text = defaultdict[str, deque[str]](deque)
        for entry in sorted(self.entries, key=lambda entry: entry.id in ids):
            same_text[entry.text].append(entry.id)
        read = self.reread(self.text_without(ids))
        known = [replace(e, id=same_text[e.text].popleft()) for e in read if same_text[e.text]]
        return known if len(known) >= len(self.entries) - len(ids) else read


def _read_shape(text: str, suffix: str, text_field: str | None) -> Shape:
    if suffix in (".json", ".jsonl", ".ndjson") or JSON_START.match(text):
        return read_json(text, text_field, by_line=suffix in (".jsonl", ".ndjson"))
    if suffix in (".csv", ".tsv") or text_field:
        wanted = set(map(fold, named.text_names(text_field)))
        fix = "Add one, or name the text's column with --text-field."
        return read_table(text, wanted, wanted | named.OWN_FIELDS, fix)
    if suffix in (".md", ".markdown", ".mdc"):
        from .shapes.markdown import read_markdown

        return read_markdown(text)
    if suffix in (".yaml", ".yml") and _NESTED_YAML.search(text):
        raise UsageError("it is nested YAML, which cannot be read by line. Save it as JSON.")
    return read_lines(text)


def _entries(shape: Shape, text_field: str | None) -> tuple[list[Entry], str]:
    records = [(row, _fields(row)) for row in shape.rows]
    names = [named.read_id(fields) or str(number) for number, (_, fields) in enumerate(records, 1)]
    uses, repeats = Counter(names), Counter[str]()
    places: dict[str, str] = {}
    sources: dict[str, None] = {}
    left_out = dict.fromkeys(shape.left_out)
    entries = []
    if not text_field:
        _refuse_lost_texts(records)
    for name, (row, fields) in zip(names, records, strict=True):
        # A LangGraph key is unique only within its namespace.
        if uses[name] > 1 and isinstance(namespace := fields.get("namespace"), list):
            name = "/".join(map(str, [*namespace, name]))
        elif uses[name] > 1 and row.label:
            name = f"{row.label}/{name}"
        record = row.value if isinstance(row.value, dict) else fields
        text, source = named.read_text_of(row.place, record, fields, text_field)
        # A table may set a key twice, or give an order several rows.
        if (name := tidy(name)) in places and source in ("", "key and value"):
            repeats[name] += 1
            name = f"{name}/{repeats[name] + 1}"
        if name in places:
            raise UsageError(f"{places[name]} and {row.place} share the id {name!r}. Change one.")
        places[name] = row.place
        key = fields.get("key") if "namespace" in fields else None
        label = key if isinstance(key, str) and _WORDS.fullmatch(key) else row.label
        if row.value is row.original and record is row.value:
            sources[source or "all fields"] = None
        if source and shape.name == "a table":
            left_out |= dict.fromkeys(n for n in named.foreign(fields, text_field) if n != "value")
        # In a table of the user's own making, Cost is a price and Score a rating.
        theirs = shape.name == "a table" and fold(source) not in named.TEXT_FIELDS
        if not source or (theirs and named.foreign(fields, text_field)):
            fields = {}
        score = named.read_number(row.place, fields, named.SCORE_FIELDS)
        cost = named.read_number(row.place, fields, ("cost",))
        entries.append(Entry(name, tidy(text), score, cost, row.original, tidy(label)))
    unpriced = [places[entry.id] for entry in entries if entry.cost is None]
    if 0 < len(unpriced) < len(entries):
        raise UsageError(f"{unpriced[0]} has no cost. Give every record a cost, or none.")
    read_as = shape.name + f", with the text from {' or '.join(sources)}" * bool(sources)
    return entries, read_as + f", leaving out {', '.join(left_out)}" * bool(left_out)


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
