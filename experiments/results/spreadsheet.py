"""CSV files in which text stays text."""

import csv
import operator
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from jc_envs._util.files import replacing
from jc_envs.usage import PURPOSES

from .outcomes import MEASURED, totals
from .policy_figures import MEANS
from .sources import Results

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


def episode_rows(results: Results) -> Iterable[Sequence[Any]]:
    """A header, then every episode of the run."""
    yield *_PLACE, "success", "score", *_COUNTS, *_OPTIONAL, "usd"
    place = operator.attrgetter(*_PLACE)
    for label, sources in results.sources.items():
        tokens_known = results.summary.policies[label].total_tokens is not None
        for row in (row for source in sources for row in source.rows()):
            figures: dict[str, float | None] = {**totals(row.figures), "steps": row.steps}
            prices = [figures.get(usd) for usd, tokens in _SPENT if figures.get(tokens)]
            if not tokens_known:
                figures["prompt_tokens"] = figures["reply_tokens"] = None
                prices = []
            yield (
                *(*place(row), int(row.success), row.score),
                *[figures.get(name, 0) for name in _COUNTS],
                *map(figures.get, _OPTIONAL),
                sum(filter(None, prices)) if prices and None not in prices else None,
            )
