"""The entries of a file of questions or labelled texts, whichever of the three forms it has."""

import ast
import csv
import io
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic_core import from_json

from ..errors import UsageError

Row = tuple[str, Any]
"""Where an entry stands, such as ``line 3``, and the entry."""

_LIST_COLUMNS = ("answer", "answers", "evidence", "documents")


def read_rows(text: str, path: Path, column: str = "question") -> Iterator[Row]:
    """The entries of a table whose header has `column`, of a JSON array, or of JSON Lines."""
    if path.suffix.lower() in (".csv", ".tsv"):
        yield from _table_rows(text, path, column)
    elif text.lstrip().startswith("["):
        for number, entry in enumerate(_json(text, f"{path}"), 1):
            yield f"entry {number}", entry
    else:
        for number, line in enumerate(text.split("\n"), 1):
            if line.strip():
                yield f"line {number}", _json(line, f"{path}, line {number}")


def _json(text: str, where: str) -> Any:
    try:
        return from_json(text)
    except ValueError as error:
        cause = str(error) if "\n" in text else str(error).replace("line 1 ", "")
        raise UsageError(
            f"{where}: It is not JSON ({cause}). Give one object a line, or one array of objects."
        ) from None


def _table_rows(text: str, path: Path, column: str) -> Iterator[Row]:
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    for delimiter in ",;\t":
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        # A title may stand above the header.
        names = ([cell.strip().lower() for cell in cells] for cells in reader)
        header = next((cells for cells in names if column in cells), None)
        if header:
            break
    else:
        raise UsageError(f'{path} has no header with a column "{column}". Add one.')
    if repeated := [name for name in header if name and header.count(name) > 1]:
        raise UsageError(f"{path} has two columns named {repeated[0]!r}. Keep one.")
    for cells in reader:
        place = f"line {reader.line_num}"
        if any(cell.strip() for cell in cells[len(header) :]):
            raise UsageError(
                f"{path}, {place}: It has more cells than the header. "
                f"Put quotes around a cell that holds {delimiter!r}."
            )
        row = {name: cell.strip() for name, cell in zip(header, cells, strict=False)}
        if any(row.values()):
            yield place, row | {name: _listed(row[name]) for name in _LIST_COLUMNS if name in row}


def _listed(cell: str) -> Any:
    """The list in a cell, as JSON or pandas writes it, or else the cell's text."""
    if cell.startswith("[") and cell.endswith("]"):
        for read in (from_json, ast.literal_eval):
            try:
                return read(cell)
            except (ValueError, SyntaxError):
                continue
    return cell
