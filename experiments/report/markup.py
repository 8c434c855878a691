"""Documents and tables as Markdown, LaTeX and CSV. Text stays text in each."""

import csv
import io
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from jc_envs._util.terminal import aligned, visible
from jc_envs.sections import Cell, Document, Rank, Table

from ..results.spreadsheet import cell as spreadsheet_cell

# A float cannot break across pages, and loses what does not fit on one.
_FLOAT_LINES, _NOTE_WIDTH = 40, 90
_NUMBER = re.compile(r"[+-]?\d[\d,]*(\.\d+)?")
_MARKDOWN_RANKS: Mapping[Rank, str] = {"best": "**%s**", "tied": "*%s*", "untested": "%s?"}
_LATEX_RANKS: Mapping[Rank, str] = {
    "best": r"\textbf{%s}",
    "tied": r"\underline{%s}",
    "untested": r"%s$^?$",
}
_LATEX = str.maketrans(
    {letter: "\\" + letter for letter in "&%$#_{}"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "–": "--",
        "′": "'",
        "≤": r"$\le$",
        "≥": r"$\ge$",
        "Δ": r"$\Delta$",
        "×": r"$\times$",
        "\0": "{}",
    }
    | {
        letter: f"$\\{unicodedata.name(letter).split()[-1].lower().replace('lamda', 'lambda')}$"
        for letter in "αβγδεζηθικλμνξπρστυφχψω"
    }
)
# An underscore inside a word, and brackets with no link after them, mean nothing in Markdown.
_MARKDOWN = re.compile(r"[\\`*|$~]|(?<![^\W_])_|_(?![^\W_])|\](?=[(\[:])|^[#+-]|(?<=^\d)[.)](?!\S)")


def split_names(text: str, names: Sequence[str]) -> list[str]:
    """The text in pieces. Every second one is a name that stood between backticks."""
    if not names or "`" not in text:
        return [text]
    longest_first = sorted(names, key=len, reverse=True)
    return re.split(f"`({'|'.join(map(re.escape, longest_first))})`", text)


def as_markdown(document: Document) -> str:
    """The tables that the terminal shows, and under them the warnings and notes."""
    tables = _main_tables(document)
    lines = [line for table in tables for line in (*_markdown_table(table), "")]
    looks: Mapping[Rank, str] = {"best": "Bold", "tied": "Italics", "untested": "A question mark"}
    for note in _notes(document, [table.key(looks) for table in tables]):
        lines.append("- " + _with_names(note, document.names, _markdown, _markdown_code))
    return _joined(lines)


def as_latex(document: Document) -> str:
    """The tables that the terminal shows, with the warnings and notes, as one float."""
    tables = _main_tables(document)
    looks: Mapping[Rank, str] = {
        "best": "Bold",
        "tied": "Underlining",
        "untested": "A question mark",
    }
    notes = _notes(document, [table.key(looks) for table in tables])
    small = [r"{\par\smallskip\raggedright\footnotesize"]
    for note in notes:
        text = _with_names(note, document.names, _latex, lambda name: rf"\texttt{{{_latex(name)}}}")
        small.append(rf"{text}\par")
    small.append("}")
    lines = [
        r"% Needs \usepackage{booktabs}. With graphicx, a wide table shrinks to fit.",
        "% Letters outside the Latin script need XeLaTeX or LuaLaTeX.",
        r"\begin{table}",
        r"\centering",
        rf"\caption{{{_latex(document.title)}.}}",
        r"\providecommand{\resizebox}[3]{#3}",
    ]
    for table in tables:
        lines.append(r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%")
        lines += [*_latex_table(table), "}"]
    height = sum(len(table.rows) for table in tables)
    height += sum(1 + len(note) // _NOTE_WIDTH for note in notes)
    if height <= _FLOAT_LINES:
        return _joined([*lines, *small, r"\end{table}"])
    return _joined([*lines, r"\end{table}", *small])


def table_as_latex(table: Table) -> str:
    return _joined([r"% Needs \usepackage{booktabs}.", *_latex_table(table)])


def table_as_csv(table: Table) -> str:
    """The table as it is shown. A figure's detail, such as its interval, has its own column."""
    cells = [[c if isinstance(c, Cell) else Cell(c) for c in row] for row in table.rows]
    detailed = {place for row in cells for place, c in enumerate(row) if c.detail or c.rank}
    header = [Cell(name, f"{name}, detail") for name in table.full_header()]

    def fields(row: Sequence[Cell]) -> Iterator[str]:
        for place, cell in enumerate(row):
            if place >= table.text_columns and _NUMBER.fullmatch(cell.text):
                yield cell.text.replace(",", "").removeprefix("+")
            else:
                yield spreadsheet_cell(cell.text)
            if place in detailed:
                yield spreadsheet_cell(f"{cell.detail} {cell.rank or ''}".strip())

    file = io.StringIO()
    csv.writer(file).writerows(map(fields, [header, *cells]))
    return file.getvalue()


def _main_tables(document: Document) -> list[Table]:
    return [
        block
        for section in document.sections
        for block in section.filled
        if isinstance(block, Table) and not (section.page_only or block.folded)
    ]


def _notes(document: Document, keys: Sequence[str]) -> list[str]:
    notes = [*keys, *document.warnings, document.conditions, *document.notes]
    return list(dict.fromkeys(filter(None, notes)))


def _with_names(
    text: str, names: Sequence[str], escape: Callable[[str], str], as_code: Callable[[str], str]
) -> str:
    pieces = enumerate(split_names(text, names))
    return "".join(as_code(piece) if place % 2 else escape(piece) for place, piece in pieces)


def _drawn(cell: str | Cell, ranks: Mapping[Rank, str], escape: Callable[[str], str]) -> str:
    if isinstance(cell, str):
        return escape(cell)
    text = ranks[cell.rank] % escape(cell.text) if cell.rank else escape(cell.text)
    return f"{text} {escape(cell.detail).removeprefix('{}')}".strip()


def _markdown_table(table: Table) -> list[str]:
    grid = [[_markdown(name) for name in table.full_header()]]
    for row in table.rows:
        cells = [_drawn(cell, _MARKDOWN_RANKS, _markdown) for cell in row]
        grid.append([f"**{cells[0]}**"] if table.is_heading(row) else cells)
    header, *rows = aligned(grid, table.text_columns)
    rule = [
        "-" * max(len(name) - 1, 1) + ("-" if place < table.text_columns else ":")
        for place, name in enumerate(header)
    ]
    return [f"| {' | '.join(row)} |" for row in (header, rule, *rows)]


def _markdown(text: str) -> str:
    text = visible(text).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return _MARKDOWN.sub(r"\\\g<0>", text)


def _markdown_code(name: str) -> str:
    return _markdown(name) if "`" in name else f"`{visible(name)}`"


def _latex_table(table: Table) -> list[str]:
    width = len(table.header)
    header = [table.group_starts(), table.header] if table.groups else [table.header]
    body = [row for row in table.rows if not table.is_heading(row)]
    grid = [[_drawn(cell, _LATEX_RANKS, _latex) for cell in row] for row in (*header, *body)]
    rows = iter(" & ".join(row) + r" \\" for row in aligned(grid, table.text_columns))
    columns = "l" * table.text_columns + "r" * (width - table.text_columns)
    lines = [rf"\begin{{tabular}}{{{columns}}}", r"\toprule", *(next(rows) for _ in header)]
    for place, row in enumerate(table.rows):
        if table.is_heading(row):
            name = _latex(str(row[0]))
            lines.append(rf"\midrule \multicolumn{{{width}}}{{l}}{{\emph{{{name}}}}} \\")
        elif place == 0:
            lines += [r"\midrule", next(rows)]
        else:
            lines.append(next(rows))
    return [*lines, r"\bottomrule", r"\end{tabular}"]


def _latex(text: str) -> str:
    # The end of the row before would take a bracket or a star for its own.
    start = "{}" if text.lstrip().startswith(("[", "*")) else ""
    return start + visible(text).replace("--", "-\0-").translate(_LATEX)


def _joined(lines: Iterable[str]) -> str:
    return "".join(f"{line.rstrip()}\n" for line in lines)
