"""Printing that is safe for any text in any terminal, and the one builder of text tables."""

import codecs
import itertools
import re
import sys
import textwrap
from collections.abc import Iterable, Sequence
from typing import TextIO

SPELL_OUT = "jc_envs.spell_out"
"""A codec error handler that writes our own symbols in ASCII, and escapes all others."""

_SPELLED = {"─": "-", "–": "-", "—": "-", "−": "-", "…": "...", "×": "x", "·": "*", "′": "'"}
_SPELLED |= {"±": "+/-", "≤": "<=", "≥": ">=", "→": "->", "Δ": "delta", "κ": "kappa", "γ": "gamma"}
# What a terminal obeys, what reorders a line, and what no encoding holds.
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def _spell_out(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    letters = error.object[error.start : error.end]
    return "".join(_SPELLED.get(letter) or ascii(letter)[1:-1] for letter in letters), error.end


codecs.register_error(SPELL_OUT, _spell_out)


def visible(text: str, keep: str = "") -> str:
    r"""The text on one line: control codes, but those in `keep`, are written out as ``\x1b``."""
    return _CONTROL.sub(lambda code: code[0] if code[0] in keep else ascii(code[0])[1:-1], text)


def printable(text: str, stream: TextIO | None = None) -> str:
    """The text as `stream` can show it. Line breaks and tabs stay."""
    encoding = getattr(stream, "encoding", None) or "utf-8"
    return visible(text, keep="\n\t").encode(encoding, SPELL_OUT).decode(encoding)


def echo(text: object = "", *, err: bool = False, end: str = "\n") -> None:
    """`print` for anything that may hold a user's or a model's text, or a letter outside ASCII."""
    stream = sys.stderr if err else sys.stdout
    print(printable(str(text), stream), end=end, file=stream, flush=True)


def _width(text: str) -> int:
    from rich.cells import cell_len

    return cell_len(text)


def aligned(rows: Iterable[Sequence[str]], left: int = 1) -> list[list[str]]:
    """Cells padded to their column's width: the first `left` columns to the left, others right."""
    columns = []
    for index, column in enumerate(itertools.zip_longest(*rows, fillvalue="")):
        width = max(map(_width, column))
        gaps = [(text, " " * (width - _width(text))) for text in column]
        columns.append([text + gap if index < left else gap + text for text, gap in gaps])
    return [list(row) for row in zip(*columns, strict=True)]


def format_table(
    header: Sequence[str],
    rows: Iterable[Sequence[str]],
    *,
    left: int = 1,
    stream: TextIO | None = None,
) -> str:
    """A table as wide as its cells need, since a narrow terminal must not cut a figure.

    Args:
        header: The columns' names, in which a line break stacks words. Empty for a plain list.
        rows: The cells. A row may end early.
        left: How many columns hold text, which is aligned to the left.
        stream: Where it will be printed, if that may not take all letters.
    """
    stacks = [name.split("\n")[::-1] for name in header]
    head = [*itertools.zip_longest(*stacks, fillvalue="")][::-1]
    cells = ([printable(visible(text), stream) for text in row] for row in (*head, *rows))
    grid = aligned(cells, left)
    if head:
        grid.insert(len(head), [printable("─", stream) * _width("  ".join(grid[0]))])
    return "\n".join("  ".join(row).rstrip() for row in grid)


def print_table(
    title: str, header: Sequence[str], rows: Iterable[Sequence[str]], *, left: int = 1
) -> None:
    """Print a title, the table as `format_table` makes it, and an empty line."""
    table = format_table(header, rows, left=left, stream=sys.stdout)
    if title:
        echo(f"{visible(title)}\n")
    echo(textwrap.indent(table, " ") + "\n")
