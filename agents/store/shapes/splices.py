"""Changing parts of a file's text, so that every other character stays as it is."""

import io
import itertools
import os
from collections.abc import Callable, Iterable
from typing import NamedTuple


class Splice(NamedTuple):
    """Put `text` in the place of the characters from `start` up to `end`."""

    start: int
    end: int
    text: str = ""


class Piece(NamedTuple):
    """A string inside a record, such as a JSON value or a cell.

    Attributes:
        name: Its key or column, if it has one.
        write: Gives the splice that makes it another string, quoted as the file needs.
        is_context: Whether it stands outside the record, as a heading or a copy does.
    """

    name: str
    text: str
    write: Callable[[str], Splice]
    is_context: bool = False


def spliced(text: str, splices: Iterable[Splice]) -> str:
    """The text with these changes. One that lies inside an earlier one is passed over."""
    parts, done = [], 0
    for start, end, new in sorted(set(splices), key=lambda each: (each.start, -each.end)):
        if start >= done:
            parts += [text[done:start], new]
        done = max(done, end)
    return "".join(parts) + text[done:]


def difference(old: str, new: str) -> Splice:
    """The one smallest splice that turns `old` into `new`."""
    start = len(os.path.commonprefix([old, new]))  # noqa: RUF071
    tail = len(os.path.commonprefix([old[start:][::-1], new[start:][::-1]]))  # noqa: RUF071
    return Splice(start, len(old) - tail, new[start : len(new) - tail])


class Lines:
    """The lines of a text, numbered from 0, each with the line end that it has."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._starts = [0, *itertools.accumulate(map(len, io.StringIO(text, newline="")))]
        self.line_end = "\r\n" if "\r\n" in text else "\n"

    def start(self, number: int) -> int:
        return self._starts[number]

    def source(self, first: int, last: int) -> str:
        return self.text[self._starts[first] : self._starts[last + 1]]

    def removals(self, numbers: Iterable[int]) -> list[Splice]:
        return [Splice(self._starts[number], self._starts[number + 1]) for number in numbers]

    def piece(self, first: int, last: int, skip: int = 0, indent: str = "") -> Piece:
        """These lines less `skip` characters and the space around them."""
        source = self.source(first, last)[skip:]
        start = self._starts[first] + skip + len(source) - len(source.lstrip())
        text = source.strip()

        def write(new: str) -> Splice:
            head, *rest = new.replace("\r\n", "\n").split("\n")
            rest = [line if line.startswith(indent) or not line else indent + line for line in rest]
            return Splice(start, start + len(text), self.line_end.join([head, *rest]))

        return Piece("", text, write)
