"""A document as one HTML file that needs no network. Every string is shown as text."""

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from jc_envs import __version__
from jc_envs._util.files import write_text
from jc_envs.sections import Cell, Document, Table

from .markup import split_names, table_as_csv, table_as_latex

# Each stands out on white and on the dark theme's paper.
COLOURS = (
    *("#888888", "#2b87d1", "#ee7733", "#00a08a", "#dd4433"),
    *("#33bbee", "#b95cb0", "#a3a32e", "#7f6fe0", "#ee5599"),
)


def colour(label: str, order: Sequence[str]) -> str:
    """A label's colour, which is the same wherever `order` is."""
    return COLOURS[order.index(label) % len(COLOURS)]


def write_page(path: Path, document: Document) -> Path:
    """Write the document's page, and return its path."""
    write_text(path, page_text(document))
    return path


def page_text(document: Document) -> str:
    """The document's page."""
    page = render(
        "page.jinja",
        document=document,
        sections=[section for section in document.sections if section.filled],
        colours={label: colour(label, document.names) for label in document.names},
        version=__version__,
    )
    return str(page)


def render(template: str, **values: Any) -> Markup:
    """The HTML of a template in this folder, in which the values are escaped."""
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
    templates.globals |= {
        "asset": lambda name: Markup((folder / name).read_text(encoding="utf-8")),
        "detailed_columns": _detailed_columns,
        "split_names": split_names,
        "kind_of": lambda block: type(block).__name__,
        "as_csv": table_as_csv,
        "as_latex": table_as_latex,
    }
    return templates


def _detailed_columns(table: Table) -> set[int]:
    """Details get a column of their own, so that the figures line up."""
    return {
        column
        for row in table.rows
        for column, cell in enumerate(row)
        if isinstance(cell, Cell) and (cell.detail or cell.bar)
    }
