"""Summing up the model stage, and telling when its figures rank nothing."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from jc_envs.experiments.results.ranking import MOST_WITHOUT_ANSWER
from jc_envs.pruning import PRUNERS

from .stage_statistics import Outcomes, compare_methods, estimate, estimates
from .stage_tasks import Row

FEWEST_TO_COMPARE = 30
MOST_MISSING = 0.1
COUNTS = ("queries", "calls")
TESTED = ("behavioural", "exact", "minimum", "saving", "queries", "calls")
SPENDING = ("calls", "prompt_tokens", "reply_tokens", "cached_tokens", "thinking_tokens", "usd")

Measures = Callable[[Row, str], Mapping[str, Any]]
"""Gives one method's outcomes on one task, by the name of the measure."""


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


def is_bound(method: str) -> bool:
    """Whether the method reads the ground truth. It is then shown, and compared with nothing."""
    return method in PRUNERS and PRUNERS[method].bound


def summarise_tasks(
    rows: Sequence[Row], measures: Measures, tested: Sequence[str]
) -> dict[str, Any]:
    """Each method's means over some tasks, and the paired tests if there are enough tasks."""
    outcomes = _by_method(rows, measures)
    rivals = {method: found for method, found in outcomes.items() if not is_bound(method)}
    return {
        "tasks": len(rows),
        "methods": estimates(outcomes),
        "comparisons": compare_methods(rivals, tested) if len(rows) >= FEWEST_TO_COMPARE else [],
    }


def _by_method(rows: Iterable[Row], measures: Measures) -> Outcomes:
    outcomes: dict[str, dict[str, list[Any]]] = {}
    for row in rows:
        for method in row["methods"]:
            for measure, value in measures(row, method).items():
                outcomes.setdefault(method, {}).setdefault(measure, []).append(value)
    return outcomes


def summarise_model_stage(rows: list[Row]) -> dict[str, Any]:
    def measures(row: Row, method: str) -> dict[str, Any]:
        return {name: row["methods"][method][name] for name in (*TESTED, "success")}

    return {
        "model": judge_figures(rows, rows),
        "needs_memory": summarise_tasks(list(filter(needs_memory, rows)), measures, TESTED),
        "all": summarise_tasks(rows, measures, TESTED),
    }


def with_ranking(
    summary: dict[str, Any], rows: Sequence[Row], missing: Mapping[str, str]
) -> dict[str, Any]:
    """Add the missing tasks and ``unranked``. An unranked study keeps no test between methods."""
    total = len(rows) + len(missing)
    too_many_missing = len(missing) > MOST_MISSING * total
    unread = sum(row["unread_answers"] for row in rows) / sum(row["answers"] for row in rows)
    unranked = None
    if too_many_missing:
        unranked = "Too many tasks are missing. The same command tries them again."
        _add_ranges(summary["all"]["methods"], len(rows) / total)
    elif unread > MOST_WITHOUT_ANSWER:
        unranked = (
            f"{unread:.0%} of the model's replies named no label, so the searches were not told "
            "what it decides. Check its replies, or give other --prompts."
        )
    if unranked:
        summary["all"]["comparisons"] = summary["needs_memory"]["comparisons"] = []
        summary.pop("fallback", None)
    ranking = {"missing": dict(missing), "too_many_missing": too_many_missing, "unranked": unranked}
    return summary | ranking


def _add_ranges(methods: Mapping[str, Any], finished_share: float) -> None:
    """Give each share its range, from all missing tasks lost to all of them won."""
    for measures in methods.values():
        for name in measures.keys() - COUNTS:
            all_lost = measures[name]["mean"] * finished_share
            measures[name]["range"] = [all_lost, all_lost + 1 - finished_share]


def spent_by(role: str, rows: Sequence[Row], priced: bool) -> dict[str, Any]:
    """One model's totals, cached replies included, over the tasks whose row has them."""
    counted = [row["spent"][role] for row in rows if "spent" in row]
    totals: dict[str, Any] = {
        name: sum(counts.get(f"selection_{name}", 0) for counts in counted) for name in SPENDING
    }
    if any(counts.get("calls_without_usage") for counts in counted):
        totals = dict.fromkeys(SPENDING) | {"calls": totals["calls"]}
    if not priced:
        totals["usd"] = None
    return {"tasks": len(counted), **totals}
