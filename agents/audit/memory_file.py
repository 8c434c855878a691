"""Reading a person's memory file: JSON, JSON Lines, CSV, or one record a line."""

import csv
import io
import itertools
import json
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jc_envs.errors import UsageError

MAX_BYTES = 20_000_000
MAX_RECORDS = 20_000

_TEXT_FIELDS = ("text", "memory", "content", "page_content", "value")
_ID_FIELDS = ("id", "key", "memory_id", "_id", "uuid")
_SCORE_FIELDS = ("score", "relevance")
_LIST_FIELDS = ("results", "items", "memories", "memory", "records", "data")
_DELIMITERS = ",;\t|"
_HEADER_WITHIN = 20
_JSON_START = re.compile(r'\s*(\[\s*)?\{\s*"|\s*\[\s*"')
_THOUSANDS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_NOT_SPACE = re.compile(r"\S")

_Row = tuple[str, Any]
"""Where a record stands in its file, in words, and the record as it was parsed."""


@dataclass(frozen=True, slots=True)
class Entry:
    """A record as its file has it. A score or a cost that the file lacks is None."""

    id: str
    text: str
    score: float | None = None
    cost: float | None = None


def read_entries(path: Path, text_field: str | None = None) -> list[Entry]:
    """The records of a file, in order. `text_field` may be a path, such as ``value.note``."""
    try:
        rows = list(itertools.islice(_rows(path, text_field), MAX_RECORDS + 1))
        if not rows:
            raise UsageError("it holds no records.")
        if len(rows) > MAX_RECORDS:
            raise UsageError(
                f"it holds more than {MAX_RECORDS:,} records, which is the limit. "
                "Export what your retriever finds for this question."
            )
        return _entries(rows, text_field)
    except UsageError as error:
        raise UsageError(f"Cannot read {path}: {error}") from None
    except RecursionError:
        raise UsageError(f"Cannot read {path}: its JSON is nested too deeply.") from None


def _rows(path: Path, text_field: str | None) -> Iterator[_Row]:
    text = _read_text(path)
    suffix = path.suffix.lower()
    if suffix in (".json", ".jsonl", ".ndjson") or _JSON_START.match(text):
        return _json_rows(text, text_field)
    if suffix in (".csv", ".tsv") or text_field:
        return _table_rows(text, text_field)
    lines = enumerate(text.split("\n"), 1)
    return ((f"line {number}", line) for number, line in lines if line.strip())


def _read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise UsageError(f"{error.strerror}.") from None
    if len(data) > MAX_BYTES:
        raise UsageError(
            f"it is larger than {MAX_BYTES // 10**6} MB, which is the limit. "
            "Export one user's records, without embeddings."
        )
    not_utf8 = UsageError("it is not UTF-8 text. Save it as UTF-8 (in Excel: CSV UTF-8).")
    if b"\0" in data:
        raise not_utf8
    try:
        return io.TextIOWrapper(io.BytesIO(data), encoding="utf-8-sig").read()
    except UnicodeDecodeError:
        raise not_utf8 from None


def _json_rows(text: str, text_field: str | None) -> Iterator[_Row]:
    """One reader serves JSON and JSON Lines, since each is often saved under the other's name."""
    decoder = json.JSONDecoder()
    end = start = 0
    line = 1
    while found := _NOT_SPACE.search(text, end):
        line += text.count("\n", start, found.start())
        start = found.start()
        try:
            value, end = decoder.raw_decode(text, start)
        except ValueError as error:
            raise UsageError(
                f"it is not valid JSON ({error}). Mend that place, or write it with json.dump."
            ) from None
        listed = _listed_records(value, text_field)
        if listed is None:
            yield f"line {line}", value
        else:
            yield from ((f"item {number}", item) for number, item in enumerate(listed, 1))


def _listed_records(value: Any, text_field: str | None) -> list[Any] | None:
    """The list in an export such as Mem0's ``{"results": [...]}``, or None for a single record."""
    if isinstance(value, list):
        return value
    if not isinstance(value, dict):
        return None
    fields = _fold_keys(value)
    if any(isinstance(_lookup(fields, name), (str, dict)) for name in _text_names(text_field)):
        return None
    names = fields if len(fields) == 1 else _LIST_FIELDS
    return next((fields[name] for name in names if isinstance(fields.get(name), list)), None)


def _table_rows(text: str, text_field: str | None) -> Iterator[_Row]:
    if not text.strip():
        return
    lines = io.StringIO(text).readlines()
    start, delimiter, header = _find_header(lines, text_field)
    reader = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True, strict=True)
    place = f"line {start + 1}"
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells[len(header) :]):
                raise UsageError(
                    f"{place} has more cells than the header. "
                    f"Put double quotes around a text that holds {delimiter!r}."
                )
            if any(map(str.strip, cells)) and list(map(_fold, cells[: len(header)])) != header:
                yield place, dict(zip(header, cells, strict=False))
            place = f"line {start + reader.line_num + 1}"
    except csv.Error as error:
        raise UsageError(f"{place} is not valid CSV ({error}). Check its double quotes.") from None


def _find_header(lines: list[str], text_field: str | None) -> tuple[int, str, list[str]]:
    """The row that names the text column, which also tells the delimiter. Titles may precede it."""
    wanted = {_fold(name) for name in _text_names(text_field)}
    found = []
    for number, line in enumerate(lines[:_HEADER_WITHIN]):
        for delimiter in _DELIMITERS:
            cells = [_fold(cell.strip(' "')) for cell in line.rstrip("\n").split(delimiter)]
            if wanted.intersection(cells):
                # With one column nothing is a delimiter, so that commas stay in the text.
                found.append((number, delimiter if len(cells) > 1 else "\x1f", cells))
    if not found:
        first = next(line.strip() for line in lines if line.strip())
        raise UsageError(
            f"no column is called {' or '.join(_text_names(text_field))}; its first row is "
            f"{first[:80]!r}. Name the column with --text-field, or add a header row."
        )
    # A title such as "Memory" looks like a header with one column, so a wider one wins.
    number, delimiter, header = min(found, key=lambda row: sum(map(bool, row[2])) == 1)
    read = {*wanted, *_ID_FIELDS, *_SCORE_FIELDS, "cost"}
    if twice := [name for name in header if name in read and header.count(name) > 1]:
        raise UsageError(f"two columns are called {twice[0]!r}. Rename one.")
    return number, delimiter, header


def _entries(rows: list[_Row], text_field: str | None) -> list[Entry]:
    records = [(place, _fields(place, record)) for place, record in rows]
    names = [_name(fields) or str(number) for number, (_, fields) in enumerate(records, 1)]
    uses = Counter(names)
    places: dict[str, str] = {}
    entries = []
    for name, (place, fields) in zip(names, records, strict=True):
        # A LangGraph key is unique only within its namespace.
        if uses[name] > 1 and isinstance(namespace := fields.get("namespace"), list):
            name = "/".join(map(str, [*namespace, name]))
        if name in places:
            raise UsageError(f"{places[name]} and {place} share the id {name!r}. Change one.")
        places[name] = place
        text = _text(place, fields, text_field)
        score, cost = _number(place, fields, _SCORE_FIELDS), _number(place, fields, ("cost",))
        if cost is not None and cost < 0:
            raise UsageError(f"{place} has the cost {cost:g}. A cost is 0 or more.")
        entries.append(Entry(_tidy(name), _tidy(text), score, cost))
    unpriced = [
        place for entry, place in zip(entries, places.values(), strict=True) if entry.cost is None
    ]
    if 0 < len(unpriced) < len(entries):
        raise UsageError(f"{unpriced[0]} has no cost. Give every record a cost, or none.")
    return entries


def _fields(place: str, record: Any) -> dict[str, Any]:
    if isinstance(record, str):
        return {"text": record}
    if not isinstance(record, dict):
        raise UsageError(f"{place} is {json.dumps(record)[:80]}. A record is an object or a text.")
    return _fold_keys(record)


def _name(fields: Mapping[str, Any]) -> str:
    given = (str(fields[name]).strip() for name in _ID_FIELDS if fields.get(name) is not None)
    return next(filter(None, given), "")


def _text(place: str, fields: Mapping[str, Any], text_field: str | None) -> str:
    text = _text_under(place, fields, _text_names(text_field))
    if not text:
        raise UsageError(
            f"{place} has no text under {' or '.join(_text_names(text_field))}. Its fields are "
            f"{list(fields)[:12]}. Name the right one with --text-field, or remove the record."
        )
    return text


def _text_under(place: str, fields: Mapping[str, Any], names: tuple[str, ...]) -> str:
    """The one text under `names`. A nested value with no text field of its own is shown whole."""
    found = {}
    for name in names:
        value = _lookup(fields, name)
        if isinstance(value, dict):
            value = _text_under(place, _fold_keys(value), _TEXT_FIELDS[:-1]) or value
        if value not in (None, {}, []):
            text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            found[text.strip()] = name
    found.pop("", None)
    if len(found) > 1:
        raise UsageError(
            f"{place} has different texts under {' and '.join(found.values())}. "
            "Choose one with --text-field."
        )
    return next(iter(found), "")


def _number(place: str, fields: Mapping[str, Any], names: tuple[str, ...]) -> float | None:
    for name in names:
        written = "" if fields.get(name) is None else str(fields[name]).strip()
        if not written:
            continue
        # Costs run into the thousands, where scores do not.
        if name == "cost" and isinstance(fields[name], str) and _THOUSANDS.fullmatch(written):
            raise UsageError(
                f"{place} has the cost {written!r}, which could be decimals or thousands. "
                "Leave out a thousands separator, or add a fourth decimal."
            )
        try:
            number = float(written.replace(",", "."))
        except ValueError:
            number = math.nan
        if not math.isfinite(number):
            raise UsageError(f"{place} has the {name} {written[:40]!r}. Give a number, or nothing.")
        return number
    return None


def _lookup(fields: Mapping[str, Any], name: str) -> Any:
    if _fold(name) in fields:
        return fields[_fold(name)]
    outer, _, inner = name.partition(".")
    nested = fields.get(_fold(outer))
    return _lookup(_fold_keys(nested), inner) if inner and isinstance(nested, dict) else None


def _text_names(text_field: str | None) -> tuple[str, ...]:
    return (text_field,) if text_field else _TEXT_FIELDS


def _fold(name: str) -> str:
    return "_".join(name.casefold().split())


def _fold_keys(record: Mapping[str, Any]) -> dict[str, Any]:
    return {_fold(name): value for name, value in record.items()}


def _tidy(text: str) -> str:
    """Compose accents, and replace the half of an emoji that JSON can hold and no model takes."""
    return unicodedata.normalize("NFC", text.encode("utf-8", "replace").decode())
