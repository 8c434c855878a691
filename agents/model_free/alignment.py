"""Carrying a plan over to a new task, by aligning the two tasks and swapping words."""

import re
from collections.abc import Mapping
from difflib import SequenceMatcher
from functools import lru_cache

from .plans import TASK, Goal, Plan, needs
from .words import command, content, words


@lru_cache(maxsize=4096)
def adapt(plan: Plan, task: str) -> tuple[Plan, int]:
    """The plan for `task`, and the number of words that differ and that no swap explains."""
    named = {word for need in needs(plan) for word in need.names}
    swaps = _swaps(plan.task, task, frozenset(named))
    explained = content(" ".join(swaps.values()))
    old, new = content(plan.task), content(task)
    misfit = len(old - new - content(" ".join(swaps))) + len(new - old - explained)
    goals = []
    for goal, need in zip(plan.goals, needs(plan), strict=True):
        by_chance = command(goal.action).names - need.names
        here = {was: now for was, now in swaps.items() if not content(was) & by_chance}
        route = tuple(swap(action, here) for action in goal.route)
        goals.append(Goal(swap(goal.action, here), route))
    return Plan(task, tuple(goals), plan.ticks), misfit


def swap(action: str, swaps: Mapping[str, str]) -> str:
    """Replace whole phrases after the verb, all at once."""
    if not swaps or TASK in action:
        return action
    phrases = "|".join(map(re.escape, sorted(swaps, key=len, reverse=True)))
    return re.sub(
        rf"(?<=[^\w-])(?:{phrases})(?![\w-])",
        lambda match: swaps.get(match[0].lower(), match[0]),
        action,
        flags=re.I,
    )


def _swaps(old_task: str, new_task: str, named: frozenset[str]) -> dict[str, str]:
    """Map the words of the old task that its plan names to those that take their place."""
    old, new = words(old_task), words(new_task)
    slots = list(dict.fromkeys(word for word in old if word in named))
    frame = content(old_task) - named
    fillers = list(dict.fromkeys(word for word in new if word in content(new_task) - frame))
    if len(fillers) == len(slots):
        return {was: now for was, now in zip(slots, fillers, strict=True) if was != now}
    swaps: dict[str, str] = {}
    for change, a, b, c, d in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        was = [word for word in old[a:b] if word in named]
        now = [word for word in new[c:d] if word in fillers]
        if change == "replace" and was and now:
            # The last word of an English noun phrase is its head, so phrases pair from the right.
            swaps.update(zip(reversed(was), reversed(now), strict=False))
    lost = [word for word in slots if word not in swaps and word not in new]
    spare = [word for word in fillers if word not in old and word not in swaps.values()]
    swaps.update(zip(reversed(lost), reversed(spare), strict=False))
    return swaps
