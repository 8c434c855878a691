"""JointCore's stress test: does a selected set hold when the question is put another way?"""

import itertools
from collections.abc import Mapping
from typing import Any

from .stage_judge import StageJudge
from .stage_summary import is_bound, judge_figures, needs_memory, summarise_tasks
from .stage_tasks import Row, StageTask

# Each differs in one way from the first, under which the sets were selected.
INTERFACES: Mapping[str, tuple[str, str]] = {
    "unknown": ("UNKNOWN", "yes-no"),
    "deleted": ("deleted", "yes-no"),
    "pending": ("PENDING", "yes-no"),
    "counterfactual": ("counterfactual", "yes-no"),
    "direct": ("UNKNOWN", "direct"),
    "letters": ("UNKNOWN", "letters"),
}


def rejudge(judge: StageJudge, case: StageTask, row: Row) -> Row:
    """The decision on the full memory, on none, and on each kept set, under every interface."""
    everything = [record.id for record in case.task.records]

    def under_each(kept: list[str]) -> dict[str, str | None]:
        return {name: judge.decide(case, kept, *how) for name, how in INTERFACES.items()}

    # One set after another, so that prompts with the same start follow each other.
    full, empty = under_each(everything), under_each([])
    kept = {method: under_each(found["kept"]) for method, found in row["methods"].items()}
    return {
        "interfaces": {
            name: {
                "full": full[name],
                "empty": empty[name],
                "kept": {method: decisions[name] for method, decisions in kept.items()},
            }
            for name in INTERFACES
        }
    }


def summarise(rows: list[Row]) -> dict[str, Any]:
    everyone = summarise_tasks(rows, _measures, list(INTERFACES))
    methods = everyone["methods"]

    def rank(first: str, second: str, interface: str) -> int:
        lead = methods[first][interface]["mean"] - methods[second][interface]["mean"]
        return int(lead > 0) - int(lead < 0)

    rivals = [method for method in methods if not is_bound(method)]
    disputed = [
        [first, second]
        for first, second in itertools.combinations(rivals, 2)
        if rank(first, second, "direct") != rank(first, second, "letters")
    ]
    after_fallback = {
        method: {
            "retention": 1.0 if disputed else figures["direct"]["mean"],
            "saving": 0.0 if disputed else figures["saving"]["mean"],
        }
        for method, figures in methods.items()
    }
    return {
        "model": judge_figures(rows, rows),
        "interfaces": {
            name: judge_figures([row["interfaces"][name] for row in rows], rows)
            for name in INTERFACES
        },
        "needs_memory": summarise_tasks(
            list(filter(needs_memory, rows)), _measures, list(INTERFACES)
        ),
        "all": everyone,
        "fallback": {"used": bool(disputed), "disputed": disputed, "methods": after_fallback},
    }


def _measures(row: Row, method: str) -> dict[str, Any]:
    """Retention: whether the kept set gives what the full memory gives under that interface."""
    retained = {
        name: judged["full"] is not None and judged["kept"][method] == judged["full"]
        for name, judged in row["interfaces"].items()
    }
    return retained | {"saving": row["methods"][method]["saving"]}
