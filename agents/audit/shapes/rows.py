"""What every shape's reader gives, and the text of the file that it is given."""

import io
import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from jc_envs.errors import UsageError

MAX_BYTES = 20_000_000
MAX_RECORDS = 20_000
BOM = "\ufeff"

Item = TypeVar("Item")


@dataclass(frozen=True, slots=True)
class Row:
    """One record, before its fields are read.

    Attributes:
        place: Where it stands in its file, in words.
        value: Its text, or its fields.
        original: What the file holds for it.
        spots: What the writer leaves out to remove it: line numbers, or paths into JSON.
        label: Who said it, or the key that its list stands under.
    """

    place: str
    value: Any
    original: Any
    spots: tuple[Any, ...]
    label: str = ""


@dataclass(frozen=True, slots=True)
class Shape:
    """A file as one reader saw it.

    Attributes:
        without: Writes its text again, less the given rows.
        left_out: The keys of lists of objects that were not taken for records.
    """

    name: str
    rows: list[Row]
    without: Callable[[Collection[Row]], str]
    left_out: tuple[str, ...] = ()


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Put the file's name in front of what is wrong with it."""
    try:
        yield
    except UsageError as error:
        raise UsageError(f"Cannot read {path}: {error}") from None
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


def limited(items: Iterable[Item]) -> list[Item]:
    """The items, unless there are too many, which is seen without reading the rest."""
    found = []
    for item in items:
        found.append(item)
        if len(found) > MAX_RECORDS:
            raise UsageError(
                f"it holds more than {MAX_RECORDS:,} records, which is the limit. "
                "Export one user's records, or what your retriever finds."
            )
    return found


def lines_of(text: str) -> list[str]:
    """The lines, each ending in a line feed whatever the file uses."""
    return io.StringIO(text, newline=None).readlines()


def without_lines(text: str, numbers: Iterable[int]) -> str:
    gone = set(numbers)
    lines = enumerate(io.StringIO(text, newline=""))
    return "".join(line for number, line in lines if number not in gone)


def line_shape(name: str, text: str, rows: Iterable[Row]) -> Shape:
    """A shape whose rows' spots are line numbers."""
    return Shape(
        name, limited(rows), lambda gone: without_lines(text, (n for r in gone for n in r.spots))
    )


def read_lines(text: str) -> Shape:
    rows = (
        Row(f"line {number + 1}", line, line.rstrip("\n"), (number,))
        for number, line in enumerate(io.StringIO(text, newline=None))
        if line.strip()
    )
    return line_shape("one record a line", text, rows)


def fold(name: str) -> str:
    return "_".join(name.casefold().split())


def fold_keys(record: Mapping[str, Any]) -> dict[str, Any]:
    return {fold(name): value for name, value in record.items()}


def tidy(text: str) -> str:
    """Compose accents, and replace the half of an emoji that JSON can hold and no model takes."""
    return unicodedata.normalize("NFC", text.encode("utf-8", "replace").decode()).strip()
