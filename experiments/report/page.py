"""One HTML file of sections, tables and plots. Every string is shown as text."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from jc_envs import __version__
from jc_envs._util.files import write_text

from ..results.tables import Cell as Cell
from ..results.tables import Table as Table

# Each stands out on white and on the dark theme's paper.
COLOURS = (
    *("#888888", "#2b87d1", "#ee7733", "#00a08a", "#dd4433"),
    *("#33bbee", "#b95cb0", "#a3a32e", "#7f6fe0", "#ee5599"),
)


@dataclass(frozen=True)
class Plot:
    """What `line_plot` and `interval_plot` return."""

    title: str
    svg: Markup


@dataclass(frozen=True)
class Section:
    """A heading over paragraphs, tables and plots. Plots in a row stand side by side.

    Attributes:
        subject: What a saved plot says that it is of, such as the benchmark. By default the page's
            title.
    """

    title: str
    blocks: Sequence[str | Table | Plot]
    subject: str = ""


def colour(label: str, order: Sequence[str]) -> str:
    """A label's colour, which is the same wherever `order` is."""
    return COLOURS[order.index(label) % len(COLOURS)]


def write_page(
    path: Path,
    title: str,
    sections: Sequence[Section],
    *,
    conditions: str = "",
    notes: Sequence[str] = (),
    verdict: str = "",
    warnings: Sequence[str] = (),
) -> Path:
    """Write a page that needs no network. It opens with `verdict`, `warnings` and `conditions`."""
    verdicts = [verdict] if verdict else []
    write_text(path, page_text(title, sections, conditions, notes, verdicts, warnings))
    return path


def page_text(
    title: str,
    sections: Sequence[Section],
    conditions: str = "",
    notes: Sequence[str] = (),
    verdicts: Sequence[str] = (),
    warnings: Sequence[str] = (),
    order: Sequence[str] = (),
) -> str:
    """The page. In its tables, the labels in `order` get the colours that they have in plots."""
    filled = (
        replace(own, blocks=[b for b in own.blocks if not isinstance(b, Table) or b.rows])
        for own in sections
    )
    page = render(
        "page.jinja",
        title=title,
        sections=[section for section in filled if section.blocks],
        conditions=conditions,
        notes=notes,
        verdicts=verdicts,
        warnings=warnings,
        colours={label: colour(label, order) for label in order},
        version=__version__,
    )
    return str(page)


def render(template: str, **values: Any) -> Markup:
    """A template's HTML, which can be a section's block."""
    return Markup(_templates().get_template(template).render(values))


@functools.cache
def _templates() -> jinja2.Environment:
    folder = Path(__file__).parent
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(folder),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.globals["asset"] = lambda name: Markup((folder / name).read_text(encoding="utf-8"))
    templates.globals["detailed_columns"] = _detailed_columns
    templates.tests["table"] = lambda block: isinstance(block, Table)
    templates.tests["plot"] = lambda block: isinstance(block, Plot)
    templates.tests["cell"] = lambda cell: isinstance(cell, Cell)
    return templates


def _detailed_columns(table: Table) -> set[int]:
    """Details get a column of their own, so that the figures line up."""
    return {
        column
        for row in table.rows
        for column, cell in enumerate(row)
        if isinstance(cell, Cell) and (cell.detail or cell.bar)
    }
