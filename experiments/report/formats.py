"""The table of policies by benchmarks, in each format. All carry its conditions and notes."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from rich.cells import cell_len

from ..results.conditions import describe
from ..results.merging import Benchmark
from ..results.spreadsheet import cell
from ..results.wording import ABSENT, NAMES, number, span
from .page import Section, Table, page_text
from .results import result_sections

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
    }
)
# An underscore inside a word, and brackets with no link after them, mean nothing in Markdown.
_MARKDOWN = re.compile(r"[\\`*|$~]|(?<![^\W_])_|_(?![^\W_])|\](?=[(\[:])|^[#+-]|(?<=^\d)[.)](?!\S)")


@dataclass(frozen=True)
class Overview:
    """What every format shows."""

    benchmarks: Sequence[Benchmark]
    metrics: Sequence[str]
    notes: Sequence[str]

    def grid(self, *, stacked: bool = False) -> list[list[str]]:
        """A header, then a row for each policy. A `stacked` header takes two narrower rows."""
        labels = dict.fromkeys(k for own in self.benchmarks for k in own.summary["policies"])
        columns = [(own, name) for own in self.benchmarks for name in self.metrics]
        header = [["Policy", *(f"{own.name}: {NAMES[name].lower()}" for own, name in columns)]]
        if stacked:
            header = [
                ["", *(own.name * (name == self.metrics[0]) for own, name in columns)],
                ["Policy", *(NAMES[name] for _, name in columns)],
            ]
        return [
            *header,
            *(
                [label, *(_figure(own.summary["policies"].get(label), m) for own, m in columns)]
                for label in labels
            ),
        ]

    def remarks(self) -> list[str]:
        key = "Means per held-out task, with 95% intervals over seeds and tasks."
        if any(row["missing"] for b in self.benchmarks for row in b.summary["policies"].values()):
            key += " A figure marked (partial) lacks some of its episodes."
        remarks = [key, *self.notes]
        for own in self.benchmarks:
            remarks.append(
                own.name + describe(own.summary).removeprefix(own.summary["about"]["env"])
            )
            remarks += [f"{own.name}: {note}" for note in own.summary["notes"]]
        return remarks


def _figure(row: dict[str, Any] | None, name: str) -> str:
    if row is None:
        return ABSENT
    if not row["episodes"]:
        return "no episodes"
    parts = number(name, row[name]), span(name, row.get(f"{name}_ci"))
    return " ".join(filter(None, [*parts, row["missing"] and "(partial)"]))


def _one_line(text: str) -> str:
    """Without line breaks, and without the control codes that a terminal would obey."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]+", " ", text)


def _aligned(grid: list[list[str]], escape: Callable[[str], str]) -> list[list[str]]:
    rows = [[escape(_one_line(text)) for text in row] for row in grid]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    return [
        [text + " " * (width - cell_len(text)) for text, width in zip(row, widths, strict=True)]
        for row in rows
    ]


def _lines(lines: Iterable[str]) -> str:
    return "".join(f"{line.rstrip()}\n" for line in lines)


def _terminal(overview: Overview) -> str:
    rows = ["   ".join(row) for row in _aligned(overview.grid(stacked=True), str)]
    rows.insert(2, "─" * cell_len(rows[0]))
    return _lines([*rows, "", *map(_one_line, overview.remarks())])


def _markdown(overview: Overview) -> str:
    def escape(text: str) -> str:
        text = text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
        return _MARKDOWN.sub(r"\\\g<0>", text)

    header, *rows = _aligned(overview.grid(), escape)
    rule = ["-" * cell_len(name) for name in header]
    table = (f"| {' | '.join(row)} |" for row in (header, rule, *rows))
    return _lines([*table, "", *(f"- {escape(_one_line(text))}" for text in overview.remarks())])


def _latex(overview: Overview) -> str:
    def escape(text: str) -> str:
        # The end of the row before would take a bracket or a star for its own.
        return "{}" * text.lstrip().startswith(("[", "*")) + text.translate(_LATEX)

    cells = _aligned(overview.grid(stacked=True), escape)
    rows = [" & ".join(row) + r" \\" for row in cells]
    return _lines(
        [
            r"% Needs \usepackage{booktabs}.",
            r"\begin{table}",
            r"\centering",
            r"\caption{Memory policies by benchmark.}",
            rf"\begin{{tabular}}{{l{'r' * (len(cells[0]) - 1)}}}",
            *(r"\toprule", *rows[:2], r"\midrule", *rows[2:], r"\bottomrule"),
            r"\end{tabular}",
            r"\par\smallskip\raggedright\footnotesize",
            *(escape(_one_line(text)) + r"\par" for text in overview.remarks()),
            r"\end{table}",
        ]
    )


def _csv(overview: Overview) -> str:
    """A row for each benchmark and policy, with numbers as numbers."""
    rows: list[dict[str, Any]] = []
    for own in overview.benchmarks:
        for label, row in own.summary["policies"].items():
            rows.append(found := {"benchmark": own.name, "policy": label})
            for name in overview.metrics:
                found[name] = row[name]
                if f"{name}_ci" in row:
                    found[f"{name}_low"], found[f"{name}_high"] = row[f"{name}_ci"] or (None, None)
            found |= {name: row[name] for name in ("episodes", "errors", "missing")}
            found["seeds"] = len(row["by_seed"])
            found["conditions"] = describe(own.summary)
            found["notes"] = " ".join([*own.summary["notes"], *overview.notes])
    file = io.StringIO()
    csv.writer(file).writerows([rows[0], *(map(cell, row.values()) for row in rows)])
    return file.getvalue()


def _html(overview: Overview) -> str:
    """The table, and then each benchmark's merged results with their paired tests."""
    header, *rows = overview.grid()
    sections = [Section("All benchmarks", [Table(header, rows)])]
    for own in overview.benchmarks:
        prefix = f"{own.name}: " * (len(overview.benchmarks) > 1)
        sections += [Section(prefix + s.title, s.blocks) for s in result_sections(own.summary)]
    key, *notes = overview.remarks()
    return page_text("Memory policies by benchmark", sections, key, notes)


FORMATS = {
    "terminal": _terminal,
    "csv": _csv,
    "markdown": _markdown,
    "latex": _latex,
    "html": _html,
}
