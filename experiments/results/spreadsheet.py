"""CSV files in which text stays text."""

import csv
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from jc_envs._util.files import replacing

from ..running.store import RunStore
from .summary import MEANS, totals

_PLACE = ("policy", "seed", "id", "phase", "round", "attempt", "task_id", "task_type", "mode")
_ORACLE = ("condition_holds", "sufficient", "minimum")


def cell(value: Any) -> Any:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first."""
    if isinstance(value, str) and value.lstrip(" ").startswith(tuple("=+-@\t\r\n")):
        return "'" + value
    return int(value) if isinstance(value, float) and value.is_integer() else value


def write_csv(path: Path, rows: Iterable[Sequence[Any]]) -> None:
    with (
        replacing(path) as scratch,
        scratch.open("w", encoding="utf-8", errors="replace", newline="") as file,
    ):
        csv.writer(file).writerows([cell(value) for value in row] for row in rows)


def episode_rows(store: RunStore) -> Iterable[Sequence[Any]]:
    """A header, then every episode of the run."""
    yield *_PLACE, "success", "score", *MEANS, "queries", *_ORACLE
    for label in store.meta("policies"):
        for row in store.rows(label):
            figures = totals({**row.figures, "steps": row.steps})
            yield (
                *(getattr(row, name) for name in _PLACE),
                int(row.success),
                row.score,
                *(figures.get(name, 0) for name in (*MEANS, "queries")),
                *(figures.get(name) for name in _ORACLE),
            )
