"""What a command has to say, as one list of sections, and that list as plain text.

A comparison, a study, an audit and a lint each build a `Document`. The terminal shows it with
`show`. `jc_envs.experiments.report` makes the page, Markdown, CSV and LaTeX from the same value.
"""

import sys
import textwrap
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, TextIO

from ._util.terminal import echo, format_table, visible

Rank = Literal["best", "tied", "untested"]

_RANK_MEANINGS: dict[Rank, str] = {
    "best": "the best",
    "tied": "those that a paired test with Holm's correction cannot tell from it at 5%",
    "untested": "those whose difference from it was not tested",
}
_RANK_SIGNS: dict[Rank, str] = {"best": "*", "tied": "=", "untested": "?"}


@dataclass(frozen=True)
class Cell:
    """A figure in a table.

    Attributes:
        detail: Smaller text beside it, such as its interval.
        strong: Whether it stands out.
        rank: Its standing in its column. Each format marks that in its own way.
        shade: The depth of its background on the page, from 0 to 1.
        bar: A mean and its interval, each from 0 to 1, which the page draws beside it.
    """

    text: str
    detail: str = ""
    strong: bool = False
    rank: Rank | None = None
    shade: float | None = None
    bar: tuple[float, float, float] | None = None

    def __str__(self) -> str:
        sign = _RANK_SIGNS[self.rank] if self.rank else ""
        return " ".join(filter(None, [sign, self.text, self.detail]))


@dataclass(frozen=True)
class Table:
    """A table. One with no rows is left out, and a row of one cell is a heading within it.

    Attributes:
        text_columns: How many of the first columns hold words, which are aligned to the left.
        folded: Whether it opens from its caption on the page, and stays out of the terminal.
        groups: For each column, a name that stands above its own, such as its benchmark.
    """

    header: Sequence[str]
    rows: Sequence[Sequence[str | Cell]]
    caption: str = ""
    text_columns: int = 1
    folded: bool = False
    groups: Sequence[str] = ()

    def full_header(self) -> list[str]:
        """Each column's name after that of its group."""
        groups = self.groups or [""] * len(self.header)
        return [": ".join(filter(None, pair)) for pair in zip(groups, self.header, strict=True)]

    def group_starts(self) -> list[str]:
        """Each group's name over its first column, and nothing over its others."""
        return [
            "" if group in self.groups[:place] else group for place, group in enumerate(self.groups)
        ]

    def is_heading(self, row: Sequence[str | Cell]) -> bool:
        return len(row) == 1 < len(self.header)

    def key(self, looks: Mapping[Rank, str] = _RANK_SIGNS) -> str:
        """What the marks of rank in this table mean, given how a format draws each."""
        used = {cell.rank for row in self.rows for cell in row if isinstance(cell, Cell)}
        sentences = [
            f"{looks[rank]} marks {meaning}."
            for rank, meaning in _RANK_MEANINGS.items()
            if rank in used
        ]
        return " ".join(sentences)


@dataclass(frozen=True)
class Card:
    """One finding, such as a record of a memory, with named texts under it.

    Attributes:
        label: A few words before the title, such as the record's id.
        fields: Pairs of a name and a text.
    """

    title: str
    label: str = ""
    fields: Sequence[tuple[str, str]] = ()


@dataclass(frozen=True)
class Plot:
    """A plot, which only the page shows. `jc_envs.experiments.report` has the kinds.

    Attributes:
        draw: Returns the SVG. It is called only when a page is written.
        key: What the marks mean. It stands beside the plot, and is saved with it.
    """

    title: str
    draw: Callable[[], str]
    key: str = ""


@dataclass(frozen=True)
class Html:
    """A part that only the page shows. `make` returns HTML in which all text is escaped."""

    make: Callable[[], str]


Block = str | Table | Card | Plot | Html


@dataclass(frozen=True)
class Section:
    """A heading over paragraphs, tables, cards and plots. One with nothing in it is left out.

    Attributes:
        page_only: Whether it is too detailed for the terminal.
        subject: What a saved plot says that it is of. By default the document's title.
        group: The benchmark that it belongs to, on a page with several.
    """

    title: str
    blocks: Sequence[Block]
    page_only: bool = False
    subject: str = ""
    group: str = ""

    @property
    def filled(self) -> list[Block]:
        """The blocks, without the tables that have no rows."""
        return [block for block in self.blocks if not isinstance(block, Table) or block.rows]


@dataclass(frozen=True)
class Document:
    """All that one command reports. Every string in it is shown as text, never as markup.

    Attributes:
        introduction: What was asked, in a line. It opens the page, before the verdicts.
        verdicts: The answer. The terminal and the page open with it.
        warnings: What puts the answer in doubt.
        conditions: The settings under which the figures hold.
        notes: All else that a reader should know.
        names: The policies. Each has one colour on the page, and is set as code where a verdict,
            a warning or a note has it between backticks.
    """

    title: str
    sections: Sequence[Section]
    verdicts: Sequence[str] = ()
    warnings: Sequence[str] = ()
    conditions: str = ""
    notes: Sequence[str] = ()
    introduction: str = ""
    names: Sequence[str] = ()


def show(document: Document) -> None:
    """Print the document."""
    echo(as_text(document, sys.stdout), end="")


def as_text(document: Document, stream: TextIO | None = None) -> str:
    """The document without its plots, folded tables and page-only sections.

    Args:
        stream: Where it will be printed, if that may not take all letters.
    """
    warnings = [f"WARNING: {warning}" for warning in document.warnings]
    paragraphs = [visible(text) for text in (*document.verdicts, *warnings, document.conditions)]
    for section in document.sections:
        texts = [] if section.page_only else list(_block_texts(section, stream))
        if texts and section.title:
            paragraphs.append(f"== {visible(section.title)} ==")
        paragraphs += texts
    paragraphs.append("\n".join(map(visible, document.notes)))
    return "\n\n".join(filter(None, paragraphs)) + "\n"


def _block_texts(section: Section, stream: TextIO | None) -> Iterator[str]:
    for block in section.filled:
        if isinstance(block, str):
            yield visible(block)
        elif isinstance(block, Card):
            title = ": ".join(filter(None, [block.label, block.title]))
            fields = (f"  {name}: {text}" for name, text in block.fields)
            yield "\n".join(map(visible, (title, *fields)))
        elif isinstance(block, Table) and not block.folded:
            yield "\n".join(
                filter(None, [visible(block.caption), _table_text(block, stream), block.key()])
            )


def _table_text(table: Table, stream: TextIO | None) -> str:
    # Details are padded to one width, so that the figures before them line up.
    room: dict[int, int] = {}
    for row in table.rows:
        for column, cell in enumerate(row):
            if isinstance(cell, Cell) and cell.detail:
                room[column] = max(room.get(column, 0), len(cell.detail))

    def padded(column: int, cell: str | Cell) -> str:
        detail = cell.detail if isinstance(cell, Cell) else ""
        if column not in room:
            return str(cell)
        return str(cell) + " " * (room[column] - len(detail) if detail else room[column] + 1)

    rows = [
        [f"{row[0]}:"] if table.is_heading(row) else [padded(*pair) for pair in enumerate(row)]
        for row in table.rows
    ]
    header = []
    for column, name in enumerate(table.header):
        # A long name is stacked, so that it does not widen its column.
        width = max((len(row[column]) for row in rows if column < len(row)), default=0)
        lines = textwrap.wrap(
            visible(name), max(width, 8), break_long_words=False, break_on_hyphens=False
        )
        if table.groups:
            lines = [visible(table.group_starts()[column]), visible(name)]
        header.append("\n".join(lines))
    return format_table(header, rows, left=table.text_columns, stream=stream)
