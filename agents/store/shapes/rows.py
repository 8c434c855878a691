"""What every shape's reader gives, and the text of the file that it is given."""

import functools
import io
import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from jc_envs.errors import UsageError

from ..record import Scope
from ..secrets import mask
from .splices import Lines, Piece, Splice

MAX_BYTES = 20_000_000
MAX_RECORDS = 20_000
BOM = "\ufeff"

Item = TypeVar("Item")


@dataclass(frozen=True, slots=True, eq=False)
class Row:
    """One record, before its fields are read.

    Attributes:
        place: Where it stands in its file, in words.
        value: Its text, or its fields.
        original: What the file holds for it.
        spots: What the writer leaves out to remove it: line numbers, or paths into JSON.
        label: Who said it, or the key that its list stands under.
        body: Its own words, where the reader has put a heading or a name in front of them.
        scope: Whose it is, where its own fields do not say so.
        parents: The places of the rows whose text is a part of its own.
        line: Its number among the lines of the JSON string at its spot, if it is only a line.
        copies: Paths into JSON at which the file may repeat its text.
    """

    place: str
    value: Any
    original: Any
    spots: tuple[Any, ...]
    label: str = ""
    body: str | None = None
    scope: Scope = field(default_factory=dict)
    parents: tuple[str, ...] = ()
    line: int | None = None
    copies: tuple[Any, ...] = ()


@dataclass(frozen=True, slots=True)
class Shape:
    """A file as one reader saw it.

    Attributes:
        remove: Gives the splices that take some rows out of its text.
        pieces: Gives the strings that a row is made of.
        left_out: The keys of lists of objects that were not taken for records.
    """

    name: str
    rows: list[Row]
    remove: Callable[[Collection[Row]], list[Splice]]
    pieces: Callable[[Row], list[Piece]]
    left_out: tuple[str, ...] = ()


@contextmanager
def reading(path: Path | str) -> Iterator[None]:
    """Put the file's name in front of what is wrong with it."""
    try:
        yield
    except UsageError as error:
        raise UsageError(f"Cannot read {path}: {mask(str(error))}") from None
    except RecursionError:
        raise UsageError(f"Cannot read {path}: it is nested too deeply.") from None


def read_text(path: Path) -> str:
    """The text with its own line ends and byte-order mark, which a cleaned copy keeps."""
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
        return data.decode()
    except UnicodeDecodeError:
        raise not_utf8 from None


def limited(items: Iterable[Item], limit: int = MAX_RECORDS) -> list[Item]:
    """The items, unless there are too many, which is seen without reading the rest."""
    found = []
    for item in items:
        found.append(item)
        if len(found) > limit:
            raise UsageError(
                f"it holds more than {limit:,} records, which is the limit. "
                "Export one user's records, or what your retriever finds."
            )
    return found


def lines_of(text: str) -> list[str]:
    """The lines, each ending in a line feed whatever the file uses."""
    return io.StringIO(text, newline=None).readlines()


def read_lines(text: str) -> Shape:
    rows = (
        Row(f"line {number + 1}", line, line.rstrip("\n"), (number,))
        for number, line in enumerate(io.StringIO(text, newline=None))
        if line.strip()
    )
    lines = Lines(text)
    return Shape(
        "one record a line",
        limited(rows),
        lambda gone: lines.removals(row.spots[0] for row in gone),
        lambda row: [lines.piece(row.spots[0], row.spots[0])],
    )


@functools.lru_cache(maxsize=1024)
def fold(name: str) -> str:
    return "_".join(name.casefold().split())


def fold_keys(record: Mapping[str, Any]) -> dict[str, Any]:
    return {fold(name): value for name, value in record.items()}


def tidy(text: str) -> str:
    """Compose accents, and replace the half of an emoji that JSON can hold and no model takes."""
    return unicodedata.normalize("NFC", text.encode("utf-8", "replace").decode()).strip()
