"""Advice as English that a language model can read, and that the model-free actor reads back."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from jc_envs._util.quoting import QUOTED, quote, quoted

from .plans import SolutionPlan, Subgoal


@dataclass(frozen=True, slots=True)
class Advice:
    """What a piece of guidance, an abstraction or a trajectory has to offer.

    Attributes:
        plans: Ways to solve tasks like theirs.
        places: For a word, the kinds of places where it was seen, the likeliest first.
        avoid: Actions that failed.
    """

    plans: tuple[SolutionPlan, ...] = ()
    places: tuple[tuple[str, tuple[str, ...]], ...] = ()
    avoid: tuple[str, ...] = ()


_PLAN = re.compile(rf"For a task like ({QUOTED}):((?:\n(?:\d+\. |Along the way).*)+)")
_STEP = re.compile(rf"^\d+\. Do {QUOTED}.*", re.M)
_TICKS = re.compile(r"^Along the way, use (.*) on every option that the task names\.", re.M)
_PLACES = re.compile(rf"^Look for {QUOTED} at .*", re.M)
_AVOID = re.compile(rf"^Avoid {QUOTED}.*", re.M)


def write_advice(advice: Advice) -> str:
    lines = [f"Avoid {_series(advice.avoid)}, which led nowhere."] if advice.avoid else []
    for plan in advice.plans:
        lines.append(f"For a task like {quote(plan.task)}:")
        for number, goal in enumerate(plan.goals, 1):
            route = f", after {_series(goal.route)}" if goal.route else ""
            lines.append(f"{number}. Do {quote(goal.action)}{route}.")
        if plan.ticks:
            verbs = _series(plan.ticks)
            lines.append(f"Along the way, use {verbs} on every option that the task names.")
    lines += [f"Look for {quote(word)} at {_series(places)}." for word, places in advice.places]
    return "\n".join(lines)


def read_advice(text: str) -> Advice:
    """Whatever `write_advice` could have written in a text. The rest is passed over."""
    plans = []
    for task, body in _PLAN.findall(text):
        steps = [quoted(line) for line in _STEP.findall(body)]
        goals = tuple(Subgoal(step[0], step[1:]) for step in steps)
        if goals:
            plans.append(
                SolutionPlan(quoted(task)[0], goals, quoted(" ".join(_TICKS.findall(body))))
            )
    places = [quoted(line) for line in _PLACES.findall(text)]
    return Advice(
        tuple(plans),
        tuple((line[0], line[1:]) for line in places),
        quoted(" ".join(_AVOID.findall(text))),
    )


def _series(items: Iterable[str]) -> str:
    return ", ".join(map(quote, items))
