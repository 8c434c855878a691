"""One HTML file of sections, tables and plots. Every string is shown as text."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from jc_envs import __version__
from jc_envs._util.files import write_text


@dataclass(frozen=True)
class Cell:
    """A figure in a table.

    Attributes:
        detail: Smaller text beside it, such as its interval.
        strong: Whether it stands out.
        shade: The depth of its background, from 0 to 1.
        bar: A mean and its interval, each from 0 to 1, to draw beside it.
    """

    text: str
    detail: str = ""
    strong: bool = False
    shade: float | None = None
    bar: tuple[float, float, float] | None = None


@dataclass(frozen=True)
class Table:
    """A table whose first `text_columns` are words. A `folded` one opens from its caption."""

    header: Sequence[str]
    rows: Sequence[Sequence[str | Cell]]
    caption: str = ""
    text_columns: int = 1
    folded: bool = False


@dataclass(frozen=True)
class Plot:
    """What `line_plot` and `interval_plot` return."""

    title: str
    svg: Markup


@dataclass(frozen=True)
class Section:
    """A heading over paragraphs, tables and plots. Plots in a row stand side by side."""

    title: str
    blocks: Sequence[str | Table | Plot]


def write_page(
    path: Path,
    title: str,
    sections: Sequence[Section],
    *,
    conditions: str = "",
    notes: Sequence[str] = (),
) -> Path:
    """Write a page that needs no network, with `conditions` and `notes` under its title."""
    write_text(path, page_text(title, sections, conditions, notes))
    return path


def page_text(
    title: str, sections: Sequence[Section], conditions: str = "", notes: Sequence[str] = ()
) -> str:
    filled = [section for section in sections if section.blocks]
    values = {"title": title, "conditions": conditions, "notes": notes, "version": __version__}
    return str(render("page.jinja", sections=filled, **values))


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
