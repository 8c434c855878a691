"""Removing records from a JSON file, together with whatever else in the file names them."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from .fields import fields_of, read_id
from .json_spans import JsonPath, JsonText, Value
from .pages import Page, counts_after
from .rows import Row
from .splices import Lines, Piece, Splice

_LINK_FIELD = re.compile(r"(?i).*(ids|links|related|references|refs|sources|parents|children)")


@dataclass
class JsonChanges:
    """The splices that remove or rewrite some of the `rows` of a JSON file."""

    text: str
    values: list[Value]
    rows: Sequence[Row]
    pages: Sequence[Page]

    def remove(self, gone: Collection[Row]) -> list[Splice]:
        whole = [row for row in gone if row.line is None]
        paths = {spot for row in whole for spot in row.spots}
        splices = self._json.removals(paths | set(self._references(whole)))
        lost = Counter(self._page_of(path) for path in {row.spots[0] for row in whole})
        for path, count in counts_after(self.pages, [lost[page.path] for page in self.pages]):
            splices.append(self._json.replacement(path, str(count)))
        lines_in = defaultdict(list)
        for row in gone:
            if row.line is not None:
                lines_in[row.spots[0]].append(row.line)
        for path, numbers in lines_in.items():
            removals = Lines(self._json.data(path)).removals(numbers)
            splices += self._json.inside_string(path, removals)
        return splices

    def pieces(self, row: Row) -> list[Piece]:
        copies = [piece for path in row.copies for piece in self._json.pieces(path)]
        copies = [piece._replace(is_context=True) for piece in copies]
        if row.line is None:
            return [piece for spot in row.spots for piece in self._json.pieces(spot)] + copies
        [path] = row.spots
        line = Lines(self._json.data(path)).piece(row.line, row.line)

        def write(new: str) -> Splice:
            return self._json.inside_string(path, [line.write(new)])[0]

        return [line._replace(write=write), *copies]

    @cached_property
    def _json(self) -> JsonText:
        return JsonText(self.text, self.values)

    @cached_property
    def _page_paths(self) -> set[JsonPath]:
        return {page.path for page in self.pages}

    def _page_of(self, path: JsonPath) -> JsonPath | None:
        holders = (path[:length] for length in range(len(path)))
        return next((holder for holder in holders if holder in self._page_paths), None)

    def _references(self, gone: Collection[Row]) -> Iterator[JsonPath]:
        """The places that name a removed record by its id, such as an ACE playbook's sections."""
        named = self._places_naming({id for row in gone if (id := _stated_id(row))})
        if named:
            # Another user's record may have the same id, and then the places stay.
            removed = set(gone)
            kept = {_stated_id(row) for row in self.rows if row not in removed}
            yield from (path for id, path in named if id not in kept)

    def _places_naming(self, ids: set[str]) -> list[tuple[str, JsonPath]]:
        records = {spot for row in self.rows for spot in row.spots}

        found: list[tuple[str, JsonPath]] = []

        def search(data: Any, path: JsonPath, in_record: bool) -> None:
            for key, value in data.items() if isinstance(data, dict) else enumerate(data):
                place = (*path, key)
                names: list[str] = []
                if isinstance(key, str):
                    # An index, such as of vectors or of similar pairs, has ids for keys.
                    if not in_record and len(path) > 1:
                        names = key.split(",")
                elif isinstance(value, str) and (
                    not in_record or _LINK_FIELD.fullmatch(str(path[-1]))
                ):
                    names = [value]
                if place not in records and not ids.isdisjoint(names):
                    found.extend((name, place) for name in names if name in ids)
                elif isinstance(value, (dict, list)):
                    search(value, place, in_record or place in records)

        for number in range(len(self.values)) if ids else ():
            if isinstance(data := self._json.data((number,)), (dict, list)):
                search(data, (number,), (number,) in records)
        return found


def _stated_id(row: Row) -> str:
    """The id under which the file itself knows the row: in a field, or as the row's key."""
    if not isinstance(row.original, dict):
        return ""
    id = read_id(fields_of(row.value))
    return id if row.original.keys() == {id} else read_id(fields_of(row.original))
