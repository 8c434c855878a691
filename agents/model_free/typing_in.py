"""Following a plan as free text, where no actions are listed."""

import itertools
import re
from collections import Counter
from collections.abc import Sequence

from jc_envs import Step

from .experience import Experience
from .plans import TASK
from .words import command, content

PATIENCE = 8


def type_in(task: str, history: Sequence[Step], known: Experience) -> str:
    """The plans' next step. If it is refused, a step that led up to goals elsewhere, and again."""
    script = [
        (action.replace(TASK, task), goal)
        for plan in known.plans
        for goal in plan.goals
        for action in (*goal.route, goal.action)
    ]
    position = refusals = 0
    for step in history:
        if position < len(script) and step.action == script[position][0]:
            refusals += not step.valid
            if step.valid or refusals == PATIENCE:
                position, refusals = position + 1, 0
    if position == len(script):
        clauses = [clause.strip() for clause in re.split(r"[.,:;]\s|\n", task) if clause.strip()]
        options = [*(note for note in known.notes if len(note) < 80), *clauses] or [task]
        return options[len(history) % len(options)]
    wanted = script[position][0]
    if not refusals or (history[-1].valid and history[-1].action != wanted):
        return wanted
    return _detour(task, history, known, wanted) or wanted


def _detour(task: str, history: Sequence[Step], known: Experience, wanted: str) -> str | None:
    """A step of some plan's first route: the one after the last that worked, or the least tried."""
    routes = [plan.goals[0].route for plan in known.plans]
    # A verb that the task itself uses is likely to commit to something.
    steps = [a for route in routes for a in route if command(a).verb not in content(task)]
    tried = Counter(step.action for step in history)
    worked = next((step.action for step in reversed(history) if step.valid), None)
    refused = {wanted}
    for step in reversed(history):
        if step.valid:
            break
        refused.add(step.action)
    following = {b for a, b in itertools.pairwise(steps) if a == worked}
    return min(
        (action for action in steps if action not in refused),
        key=lambda action: (action not in following, tried[action], -steps.count(action)),
        default=None,
    )
