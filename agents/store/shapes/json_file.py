"""JSON and JSON Lines: finding the records inside their wrappers."""

import itertools
import json
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from jc_envs.errors import UsageError

from .chat import chat_rows, is_chat, is_message
from .fields import fields_of, has_text, read_id
from .json_changes import JsonChanges
from .json_spans import JsonPath, JsonText, Value, json_values
from .pages import Page, refuse_partial_export
from .rows import MAX_RECORDS, Row, Shape, fold, limited
from .splices import Piece, Splice
from .stores import (
    block_rows,
    chroma_rows,
    graph_rows,
    is_block,
    is_chroma,
    is_graph,
    is_graph_item,
)

JSON_START = re.compile(r'\s*(\[\s*)?\{\s*"|\s*\[\s*"')
ENCODED_TWICE = re.compile(r'\s*"(\s|\\[nrt]|\[)*\{(\s|\\[nrt])*\\"')
_LIST_FIELDS = ("results", "items", "memories", "memory", "records", "data")
_MORE_LIST_FIELDS = ("messages", "input", "contents", "edges", "facts", "passages", "blocks")
_NAMES = (*_LIST_FIELDS, *_MORE_LIST_FIELDS)
_PAGING = re.compile(r"next.*|prev.*|total.*|.*(cursor|count|page|more|limit|offset).*|object")


def read_json(
    text: str, text_field: str | None, *, by_line: bool, limit: int = MAX_RECORDS
) -> Shape:
    values = limited(json_values(text))
    finder = _Finder(text_field)
    whole_file = len(values) == 1 and not by_line
    if whole_file and isinstance(inner := values[0].data, str) and JSON_START.match(inner):
        return _encoded_twice(text, values[0], text_field)
    found = (
        row
        for number, value in enumerate(values)
        for row in finder.rows(value.data, (number,), f"line {value.line}", whole_file)
    )
    rows = limited(found, limit)
    refuse_partial_export(finder.pages)
    if len({row.label for row in rows}) > 1:
        # The keys may well be users' names.
        rows = [replace(row, scope={"list": (row.label,)}) for row in rows]
    elif rows and rows[0].label:
        rows = [replace(row, label="") for row in rows]
    name = finder.name or ("JSON" if whole_file else "JSON Lines")
    lists = [list(each) for _, each in itertools.groupby(rows, lambda row: row.label)]
    if chats := [row for each in lists if not text_field and is_chat(each) for row in each]:
        name, rows = "a chat log, by message", list(chat_rows(rows, chats))
    elif not text_field and is_graph(rows):
        name, rows = "an MCP memory graph, by observation and relation", limited(graph_rows(rows))
    elif not text_field and any(is_block(row.value) for row in rows):
        name, rows = "Letta's memory blocks, by line", limited(block_rows(rows, values[0].data))
    changes = JsonChanges(text, values, rows, finder.pages)
    return Shape(name, rows, changes.remove, changes.pieces, (*finder.left_out,))


def _encoded_twice(text: str, value: Value, text_field: str | None) -> Shape:
    """Letta and LlamaIndex have written files that hold their JSON inside one JSON string."""
    inner = read_json(value.data, text_field, by_line=False)
    outer = JsonText(text, [value])

    def remove(gone: Collection[Row]) -> list[Splice]:
        return outer.inside_string((0,), inner.remove(gone))

    def in_file(piece: Piece) -> Piece:
        return piece._replace(write=lambda new: outer.inside_string((0,), [piece.write(new)])[0])

    return replace(inner, remove=remove, pieces=lambda row: [*map(in_file, inner.pieces(row))])


@dataclass
class _Finder:
    text_field: str | None
    name: str = ""
    left_out: dict[str, None] = field(default_factory=dict)
    pages: list[Page] = field(default_factory=list)

    def rows(self, data: Any, path: JsonPath, place: str, is_wrapper: bool) -> Iterator[Row]:
        """The records in `data`. An object that may be a record is one, unless `is_wrapper`."""
        if is_chroma(data):
            self.name = "a Chroma result"
            yield from chroma_rows(data, path)
        elif isinstance(data, list):
            for number, item in enumerate(data):
                yield from self.rows(item, (*path, number), f"item {number + 1}", False)
        elif not isinstance(data, dict) or (
            self._is_record(data) and not (is_wrapper and self._only_wraps(data))
        ):
            # Letta keeps a deleted passage, and its agent never sees it.
            if not (isinstance(data, dict) and data.get("is_deleted") is True):
                yield Row(place, data, data, (path,))
        elif keys := self._known_lists(data, is_wrapper):
            self.pages.append(Page(path, data, sum(len(data[key]) for key in keys)))
            for key in keys:
                rows = self.rows(data[key], (*path, key), place, True)
                yield from _with_scores(rows, data, path) if key == "edges" else rows
            if keys == ["messages"] and data.get("system") and not self.text_field:
                system = {"role": "system", "content": data["system"]}
                yield Row("its system prompt", system, system, ((*path, "system"),))
                keys.append("system")
            self._leave_out(data, keys)
        elif is_wrapper:
            yield from self._keyed_rows(data, path)
        elif _is_empty_page(data):
            self.pages.append(Page(path, data, 0))
        else:
            yield Row(place, data, data, (path,))

    def _keyed_rows(self, data: dict[str, Any], path: JsonPath) -> Iterator[Row]:
        """An object whose keys name lists of records, such as conversations, or else records."""
        tables = [key for key, value in data.items() if _is_table(value)]
        if keys := [key for key, value in data.items() if self._holds_records(value)]:
            self._leave_out(data, tables := keys)
            if all(isinstance(data[key], list) for key in keys):
                self.pages.append(Page(path, data, sum(len(data[key]) for key in keys)))
        elif len(data) == 1 and all(fold(k) in _NAMES and isinstance(data[k], dict) for k in data):
            tables = list(data)
        elif tables and any(value and key not in tables for key, value in data.items()):
            raise UsageError(
                f"its records may be the list under {tables[0]!r}, or its {len(data)} keys. "
                'Save the records alone as a list, or put them under "records".'
            )
        for key in tables:
            rows = self.rows(data[key], (*path, key), repr(key), True)
            yield from (replace(row, label=row.label or key) for row in rows)
        for key, value in () if tables else data.items():
            if isinstance(value, list) and all(isinstance(v, str) for v in value):
                for number, item in enumerate(value):
                    pair = {"id": f"{key}/{number + 1}", "key": key, "value": item}
                    yield Row(f"the key {key!r}", pair, {key: [item]}, ((*path, key, number),))
                continue
            named = isinstance(value, dict) and self._is_record(value)
            shown = json.dumps(value, ensure_ascii=False) if isinstance(value, dict) else value
            fields = {"id": key} | value if named else {"key": key, "value": shown}
            yield Row(f"the key {key!r}", fields, {key: value}, ((*path, key),))

    def _known_lists(self, data: dict[str, Any], is_wrapper: bool) -> list[str]:
        lists = {fold(key): key for key, value in data.items() if isinstance(value, list)}
        if "entities" in lists and "relations" in lists:
            return [lists["entities"], lists["relations"]]
        if "core_memory" in lists:  # The blocks, in Letta's first agent files.
            return [lists["core_memory"]]
        # Where every key holds records, as with "facts" and "preferences", no key is special.
        alike = all(v and isinstance(v, list) and self._is_record(v[0]) for v in data.values())
        more = () if alike and is_wrapper and "system" not in data else _MORE_LIST_FIELDS
        names = lists if len(data) == 1 else (*_LIST_FIELDS, *more)
        for key in (lists[name] for name in names if name in lists):
            # An order's "items" are a part of one record.
            ours = fold(key) in ("results", "memories", "memory", "records") or len(data) == 1
            if ours or self._holds_records(data[key]):
                return [key]
            if is_wrapper and (
                fold(key) in _LIST_FIELDS or (key == "messages" and "system" in data)
            ):
                return [key]
        return []

    def _is_record(self, data: Any) -> bool:
        return has_text(data, self.text_field) or is_message(data) or is_graph_item(data)

    def _only_wraps(self, data: dict[str, Any]) -> bool:
        """Whether what looks like its text is a request's setting, or the memory itself."""
        if is_message(data) or read_id(fields_of(data)):
            return False
        own = {key: value for key, value in data.items() if isinstance(value, str)}
        holds = len(data) == 1 or any(map(self._holds_records, data.values()))
        return holds and not self.text_field and not has_text(own, None)

    def _leave_out(self, data: dict[str, Any], read: list[str]) -> None:
        unread = (key for key, value in data.items() if key not in read and _is_table(value))
        self.left_out |= dict.fromkeys(unread)

    def _holds_records(self, data: Any) -> bool:
        if isinstance(data, list):
            return any(self._is_record(item) or self._holds_records(item) for item in data[:5])
        if not isinstance(data, dict) or self._is_record(data):
            return False
        keyed = bool(data) and all(map(self._is_record, data.values()))
        return keyed or is_chroma(data) or any(map(self._holds_records, data.values()))


def _with_scores(edges: Iterator[Row], results: dict[str, Any], path: JsonPath) -> Iterator[Row]:
    """Graphiti's search results keep the edges' scores in a parallel list."""
    scores = results.get(name := "edge_reranker_scores")
    in_step = isinstance(scores, list) and len(scores) == len(results["edges"])
    for edge in edges:
        [spot, *_] = edge.spots
        yield replace(edge, spots=(spot, (*path, name, spot[-1]))) if in_step else edge


def _is_empty_page(data: dict[str, Any]) -> bool:
    """A store's last page may be empty, and so may one that was cleaned."""
    lists = [key for key, value in data.items() if fold(key) in _NAMES and not value]
    return bool(lists) and all(key in lists or _PAGING.fullmatch(fold(key)) for key in data)


def _is_table(data: Any) -> bool:
    return isinstance(data, list) and bool(data) and isinstance(data[0], dict)
