"""Summing up the model stage, and telling when a model does not read the records."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from .stage_statistics import Outcomes, compare_methods, estimate, estimates
from .stage_store import Row

FEWEST_TO_COMPARE = 30
MOST_MISSING = 0.1
COUNTS = ("queries", "calls")
TESTED = ("behavioural", "exact", "minimum", "saving", "queries", "calls")


def needs_memory(decisions: Mapping[str, Any]) -> bool:
    """Whether the full memory gives a decision that the empty one does not."""
    return decisions["full"] not in (None, decisions["empty"])


def judge_figures(judged: Sequence[Mapping[str, Any]], rows: Sequence[Row]) -> dict[str, Any]:
    """What a judge's decisions on the full and the empty memory say about it."""
    idle = [each["full"] is not None and not needs_memory(each) for each in judged]
    right = [each["full"] == row["right"] for each, row in zip(judged, rows, strict=True)]
    return {
        "accuracy": estimate(right),
        "empty_suffices": estimate(idle),
        "unreadable": sum(each["full"] is None for each in judged),
        "ignores_records": 2 * sum(idle) > len(idle),
    }


def by_method(rows: Iterable[Row], measures: Callable[[Row, str], Mapping[str, Any]]) -> Outcomes:
    """Gather ``measures(row, method)`` over the rows."""
    outcomes: dict[str, dict[str, list[Any]]] = {}
    for row in rows:
        for method in row["methods"]:
            for measure, value in measures(row, method).items():
                outcomes.setdefault(method, {}).setdefault(measure, []).append(value)
    return outcomes


def group(
    rows: Sequence[Row], measures: Callable[[Row, str], Mapping[str, Any]], tested: Sequence[str]
) -> dict[str, Any]:
    """Each method's means over some tasks, and the paired tests if there are enough tasks."""
    outcomes = by_method(rows, measures)
    enough = len(rows) >= FEWEST_TO_COMPARE
    return {
        "tasks": len(rows),
        "methods": estimates(outcomes),
        "comparisons": compare_methods(outcomes, tested) if enough else [],
    }


def summarise_model_stage(rows: list[Row]) -> dict[str, Any]:
    def measures(row: Row, method: str) -> dict[str, Any]:
        return {name: row["methods"][method][name] for name in (*TESTED, "success")}

    return {
        "model": judge_figures(rows, rows),
        "needs_memory": group(list(filter(needs_memory, rows)), measures, TESTED),
        "all": group(rows, measures, TESTED),
    }


def with_missing(summary: dict[str, Any], missing: Mapping[str, str]) -> dict[str, Any]:
    """Add the missing tasks. Past `MOST_MISSING`, shares get a range, and nothing is tested."""
    done = summary["all"]["tasks"]
    total = done + len(missing)
    too_many = len(missing) > MOST_MISSING * total
    if too_many:
        summary["all"]["comparisons"] = summary["needs_memory"]["comparisons"] = []
        for measures in summary["all"]["methods"].values():
            for name in measures.keys() - COUNTS:
                lost = measures[name]["mean"] * done / total
                measures[name]["range"] = [lost, lost + len(missing) / total]
    return summary | {"missing": dict(missing), "too_many_missing": too_many}
