"""What makes a run's figures comparable with another's, in words. Every table carries it."""

import re
from typing import Any

from ..planning.tasks import FALLBACK_STEP_LIMIT
from .model import About, Summary
from .wording import counted

RECONSTRUCTED = {
    *("abstraction", "anti-persistence", "autorefine", "expel", "joint", "react", "reflexion"),
    *("ace", "awm", "cheatsheet", "memp", "memrl", "reasoning-bank"),
}
_MIXES = {
    "balanced": "with equal weight for each task type",
    "benchmark": "in the benchmark's own mix of types",
}


def describe(summary: Summary) -> str:
    about = summary.about
    memories = {(own.memory or "none").partition(":")[0] for own in summary.policies.values()}
    details = _pairs({**about.env_args, **about.data})
    model = f"model {_model(about.model)}" if about.model else ""
    parts = [", ".join(filter(None, [_actor(about), model]))]
    if about.synthesis_model:
        parts.append(f"synthesis by {_model(about.synthesis_model)}")
    if about.protocol != "frozen":
        source = f" from {about.train_env}" if about.train_env else ""
        parts.append(f"{about.protocol} protocol{source}")
    parts += [_tasks(about), counted(len(summary.seeds), "seed")]
    if about.max_steps != FALLBACK_STEP_LIMIT:
        parts.append(f"at most {counted(about.max_steps, 'step')}")
    if memories - {"none"}:
        parts.append(counted(about.demos, "demonstration"))
        if about.protocol == "frozen" or about.train_env:
            size = f" of {counted(about.train_tasks, 'training task')}" if about.rounds else ""
            parts.append(counted(about.rounds, "round") + size)
        if about.memory_budget is not None:
            parts.append(f"at most {counted(about.memory_budget, 'token')} of recalled memory")
    if summary.sweep:
        parts.append(f"{', '.join(summary.sweep.keys)} chosen on dev")
    if ours := sorted(memories & RECONSTRUCTED):
        parts.append(f"our reconstruction of {', '.join(ours)}")
    return f"{about.env}{f' ({details})' if details else ''}: {'; '.join(parts)}."


def player(about: About) -> str:
    """Who acted, in a word or two."""
    names = [] if about.actor == "language model" else [about.actor]
    return ", ".join([*names, *([about.model["name"]] if about.model else [])])


def subject(about: About) -> str:
    """What a plot says that it is of, once it has left its page."""
    knows = " (the actor knows the env's rule families)" * knows_the_rules(about)
    return f"{about.env}, {player(about)}{knows}"


def knows_the_rules(about: About) -> bool:
    return about.model_free and about.env.startswith("HiddenRule")


def ranks_nothing(about: About) -> bool:
    return about.model_free and about.env.startswith("WebShop")


def _actor(about: About) -> str:
    if about.model_free:
        return "model-free actor" + " that knows the env's rule families" * knows_the_rules(about)
    return "" if about.actor == "language model" else f"own actor {about.actor}"


def _tasks(about: About) -> str:
    if about.task_list:
        return f"{counted(about.eval_tasks, 'task')} of the list {about.task_list}"
    sampled = about.eval_tasks < about.split_tasks and len(about.type_shares) > 1
    mix = _MIXES.get(about.task_mix or "") if sampled else None
    tasks = f"{about.eval_tasks:,} of {about.split_tasks:,} {about.eval_split} tasks"
    return f"{tasks}, {mix}" if mix else tasks


def _model(identity: dict[str, Any]) -> str:
    details = _pairs({key: value for key, value in identity.items() if value and key != "name"})
    return str(identity["name"]) + f" ({details})" * bool(details)


def _pairs(values: dict[str, Any]) -> str:
    text = ", ".join(f"{key}={value}" for key, value in values.items())
    return re.sub(r"\b([0-9a-f]{12})[0-9a-f]{20,}\b", r"\1", text)  # A hash's start tells enough.
