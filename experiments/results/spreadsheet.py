"""CSV files in which text stays text."""

import csv
import operator
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from jc_envs._util.files import replacing
from jc_envs.usage import PURPOSES

from ..running.store import RunStore
from .outcomes import MEASURED, totals
from .summary import MEANS

_FORMULA = tuple("=+-@\t\r\n")
_PLACE = ("policy", "seed", "id", "phase", "round", "attempt", "task_id", "task_type", "mode")
_COUNTS = (*MEANS, "queries")
_OPTIONAL = ("condition_holds", "sufficient", "minimum", *MEASURED)
_SPENT = [(f"{purpose}_usd", f"{purpose}_prompt_tokens") for purpose in PURPOSES]


def cell(value: Any) -> Any:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first."""
    if isinstance(value, str) and value.lstrip(" ").startswith(_FORMULA):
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
    yield *_PLACE, "success", "score", *_COUNTS, *_OPTIONAL, "usd"
    place = operator.attrgetter(*_PLACE)
    for label in store.meta("policies"):
        for row in store.rows(label):
            figures = totals(row.figures) | {"steps": row.steps}
            prices = [figures.get(usd) for usd, tokens in _SPENT if figures.get(tokens)]
            yield (
                *(*place(row), int(row.success), row.score),
                *[figures.get(name, 0) for name in _COUNTS],
                *map(figures.get, _OPTIONAL),
                sum(filter(None, prices)) if prices and None not in prices else None,
            )
