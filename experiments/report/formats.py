"""The table of policies by benchmarks, in each format. All carry its conditions and notes."""

import csv
import io
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, TextIO, TypeVar

from jc_envs._util.terminal import aligned, format_table, visible

from ..results.comparisons import COMPARED, QUALITIES
from ..results.conditions import describe, ranks_nothing
from ..results.merging import Benchmark
from ..results.model import Summary, rounded
from ..results.spreadsheet import cell
from ..results.verdict import leaders
from ..results.wording import ABSENT, cost_unit, figure, heading, span
from .episodes import episode_section
from .page import Cell, Section, Table, page_text
from .results import Cells, result_sections
from .run_page import error_blocks

Drawn = TypeVar("Drawn")

_PARTIAL = "(partial)"
_FLOAT_LINES, _NOTE_WIDTH = 40, 90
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
        "\0": "{}",
    }
    | {
        letter: f"$\\{unicodedata.name(letter).split()[-1].lower().replace('lamda', 'lambda')}$"
        for letter in "αβγδεζηθικλμνξπρστυφχψω"
    }
)
# An underscore inside a word, and brackets with no link after them, mean nothing in Markdown.
_MARKDOWN = re.compile(r"[\\`*|$~]|(?<![^\W_])_|_(?![^\W_])|\](?=[(\[:])|^[#+-]|(?<=^\d)[.)](?!\S)")


class _Figure(NamedTuple):
    """A cell of the table. `rank` is ``best``, ``tied`` or empty."""

    mean: str
    detail: str = ""
    rank: str = ""


@dataclass(frozen=True)
class Overview:
    """What every format shows. With no `metrics`, each benchmark has its headline.

    Attributes:
        stream: Where the terminal's table goes, if that may have to spell out some letters.
    """

    benchmarks: Sequence[Benchmark]
    metrics: Sequence[str]
    notes: Sequence[str]
    stream: TextIO | None = None

    @cached_property
    def columns(self) -> dict[tuple[str, str], str]:
        """For each benchmark's name and metric, the metric's heading."""
        found: dict[tuple[str, str], dict[str, None]] = defaultdict(dict)
        for own in self.benchmarks:
            for name in self.metrics or [own.summary.about.headline]:
                found[own.name, name][heading(own.summary, name)] = None
        return {column: " or ".join(headings) for column, headings in found.items()}

    def header(self) -> list[str]:
        return ["Policy", *(f"{name}: {text}" for (name, _), text in self.columns.items())]

    def stacked_header(self) -> list[list[str]]:
        names = [name for name, _ in self.columns]
        top = (name * (name not in names[:place]) for place, name in enumerate(names))
        return [["", *top], ["Policy", *self.columns.values()]]

    def rows(self, draw: Callable[[_Figure], Drawn]) -> list[tuple[str, list[Drawn]]]:
        """Each policy's cells. Where several models played, each opens a block with no cells."""
        blocks: dict[str, dict[str, Summary]] = defaultdict(dict)
        for own in self.benchmarks:
            blocks[own.player][own.name] = own.summary
        rows: list[tuple[str, list[Drawn]]] = []
        for player, runs in blocks.items():
            rows += [(player, [])] * (len(blocks) > 1)
            columns = [_figures(runs[n], m) if n in runs else {} for n, m in self.columns]
            for label in dict.fromkeys(k for own in runs.values() for k in own.policies):
                rows.append((label, [draw(own.get(label, _Figure(ABSENT))) for own in columns]))
        return rows

    def key(self, best: str, tied: str) -> str:
        """How to read the table, in which the format marks with `best` and `tied`."""
        figures = [figure for _, row in self.rows(lambda own: own) for figure in row]
        key = "Means per held-out task, with 95% intervals over seeds and tasks."
        if any(figure.rank for figure in figures):
            key += (
                f" {best} marks the best, and {tied} those that a paired test with Holm's "
                "correction cannot tell from it at 5%."
            )
        if any(_PARTIAL in figure.detail for figure in figures):
            key += f" A figure marked {_PARTIAL} lacks some of its episodes."
        return key

    def verdicts(self) -> list[str]:
        several = len(self.benchmarks) > 1
        return [f"{b.title}: " * several + b.summary.verdict.text for b in self.benchmarks]

    def warnings(self) -> list[str]:
        return self._shared(lambda summary: summary.warnings)

    def remarks(self) -> list[str]:
        conditions = (
            own.title + describe(own.summary).removeprefix(own.summary.about.env)
            for own in self.benchmarks
        )
        return [*self.notes, *conditions, *self._shared(lambda summary: summary.remarks)]

    def _shared(self, notes: Callable[[Summary], list[str]]) -> list[str]:
        """Each note once. One that holds for only some benchmarks names them."""
        titles = defaultdict(list)
        for own in self.benchmarks:
            for note in notes(own.summary):
                titles[note].append(own.title)
        return [
            f"{'; '.join(own)}: " * (len(own) < len(self.benchmarks)) + note
            for note, own in titles.items()
        ]


def _ranks(summary: Summary, name: str) -> dict[str, str]:
    """All that reach the highest figure are best."""
    if name not in QUALITIES or len(summary.policies) < 2 or ranks_nothing(summary.about):
        return {}
    values = {label: summary.policies[label].figure(name) for label in leaders(summary, name)}
    top = next(iter(values.values()), None)
    return {label: "best" if value == top else "tied" for label, value in values.items()}


def _figures(summary: Summary, name: str) -> dict[str, _Figure]:
    ranks = _ranks(summary, name)
    return {
        label: _Figure(
            figure(own, name),
            f"{span(name, own.interval(name))} {_PARTIAL * bool(own.missing)}".strip(),
            ranks.get(label, ""),
        )
        if own.episodes
        else _Figure("no episodes")
        for label, own in summary.policies.items()
    }


def _marked(marks: dict[str, str], escape: Callable[[str], str]) -> Callable[[_Figure], str]:
    """Draws a figure, with its mean in the pattern that `marks` has for its rank."""
    return lambda own: f"{marks.get(own.rank, '%s') % escape(own.mean)} {own.detail}".strip()


def _lines(lines: Iterable[str]) -> str:
    return "".join(f"{line.rstrip()}\n" for line in lines)


def _terminal(overview: Overview) -> str:
    header = ["\n".join(map(visible, own)) for own in zip(*overview.stacked_header(), strict=True)]
    found = overview.rows(_marked({"best": "* %s", "tied": "= %s"}, str))
    rows = ([label, *cells] if cells else [f"{label}:"] for label, cells in found)
    opening = [*overview.verdicts(), *(f"WARNING: {note}" for note in overview.warnings())]
    closing = [overview.key("*", "="), *overview.remarks()]
    table = format_table(header, rows, stream=overview.stream)
    return _lines(
        [
            *(line for own in opening for line in (visible(own), "")),
            table,
            "",
            *map(visible, closing),
        ]
    )


def _markdown(overview: Overview) -> str:
    def escape(text: str) -> str:
        text = visible(text).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
        return _MARKDOWN.sub(r"\\\g<0>", text)

    found = overview.rows(_marked({"best": "**%s**", "tied": "*%s*"}, escape))
    grid = [
        [escape(label), *cells] if cells else [f"**{escape(label)}**"] for label, cells in found
    ]
    header, *rows = aligned([[*map(escape, overview.header())], *grid])
    rule = ["-" * (len(name) - 1) + "-:"[place > 0] for place, name in enumerate(header)]
    table = (f"| {' | '.join(row)} |" for row in (header, rule, *rows))
    notes = overview.key("Bold", "italics"), *overview.warnings(), *overview.remarks()
    return _lines([*table, "", *(f"- {escape(text)}" for text in notes)])


def _latex(overview: Overview) -> str:
    def escape(text: str) -> str:
        # The end of the row before would take a bracket or a star for its own.
        start = "{}" * text.lstrip().startswith(("[", "*"))
        return start + visible(text).replace("--", "-\0-").translate(_LATEX)

    width = 1 + len(overview.columns)
    found = overview.rows(_marked({"best": r"\textbf{%s}", "tied": r"\underline{%s}"}, escape))
    header = [[*map(escape, row)] for row in overview.stacked_header()]
    grid = aligned([*header, *([escape(label), *cells] for label, cells in found if cells)])
    lines = iter(" & ".join(row) + r" \\" for row in grid)
    body = [r"\toprule", next(lines), next(lines), *[r"\midrule"] * bool(found[0][1])]
    for label, cells in found:
        block = rf"\midrule \multicolumn{{{width}}}{{l}}{{\emph{{{escape(label)}}}}} \\"
        body.append(next(lines) if cells else block)
    notes = overview.key("Bold", "underlining"), *overview.warnings(), *overview.remarks()
    small = [
        r"{\par\smallskip\raggedright\footnotesize",
        *(escape(n) + r"\par" for n in notes),
        "}",
    ]
    # A float cannot break across pages, and loses what does not fit on one.
    fits = len(found) + sum(1 + len(note) // _NOTE_WIDTH for note in notes) <= _FLOAT_LINES
    return _lines(
        [
            r"% Needs \usepackage{booktabs}. With graphicx, a wide table shrinks to fit.",
            "% Letters outside the Latin script need XeLaTeX or LuaLaTeX.",
            r"\begin{table}",
            r"\centering",
            r"\caption{Memory policies by benchmark.}",
            r"\providecommand{\resizebox}[3]{#3}",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{l{'r' * (width - 1)}}}",
            *(*body, r"\bottomrule", r"\end{tabular}", "}"),
            *([*small, r"\end{table}"] if fits else [r"\end{table}", *small]),
        ]
    )


def _csv(overview: Overview) -> str:
    """A row for each benchmark, model and policy, with numbers as numbers."""
    rows: list[dict[str, Any]] = []
    for own in overview.benchmarks:
        ranks = _ranks(own.summary, own.summary.about.headline)
        for label, policy in own.summary.policies.items():
            found: dict[str, Any] = {"benchmark": own.name, "policy": label}
            rows.append(found)
            for name in overview.metrics or COMPARED:
                found[name] = policy.figure(name)
                if name in COMPARED:
                    ends = policy.quality_range(name) or policy.interval(name) or (None, None)
                    found[f"{name}_low"], found[f"{name}_high"] = ends
            found |= {name: policy.figure(name) for name in ("episodes", "errors", "missing")}
            found |= {"seeds": len(policy.by_seed), "conditions": describe(own.summary)}
            found["notes"] = " ".join([*own.summary.notes, *overview.notes])
            found |= {"model": own.player, "rank": ranks.get(label, "")}
            found["memory_unit"] = cost_unit(own.summary)
    file = io.StringIO()
    csv.writer(file).writerows([rows[0], *(map(cell, row.values()) for row in rounded(rows))])
    return file.getvalue()


def _html(overview: Overview) -> str:
    """The table, each benchmark's merged results with their paired tests, and the episodes."""

    def draw(own: _Figure) -> Cell:
        return Cell("= " * (own.rank == "tied") + own.mean, own.detail, own.rank == "best")

    benchmarks = overview.benchmarks
    order = list(dict.fromkeys(label for own in benchmarks for label in own.summary.policies))
    rows: Cells = [[label, *cells] for label, cells in overview.rows(draw)]
    table = Table(overview.header(), rows)
    sections = [Section("All benchmarks", [table, overview.key("Bold", "=")])]
    for own in benchmarks:
        prefix = f"{own.title}: " * (len(benchmarks) > 1)
        found = *result_sections(own.summary, order), Section("Errors", error_blocks(own.summary))
        sections += [replace(section, title=prefix + section.title) for section in found]
    sections.append(episode_section({b.title: (b.summary, b.stores) for b in benchmarks}, order))
    opening = overview.remarks(), overview.verdicts(), overview.warnings()
    return page_text("Memory policies by benchmark", sections, "", *opening, order)


FORMATS = {
    "terminal": _terminal,
    "csv": _csv,
    "markdown": _markdown,
    "latex": _latex,
    "html": _html,
}
