"""How far an episode has come through its plans, worked out from the history alone."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile

from jc_envs import Step

from .plans import TASK, Need, SolutionPlan, Subgoal, needs
from .words import command

PATIENCE = 4


@dataclass(frozen=True, slots=True)
class Progress:
    """The pending goal.

    Attributes:
        goal: The goal.
        need: What meets it.
        since: The step from which it has been pending.
        used: The things that its plan's earlier goals were done to.
    """

    goal: Subgoal
    need: Need
    since: int
    used: frozenset[str]

    def met_by(self, action: str) -> bool:
        parts, need = command(action), self.need
        if parts.verb != need.verb or TASK in self.goal.action:
            return parts.verb == need.verb
        if not (need.names <= parts.names and need.subject <= parts.subject):
            return False
        return not (need.fresh and parts.things[0] in self.used)


def _shared_start(route: Sequence[str], steps: Sequence[Step]) -> int:
    pairs = zip(route, steps, strict=False)
    return sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1].action, pairs))


def progress(plans: Sequence[SolutionPlan], history: Sequence[Step]) -> Progress | None:
    """A plan that has run to its end without ending the task gives way to the next."""
    since = 0
    for plan in plans:
        used: frozenset[str] = frozenset()
        for goal, need in zip(plan.goals, needs(plan), strict=True):
            pending = Progress(goal, need, since, used)
            # A search may take long. A goal on a thing that has been found either works soon, or
            # was meant for another kind of task.
            at_hand = not need.fresh or (goal is plan.goals[0] and since > 0)
            optional = bool(need.subject) and at_hand and goal is not plan.goals[-1]
            deadline = since + PATIENCE + len(goal.route) if optional else len(history) + 1
            # On its own route, an action that looks like the goal is only a step on the way.
            since += _shared_start(goal.route, history[since:])
            for step in history[since:deadline]:
                since += 1
                if step.valid and pending.met_by(step.action):
                    used = used.union(command(step.action).things[:1])
                    break
            else:
                if since < deadline:
                    return pending
    return None
