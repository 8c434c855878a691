"""What makes a run's figures comparable with another's, in words. Every table carries it."""

import re
from typing import Any

from ..planning.tasks import FALLBACK_STEP_LIMIT

RECONSTRUCTED = {
    "abstraction",
    "anti-persistence",
    "autorefine",
    "expel",
    "joint",
    "react",
    "reflexion",
}


def describe(summary: dict[str, Any]) -> str:
    about = summary["about"]
    memories = {(row["memory"] or "none").partition(":")[0] for row in summary["policies"].values()}
    details = _pairs({**about["env_args"], **about["data"]})
    actor = {"model-free": "model-free actor", "language model": ""}.get(
        about["actor"], f"own actor {about['actor']}"
    )
    parts = [
        ", ".join(filter(None, [actor, about["model"] and f"model {_pairs(about['model'])}"])),
        f"{about['eval_tasks']:,} of {about['split_tasks']:,} {about['eval_split']} tasks",
        _count(len(summary["seeds"]), "seed"),
    ]
    if about["max_steps"] != FALLBACK_STEP_LIMIT:
        parts.append(f"at most {_count(about['max_steps'], 'step')}")
    if memories - {"none"}:
        parts.append(_count(about["demos"], "demonstration"))
        size = f" of {_count(about['train_tasks'], 'training task')}" if about["rounds"] else ""
        parts.append(_count(about["rounds"], "round") + size)
    if ours := sorted(memories & RECONSTRUCTED):
        parts.append(f"our reconstruction of {', '.join(ours)}")
    return f"{about['env']}{f' ({details})' if details else ''}: {'; '.join(parts)}."


def _pairs(values: dict[str, Any]) -> str:
    text = ", ".join(f"{key}={value}" for key, value in values.items())
    return re.sub(r"\b([0-9a-f]{12})[0-9a-f]{20,}\b", r"\1", text)  # A hash's start tells enough.


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
