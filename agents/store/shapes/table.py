"""CSV and its relatives, as spreadsheets save them."""

import csv
import itertools
import re
from collections import Counter
from collections.abc import Collection, Iterator
from functools import partial
from typing import NamedTuple

from jc_envs.errors import UsageError

from .rows import MAX_BYTES, Row, Shape, fold, limited, lines_of
from .splices import Lines, Piece, Splice

_DELIMITERS = ",;\t|"
_NO_DELIMITER = "\x1f"
_HEADER_WITHIN = 20
_MARKDOWN_RULE = re.compile(r"\s*\|?(\s*:?-+:?\s*\|)+(\s*:?-+:?)?\s*")
_DATA = re.compile(r"(?!(19|20)\d\d$)\W*\d[\W\d]*|.{60,}|.* .* .*[.!]")
"""A cell that is no column's name: a date, a sentence, or a number other than a year."""


class _Header(NamedTuple):
    line: int
    delimiter: str
    names: list[str]

    @property
    def width(self) -> int:
        return sum(map(bool, self.names))


def read_table(
    text: str, wanted: Collection[str], known: Collection[str], what: str, fix: str
) -> Shape:
    """Read the rows as dicts.

    Args:
        text: The file.
        wanted: The folded names that mark the header row. Titles may stand above it.
        known: All folded names that have a meaning.
        what: What the rows are, such as records.
        fix: What to do about a file with no header row.
    """
    lines = lines_of(text)
    if not text.strip():
        raise UsageError(f"it is empty, so it holds no {what}.")
    named, widest = _named_header(lines, wanted), _widest_header(lines)
    if named and widest and sum(fold(name) in known for name in named.names) < 2:
        # A cell or a title may happen to read "memory".
        is_cell = named.width > 1 and widest.line < named.line and widest.width >= named.width
        if is_cell or (named.width == 1 and widest.width > 2):
            named = None
    header = named or widest
    if header is None:
        first = next(line.strip() for line in lines if line.strip())
        raise UsageError(f"it has no header row; its first row is {first[:80]!r}. {fix}")
    folded = list(map(fold, header.names))
    if twice := [name for name in folded if name in known and folded.count(name) > 1]:
        raise UsageError(f"two columns are called {twice[0]!r}. Rename one.")
    usual_limit = csv.field_size_limit(MAX_BYTES)
    try:
        rows = limited(_rows(lines, header))
    finally:
        csv.field_size_limit(usual_limit)
    source = Lines(text)
    return Shape(
        "a table",
        rows,
        lambda gone: source.removals(number for row in gone for number in row.spots),
        partial(_cells, source, header.delimiter),
    )


def _cells(source: Lines, delimiter: str, row: Row) -> list[Piece]:
    cell = re.compile(rf' *("(?:[^"]+|"")*+"|[^{re.escape(delimiter)}\r\n]*)')

    def write(found: re.Match[str], new: str) -> Splice:
        special = f'{_DELIMITERS if delimiter == _NO_DELIMITER else delimiter}"\r\n'
        if found[1].startswith('"') or any(letter in new for letter in special):
            new = '"' + new.replace('"', '""') + '"'
        return Splice(*found.span(1), new)

    pieces = []
    place = source.start(row.spots[0])
    for name in row.value:
        if found := cell.match(source.text, place):
            is_quoted = found[1].startswith('"')
            text = found[1][1:-1].replace('""', '"') if is_quoted else found[1]
            pieces.append(Piece(name, text, partial(write, found)))
            place = found.end() + 1
    return pieces


def _rows(lines: list[str], header: _Header) -> Iterator[Row]:
    start, delimiter, given = header
    folded = list(map(fold, given))
    names = [
        f"{name or 'column'} {number}" if not name or folded.count(fold(name)) > 1 else name
        for number, name in enumerate(given, 1)
    ]
    reader = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True, strict=True)
    first = start
    try:
        for cells in reader:
            place, end = f"line {first + 1}", start + reader.line_num
            if any(cell.strip() for cell in cells[len(names) :]):
                raise UsageError(
                    f"{place} has more cells than the header. "
                    f"Put double quotes around a text that holds {delimiter!r}."
                )
            is_header = first == start or list(map(fold, cells[: len(names)])) == folded
            is_markup = cells == ["```"] or _MARKDOWN_RULE.fullmatch(lines[first])
            if any(map(str.strip, cells)) and not is_header and not is_markup:
                row = dict(zip(names, cells, strict=False))
                yield Row(place, row, row, tuple(range(first, end)))
            first = end
    except csv.Error as error:
        raise UsageError(
            f"line {first + 1} is not valid CSV ({error}). Check its double quotes."
        ) from None


def _split(lines: list[str], delimiter: str) -> Iterator[_Header]:
    """The first rows that hold anything, each as if it were the header."""
    filled = (number for number, line in enumerate(lines) if line.strip(f' \n"{_DELIMITERS}'))
    for number in itertools.islice(filled, _HEADER_WITHIN):
        cells = next(csv.reader([lines[number][:50_000]], delimiter=delimiter))
        # With one column nothing is a delimiter, so that commas stay in the text.
        used = delimiter if len(cells) > 1 else _NO_DELIMITER
        yield _Header(number, used, [cell.strip().strip('"') for cell in cells])


def _named_header(lines: list[str], wanted: Collection[str]) -> _Header | None:
    found = [
        row
        for delimiter in _DELIMITERS
        for row in _split(lines, delimiter)
        if any(fold(name) in wanted for name in row.names)
    ]
    # A title such as "Memory" looks like a header with one column, so a wider one wins.
    return min(found, key=lambda row: (row.width == 1, row.line), default=None)


def _widest_header(lines: list[str]) -> _Header | None:
    """The first full row under the delimiter that splits most rows alike, if it holds names."""

    def evenness(rows: list[_Header]) -> tuple[int, int]:
        counts = Counter(len(row.names) for row in rows if len(row.names) > 1)
        return max(((times, cells) for cells, times in counts.items()), default=(0, 0))

    rows = max((list(_split(lines, delimiter)) for delimiter in _DELIMITERS), key=evenness)
    _, cells = evenness(rows)
    rows = [row for row in rows if len(row.names) == cells or row.width >= cells > 0]
    if not rows:
        return None
    full = max(min(row.width, cells) for row in rows)
    # A data frame's index column has no name.
    header = next(row for row in rows if row.width + (not row.names[0]) >= full)
    return header if header.width > 1 and not any(map(_DATA.fullmatch, header.names)) else None
