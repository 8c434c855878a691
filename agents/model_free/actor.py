"""An actor that reuses the cases and the advice that it is shown."""

from collections.abc import Sequence

from jc_envs import Observation, Step

from .choices import choose
from .experience import experience
from .plans import TASK
from .progress import Progress, progress
from .search import best_described, explore, search
from .typing_in import type_in
from .words import command, spaced, words


class CaseBasedActor:
    """Acts on any text task with no model, from the observation and the episode's history alone.

    It aligns each shown success or plan with the task, swaps the words that differ, and follows
    the best fit. Between goals it searches, first where the records saw what it seeks. With no
    plan it explores, preferring new actions and those that the task names. It keeps no state.
    """

    def __call__(self, observation: Observation, history: Sequence[Step], seed: int) -> str:
        task, actions = observation["task"], observation["actions"]
        texts = tuple(record.text for record in observation["memory"])
        if choice := choose(observation):
            return choice
        known = experience(task, texts, bool(actions))
        if not actions:
            return type_in(task, history, known)
        at = progress(known.plans, history)
        if at is not None and TASK in at.goal.action:
            return at.goal.action.replace(TASK, task)
        if at is None:
            return explore(observation, history, seed, known)
        steps = history[at.since :]
        return (
            _tick(observation, steps, known.plans[0].ticks)
            or _open_answer(observation, history, at)
            or _insist(actions, steps, at)
            or _meet(actions, at)
            or _retrace(observation, steps, at)
            or search(observation, history, seed, known, at)
        )


def _tick(observation: Observation, steps: Sequence[Step], verbs: Sequence[str]) -> str | None:
    """The next option that the task names, in the task's order, so that a later one prevails."""
    if not verbs:
        return None
    task = spaced(observation["task"])
    spans = {}
    for action in observation["actions"]:
        parts = command(action)
        if parts.verb in verbs and words(parts.argument):
            start = task.rfind(spaced(parts.argument))
            if start >= 0:
                spans[action] = (start, start + len(spaced(parts.argument)))
    done = {step.action for step in steps}
    whole = [
        action
        for action, (start, end) in spans.items()
        if not any(a <= start and end <= b and b - a > end - start for a, b in spans.values())
    ]
    return min((a for a in whole if a not in done), key=spans.__getitem__, default=None)


def _meet(actions: Sequence[str], at: Progress) -> str | None:
    """The action that meets the goal, and of several the one most like it."""
    like = command(at.goal.action).names
    return max(
        filter(at.met_by, actions), key=lambda a: -len(command(a).names ^ like), default=None
    )


def _insist(actions: Sequence[str], steps: Sequence[Step], at: Progress) -> str | None:
    """A goal that names nothing of the task may be possible too early, so its route comes first."""
    route = at.goal.route
    if at.need.subject or len(steps) >= len(route) or route[len(steps)] not in actions:
        return None
    held = all(step.action == action for step, action in zip(steps, route, strict=False))
    return route[len(steps)] if held else None


def _retrace(observation: Observation, steps: Sequence[Step], at: Progress) -> str | None:
    """The route's next step, or its counterpart on this page, while the verbs have matched."""
    route, actions = at.goal.route, observation["actions"]
    if len(steps) >= len(route) or command(route[0]).names & command(at.goal.action).names:
        return None
    verbs = [command(action).verb for action in route]
    if [command(step.action).verb for step in steps] != verbs[: len(steps)]:
        return None
    if route[len(steps)] in actions:
        return route[len(steps)]
    return _best_entry(observation, verbs[len(steps)])


def _open_answer(observation: Observation, history: Sequence[Step], at: Progress) -> str | None:
    """After a query, the answers are new: which one the case opened says nothing."""
    if at.goal.route and history and history[-1].action not in history[-1].actions:
        return _best_entry(observation, command(at.goal.route[-1]).verb)
    return None


def _best_entry(observation: Observation, verb: str) -> str | None:
    alike = tuple(action for action in observation["actions"] if command(action).verb == verb)
    return best_described(observation["task"], observation["observation"], alike)
