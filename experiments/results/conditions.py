"""What makes a run's figures comparable with another's, in words. Every table carries it."""

import re
from collections.abc import Iterator
from typing import Any

from ..planning.description import About
from ..planning.envs import FALLBACK_STEP_LIMIT
from .model import Summary
from .wording import counted

_MIXES = {
    "balanced": "with equal weight for each task type",
    "benchmark": "in the benchmark's own mix of types",
}


def describe(summary: Summary) -> str:
    about = summary.about
    env = _with_details(about.env, {**about.env_args, **about.data})
    return f"{env}: {'; '.join(_conditions(summary))}."


def player(about: About) -> str:
    """Who acted, in a word or two."""
    names = [] if about.actor == "language model" else [about.actor]
    if about.model:
        names.append(about.model["name"])
    return ", ".join(names)


def subject(about: About) -> str:
    """What a plot says that it is of, once it has left its page."""
    note = f" (the actor {about.actor_note})" if about.actor_note else ""
    return f"{about.env}, {player(about)}{note}"


def _conditions(summary: Summary) -> Iterator[str]:
    about, policies = summary.about, summary.policies.values()
    yield _actor(about)
    if about.synthesis_model:
        yield f"synthesis by {_model(about.synthesis_model)}"
    if about.protocol != "frozen":
        yield f"{about.protocol} protocol" + (f" from {about.train_env}" if about.train_env else "")
    yield _tasks(about)
    yield counted(len(summary.seeds), "seed")
    if about.max_steps != FALLBACK_STEP_LIMIT:
        yield f"at most {counted(about.max_steps, 'step')}"
    if any(policy.remembers for policy in policies):
        yield from _training(about)
    if capacities := sorted({policy.capacity for policy in policies if policy.capacity}):
        yield f"a store that holds {' or '.join(map(_capacity, capacities))}"
    if summary.sweep:
        yield f"{', '.join(summary.sweep.keys)} chosen on dev"
    if ours := sorted({name for policy in policies for name in policy.reconstructed}):
        yield f"our reconstruction of {', '.join(ours)}"


def _actor(about: About) -> str:
    parts = []
    if about.model_free:
        parts.append("model-free actor" + (f" that {about.actor_note}" if about.actor_note else ""))
    elif about.actor != "language model":
        parts.append(f"played by your own {about.actor}")
    if about.model:
        parts.append(f"model {_model(about.model)}")
    return ", ".join(parts)


def _capacity(capacity: float) -> str:
    if capacity < 1:
        return f"{100 * capacity:g}% of the stream's tokens"
    return counted(round(capacity), "token")


def _training(about: About) -> Iterator[str]:
    yield counted(about.demos, "demonstration")
    if about.protocol == "frozen" or about.train_env:
        size = f" of {counted(about.train_tasks, 'training task')}" if about.rounds else ""
        yield counted(about.rounds, "round") + size
    if about.memory_budget is not None:
        yield f"at most {counted(about.memory_budget, 'token')} of recalled memory"


def _tasks(about: About) -> str:
    if about.task_list:
        return f"{counted(about.eval_tasks, 'task')} of the list {about.task_list}"
    sampled = about.eval_tasks < about.split_tasks and len(about.type_shares) > 1
    mix = _MIXES.get(about.task_mix or "") if sampled else None
    noun = "tasks" if about.eval_split == "all" else f"{about.eval_split} tasks"
    tasks = f"{about.eval_tasks:,} of {about.split_tasks:,} {noun}"
    return f"{tasks}, {mix}" if mix else tasks


def _model(identity: dict[str, Any]) -> str:
    details = {key: value for key, value in identity.items() if value and key != "name"}
    return _with_details(str(identity["name"]), details)


def _with_details(name: str, values: dict[str, Any]) -> str:
    text = ", ".join(f"{key}={value}" for key, value in values.items())
    text = re.sub(r"\b([0-9a-f]{12})[0-9a-f]{20,}\b", r"\1", text)  # A hash's start tells enough.
    return f"{name} ({text})" if text else name
