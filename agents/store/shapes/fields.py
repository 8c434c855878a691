"""Which of a record's fields are its text, its id, its owner, its time, its score and its cost."""

import functools
import json
import math
import re
from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any, NamedTuple

from jc_envs.errors import UsageError

from .rows import fold, fold_keys, tidy
from .times import read_time

TEXT_FIELDS = ("text", "memory", "content", "page_content")
ID_FIELDS = ("id", "key", "memory_id", "_id", "uuid", "uuid_")
SCORE_FIELDS = ("score", "relevance")
OWN_FIELDS = frozenset({*TEXT_FIELDS, "value", *ID_FIELDS, *SCORE_FIELDS, "cost"})
SCOPE_FIELDS = ("user_id", "agent_id", "group_id", "namespace")

_UPDATED = ("updatedat", "modifiedat", "lastupdated", "lastmodified", "updated", "modified")
_CREATED = ("createdat", "addedat", "savedat", "created", "timestamp", "ts", "datetime")
_TIME_FIELDS = ("validat", *_UPDATED, *_CREATED, "time", "date")
_LIKE_A_TIME_FIELD = re.compile(r".*(time|date|stamp|ed(at|on)?)|validat|ts|when|day")
_INNER_FIELDS = ("metadata", "payload", "passage", "value")
_VECTOR = re.compile(r".*(embedding|vector).*")
_BOOKKEEPING = re.compile(
    r".*_(at|id)|column_\d+|namespace|metadata|hash|tags|source|timestamp|" + _VECTOR.pattern
)
_THOUSANDS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_HOLDERS = ("passage", "payload", "document", "kwargs")


class Text(NamedTuple):
    """A record's text, its own words in it, and the field of both. The whole row has none."""

    text: str
    body: str
    source: str


def text_names(text_field: str | None) -> tuple[str, ...]:
    return (text_field,) if text_field else (*TEXT_FIELDS, "value")


def fields_of(record: Mapping[str, Any]) -> dict[str, Any]:
    """The fields by folded name. A search hit such as Letta's holds its record one level down."""
    fields = fold_keys(record)
    for name in () if fields.keys().isdisjoint(_HOLDERS) else _HOLDERS:
        if isinstance(fields.get(name), dict) and fields.keys().isdisjoint(text_names(None)):
            inner = fold_keys(fields[name])
            if not inner.keys().isdisjoint(TEXT_FIELDS):
                # The id that LangChain's `dumpd` gives is the path of a class.
                return inner if "lc" in fields else inner | fields
    return fields


def has_text(record: Any, text_field: str | None) -> bool:
    """Whether this is an object that names its text, and so no wrapper around records."""
    if not isinstance(record, dict):
        return False
    if not text_field and isinstance(record.get("text"), str):
        return True
    fields = fields_of(record)
    found = (_lookup(fields, name) for name in text_names(text_field))
    return _is_edge(fields) or any(isinstance(value, (str, dict)) for value in found)


def foreign(names: Iterable[str], text_field: str | None = None) -> list[str]:
    """The folded names that are neither ours nor a store's bookkeeping: the user's own data."""
    known = OWN_FIELDS - {"value"} | set(map(fold, text_names(text_field)))
    return [name for name in names if name not in known and not _BOOKKEEPING.fullmatch(name)]


def read_text_of(
    place: str, record: Mapping[str, Any], fields: Mapping[str, Any], text_field: str | None
) -> Text:
    names = text_names(text_field)
    named = text_field or any(name in fields for name in TEXT_FIELDS)
    value = fields.get("value")
    if not named and _is_edge(fields):
        ended = fields.get("invalid_at") or fields.get("expired_at")
        fact = fields["fact"]
        return Text(f"{fact} (no longer true since {ended})" if ended else fact, fact, "fact")
    if not named and ("value" not in fields or ("namespace" not in fields and foreign(fields))):
        if text := _listed(record):
            return Text(text, text, "")
    elif not (named or (value and isinstance(value, dict)) or fields.get("key") in (None, "")):
        text = f"{str(fields['key']).strip()}: {written(value)}".strip()
        return Text(text, own_words(value), "key and value")
    present = names if text_field else [name for name in names if name in fields]
    found = {written(_lookup(fields, name)): name for name in present}
    found.pop("", None)
    if not found:
        raise UsageError(
            f"{place} has no text under {' or '.join(names)}. Its fields are "
            f"{list(fields)[:12]}. Name the right one with --text-field, or remove the record."
        )
    if len(found) > 1:
        raise UsageError(
            f"{place} has different texts under {' and '.join(found.values())}. "
            "Choose one with --text-field."
        )
    text, name = found.popitem()
    return Text(text, own_words(_lookup(fields, name)), name)


def scope_of(
    record: Mapping[str, Any], names: Iterable[str] = SCOPE_FIELDS
) -> dict[str, tuple[str, ...]]:
    """Those of these fields that the record or its metadata has, each as one or more texts."""
    fields = _with_inner_fields(record)
    scope = {}
    for name in names:
        value = _lookup(fold_keys(record), name) if "." in name else fields.get(_bare(name))
        if value is None:
            continue
        parts = value if isinstance(value, (list, tuple)) else [value]
        if texts := tuple(filter(None, (_as_name(part) for part in parts if part is not None))):
            scope[name] = texts
    return scope


def time_of(record: Mapping[str, Any]) -> datetime | None:
    """When the record became true or was last written, if it says so beyond doubt."""
    fields = _with_inner_fields(record)
    times = (read_time(fields[name]) for name in _TIME_FIELDS if name in fields)
    return next(filter(None, times), None)


def seems_dated(record: Mapping[str, Any]) -> bool:
    """Whether the record has a field that looks like a time, even one that cannot be read."""
    fields = _with_inner_fields(record).items()
    return any(_LIKE_A_TIME_FIELD.fullmatch(n) and re.search(r"\d", str(v)) for n, v in fields)


def _with_inner_fields(record: Mapping[str, Any]) -> dict[str, Any]:
    fields = {_bare(name): value for name, value in record.items() if value is not None}
    for name in _INNER_FIELDS:
        if name in fields and isinstance(inner := fields[name], dict):
            fields = {_bare(key): value for key, value in inner.items()} | fields
    return fields


@functools.lru_cache(maxsize=1024)
def _bare(name: str) -> str:
    """One spelling for ``user_id``, ``userId`` and ``User ID``."""
    return re.sub(r"[\W_]", "", name.casefold())


def _as_name(value: Any) -> str:
    """A spreadsheet may write the user 42 as 42.0."""
    return re.sub(r"^(\d+)\.0$", r"\1", tidy(str(value)))


def read_id(fields: Mapping[str, Any]) -> str:
    given = (str(fields[name]).strip() for name in ID_FIELDS if fields.get(name) is not None)
    return next(filter(None, given), "")


def read_number(place: str, fields: Mapping[str, Any], names: tuple[str, ...]) -> float | None:
    for name in names:
        given = "" if fields.get(name) is None else str(fields[name]).strip()
        # pandas and R write NaN and NA for a number that is missing.
        if given.casefold() in ("", "nan", "na", "n/a", "null", "none"):
            continue
        # Costs run into the thousands, where scores do not.
        if name == "cost" and isinstance(fields[name], str) and _THOUSANDS.fullmatch(given):
            raise UsageError(
                f"{place} has the cost {given!r}, which could be decimals or thousands. "
                "Leave out a thousands separator, or add a fourth decimal."
            )
        try:
            number = float(given.replace(",", "."))
        except ValueError:
            number = math.nan
        if not math.isfinite(number):
            raise UsageError(f"{place} has the {name} {given[:40]!r}. Give a number, or nothing.")
        if name == "cost" and number < 0:
            raise UsageError(f"{place} has the cost {number:g}. A cost is 0 or more.")
        return number
    return None


def _is_edge(fields: Mapping[str, Any]) -> bool:
    """Whether these are the fields of a fact in a Graphiti or Zep graph."""
    marks = ("uuid", "uuid_", "valid_at", "invalid_at")
    return isinstance(fields.get("fact"), str) and any(mark in fields for mark in marks)


def own_words(value: Any) -> str:
    """The text inside a value, without the fields that qualify it."""
    if isinstance(value, dict):
        for name in value:
            if fold(name) in TEXT_FIELDS and (text := own_words(value[name])):
                return text
    return written(value)


def written(value: Any) -> str:
    """A value as text. In an object the text comes first, and the other fields qualify it."""
    if isinstance(value, dict):
        for name in value:
            if fold(name) in TEXT_FIELDS and (text := written(value[name])):
                # LangMem wraps a memory with the name of its class.
                wraps = value.keys() == {"kind", "content"} and isinstance(value[name], dict)
                rest = "" if wraps else _listed({k: v for k, v in value.items() if k != name})
                return f"{text} ({rest})" if rest else text
    if value in (None, {}, []):
        return ""
    return value.strip() if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _listed(record: Mapping[str, Any]) -> str:
    texts = (
        (name.strip(), written(value))
        for name, value in record.items()
        if not (isinstance(value, list) and _VECTOR.fullmatch(name))
    )
    return "; ".join(f"{name}: {text}" for name, text in texts if text)


def _lookup(fields: Mapping[str, Any], name: str) -> Any:
    if fold(name) in fields:
        return fields[fold(name)]
    outer, _, inner = name.partition(".")
    nested = fields.get(fold(outer))
    return _lookup(fold_keys(nested), inner) if inner and isinstance(nested, dict) else None
