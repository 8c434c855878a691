"""Following a plan as free text, where no actions are listed."""

import itertools
import re
from collections import Counter
from collections.abc import Sequence

from jc_envs import Step

from .experience import Experience
from .plans import TASK
from .words import command, content, pattern

# How often a step is sent before it is given up: a move may only need another starting point.
TRIES_FOR_A_MOVE = 10
TRIES_FOR_THE_REST = 1


def type_in(task: str, history: Sequence[Step], known: Experience) -> str:
    """The next step of the plans, one after the other. With none left, the task's own clauses."""
    script = [
        step.replace(TASK, task)
        for plan in known.plans
        for step in plan.steps
        if pattern(step) not in known.avoid
    ]
    # Moves are what plans open with. A verb that the task uses is likelier to commit to something.
    openings = (command(step) for path in known.paths for step in path[:2])
    moving = {parts.verb for parts in openings if len(parts.things) <= 2} - content(task)
    position = refusals = 0
    for step in history:
        if position < len(script) and step.action == script[position]:
            refusals += not step.valid
            moves = command(step.action).verb in moving
            if step.valid or refusals == (TRIES_FOR_A_MOVE if moves else TRIES_FOR_THE_REST):
                position, refusals = position + 1, 0
    if position == len(script):
        clauses = [clause.strip() for clause in re.split(r"[.,:;]\s|\n", task) if clause.strip()]
        return clauses[len(history) % len(clauses)] if clauses else task
    wanted = script[position]
    if not refusals or history[-1].valid:
        return wanted
    paths = [[step for step in path if command(step).verb in moving] for path in known.paths]
    return _detour(paths, history, wanted) or wanted


def _detour(paths: Sequence[Sequence[str]], history: Sequence[Step], wanted: str) -> str | None:
    """A move that has followed the last one that worked, and is fewest moves from `wanted`."""
    links = [link for path in paths for link in itertools.pairwise(path)]
    distance = {wanted: 0}
    while nearer := {a: distance[b] + 1 for a, b in links if b in distance and a not in distance}:
        distance.update(nearer)
    moves = Counter(move for path in paths for move in path)
    worked = next((s.action for s in reversed(history) if s.valid and s.action in moves), None)
    refused = {step.action for step in itertools.takewhile(lambda s: not s.valid, history[::-1])}
    tried = Counter(step.action for step in history)
    return min(
        (move for move in moves if move not in refused),
        key=lambda move: (
            (worked, move) not in links,
            distance.get(move, len(moves)) + tried[move],
            -moves[move],
        ),
        default=None,
    )
