"""Where each part of a JSON value stands in its text, so that one part can change alone."""

import json
import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import partial
from typing import Any, NamedTuple

from jc_envs.errors import UsageError

from .splices import Piece, Splice, difference

JsonPath = tuple[Any, ...]
"""The number of a value in its file, and then the keys and indexes that lead into it."""

MAX_DEPTH = 100
_DECODER = json.JSONDecoder()
_NOT_SPACE = re.compile(r"\S")
_BETWEEN = re.compile(r"[\s,:]*")
_ESCAPE = re.compile(r"\\u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w|\\u\w{4}|\\.")


class Value(NamedTuple):
    """One of the JSON values in a file, with its line and its span in the text."""

    data: Any
    line: int
    start: int
    end: int


class _Member(NamedTuple):
    """An item of a list, or a key with its value."""

    key: Any
    start: int
    value_start: int
    end: int


def json_values(text: str) -> Iterator[Value]:
    """One reader serves JSON and JSON Lines, since each is often saved under the other's name."""
    end = start = 0
    line = 1
    while found := _NOT_SPACE.search(text, end):
        line += text.count("\n", start, found.start())
        start = found.start()
        try:
            data, end = _DECODER.raw_decode(text, start)
        except ValueError as error:
            raise UsageError(
                f"it is not valid JSON ({error}). Mend that place, or write it with json.dump."
            ) from None
        if end - start > 2 * MAX_DEPTH and _is_too_deep(data):
            raise UsageError(f"line {line} is nested too deeply. The limit is {MAX_DEPTH} levels.")
        yield Value(data, line, start, end)


def _is_too_deep(data: Any) -> bool:
    level = [data] if isinstance(data, (dict, list)) else []
    for _ in range(MAX_DEPTH):
        members = (each.values() if isinstance(each, dict) else each for each in level)
        level = [inner for each in members for inner in each if isinstance(inner, (dict, list))]
        if not level:
            return False
    return True


class JsonText:
    """A file of JSON values. It parses the text anew, since a user's function may change data."""

    def __init__(self, text: str, values: list[Value]) -> None:
        self._text = text
        self._is_ascii = text.isascii()
        roots = [_Member(number, v.start, v.start, v.end) for number, v in enumerate(values)]
        self._members: dict[JsonPath, list[_Member]] = {(): roots}
        self._by_key: dict[JsonPath, dict[Any, _Member]] = {}

    def data(self, path: JsonPath) -> Any:
        return _DECODER.raw_decode(self._text, self._member(path).value_start)[0]

    def replacement(self, path: JsonPath, source: str) -> Splice:
        member = self._member(path)
        return Splice(member.value_start, member.end, source)

    def removals(self, paths: Collection[JsonPath]) -> list[Splice]:
        """Take these members out, each with one of the commas beside it."""
        keys_in = defaultdict(set)
        for *holder, key in paths:
            keys_in[tuple(holder)].add(key)
        return [splice for path, keys in keys_in.items() for splice in self._removals(path, keys)]

    def pieces(self, path: JsonPath) -> Iterator[Piece]:
        """Every string, number and truth value at or below this path."""
        member = self._member(path)
        if self._text[member.value_start] in "[{":
            for inner in self._members_of(path):
                yield from self.pieces((*path, inner.key))
            return
        name = next((key for key in reversed(path) if isinstance(key, str)), "")
        data = self.data(path)
        if isinstance(data, str):
            yield Piece(name, data, partial(self._write_string, path, data))
        elif data is not None:
            yield Piece(name, json.dumps(data), partial(self._write_scalar, path))

    def inside_string(self, path: JsonPath, splices: list[Splice]) -> list[Splice]:
        """Turn changes of the string at `path` into changes of the file, where it has escapes."""
        member = self._member(path)
        escapes = _ESCAPE.finditer(self._text, member.value_start + 1, member.end - 1)
        escape = next(escapes, None)
        shift = member.value_start + 1
        in_file = {}
        for place in sorted({place for splice in splices for place in splice[:2]}):
            while escape and escape.start() < place + shift:
                shift += len(escape[0]) - 1
                escape = next(escapes, None)
            in_file[place] = place + shift
        return [
            Splice(in_file[s.start], in_file[s.end], self._quoted(s.text)[1:-1]) for s in splices
        ]

    def _write_string(self, path: JsonPath, old: str, new: str) -> Splice:
        return self.inside_string(path, [difference(old, new)])[0]

    def _write_scalar(self, path: JsonPath, new: str) -> Splice:
        is_scalar = re.fullmatch(r"true|false|-?(0|[1-9][0-9]*)(\.[0-9]+)?", new)
        return self.replacement(path, new if is_scalar else self._quoted(new))

    def _quoted(self, text: str) -> str:
        quoted = json.dumps(text, ensure_ascii=self._is_ascii)
        # Half of an emoji goes back as the escape that it came from.
        return quoted.encode(errors="backslashreplace").decode()

    def _removals(self, holder: JsonPath, keys: Collection[Any]) -> Iterator[Splice]:
        members = self._members_of(holder)
        kept = [number for number, member in enumerate(members) if member.key not in keys]
        if holder and not kept:
            outer = self._member(holder)
            yield Splice(outer.value_start + 1, outer.end - 1)
            return
        for number, member in enumerate(members):
            if member.key not in keys:
                continue
            if holder and number > kept[-1]:
                yield Splice(members[number - 1].end, member.end)
            elif number + 1 < len(members):
                yield Splice(member.start, members[number + 1].start)
            else:
                yield Splice(member.start, len(self._text))

    def _member(self, path: JsonPath) -> _Member:
        holder = path[:-1]
        if holder not in self._by_key:
            self._by_key[holder] = {member.key: member for member in self._members_of(holder)}
        return self._by_key[holder][path[-1]]

    def _members_of(self, path: JsonPath) -> list[_Member]:
        if path not in self._members:
            self._members[path] = list(self._scan(self._member(path).value_start))
        return self._members[path]

    def _scan(self, opening: int) -> Iterator[_Member]:
        is_object = self._text[opening] == "{"
        place, number = self._skip(opening + 1), 0
        while self._text[place] not in "]}":
            start, key = place, number
            if is_object:
                key, end = _DECODER.raw_decode(self._text, place)
                place = self._skip(end)
            _, end = _DECODER.raw_decode(self._text, place)
            yield _Member(key, start, place, end)
            place, number = self._skip(end), number + 1

    def _skip(self, place: int) -> int:
        between = _BETWEEN.match(self._text, place)
        return between.end() if between else place
