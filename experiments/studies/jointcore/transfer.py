"""JointCore's transfer study: does a set that one model selected serve another model?"""

from typing import Any

from .stage_judge import StageJudge
from .stage_summary import judge_figures, needs_memory, summarise_tasks
from .stage_tasks import Row, StageTask

TESTED = ("retention", "success")


def rejudge(judge: StageJudge, case: StageTask, row: Row) -> Row:
    """The other model's decision on the full memory, on none, and on each kept set."""
    kept = {method: found["kept"] for method, found in row["methods"].items()}
    return {
        "judge": {
            "full": judge.decide(case, [record.id for record in case.task.records]),
            "empty": judge.decide(case, ()),
            "kept": {method: judge.decide(case, ids) for method, ids in kept.items()},
        }
    }


def summarise(rows: list[Row]) -> dict[str, Any]:
    judged = [row["judge"] for row in rows]
    # A judge that needs no memory agrees with any set, so the tasks that count are the judge's.
    needing = [row for row in rows if needs_memory(row["judge"])]
    return {
        "model": judge_figures(rows, rows),
        "judge": judge_figures(judged, rows),
        "needs_memory": summarise_tasks(needing, _measures, TESTED),
        "all": summarise_tasks(rows, _measures, TESTED),
    }


def _measures(row: Row, method: str) -> dict[str, Any]:
    full, kept = row["judge"]["full"], row["judge"]["kept"][method]
    return {
        "retention": full is not None and kept == full,
        "success": kept == row["right"],
        "saving": row["methods"][method]["saving"],
    }
