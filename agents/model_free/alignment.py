"""Carrying a plan over to a new task, by aligning the two tasks and swapping words."""

import re
from collections.abc import Iterator, Mapping, Sequence
from difflib import SequenceMatcher
from functools import lru_cache

from .plans import TASK, SolutionPlan, Subgoal, needs
from .words import command, content, words

LONGEST_NAME = 4


@lru_cache(maxsize=4096)
def adapt(plan: SolutionPlan, task: str, listed: bool = True) -> tuple[SolutionPlan, int]:
    """The plan for `task`, and the number of words that differ and that no swap explains.

    One word is enough to pick a thing from `listed` actions. Typed ones need its whole name.
    """
    if listed:
        swaps = _word_swaps(plan.task, task, {w for need in needs(plan) for w in need.names})
    else:
        swaps = _phrase_swaps(plan.task, task, {w for a in plan.steps for w in command(a).names})
    explained = content(" ".join(swaps.values()))
    old, new = content(plan.task), content(task)
    misfit = len(old - new - content(" ".join(swaps))) + len(new - old - explained)
    goals = []
    for goal, need in zip(plan.goals, needs(plan), strict=True):
        by_chance = command(goal.action).names - need.names
        here = {was: now for was, now in swaps.items() if not (listed and was in by_chance)}
        route = tuple(_swap(action, here) for action in goal.route)
        goals.append(Subgoal(_swap(goal.action, here), route))
    return SolutionPlan(task, tuple(goals), plan.ticks), misfit


def _swap(action: str, swaps: Mapping[str, str]) -> str:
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


def _replacements(old_task: str, new_task: str) -> Iterator[tuple[Sequence[str], Sequence[str]]]:
    old, new = words(old_task), words(new_task)
    for change, a, b, c, d in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        if change == "replace":
            yield old[a:b], new[c:d]


def _phrase_swaps(old_task: str, new_task: str, named: set[str]) -> dict[str, str]:
    swaps: dict[str, str] = {}
    for was, now in _replacements(old_task, new_task):
        if max(len(was), len(now)) <= LONGEST_NAME and was[-1] in named:
            # Actions may shorten a name to its last words.
            for start in range(len(was)):
                swaps.setdefault(" ".join(was[start:]), " ".join(now))
    return swaps


def _word_swaps(old_task: str, new_task: str, named: set[str]) -> dict[str, str]:
    """Map the words of the old task that its plan names to those that take their place."""
    old, new = words(old_task), words(new_task)
    slots = list(dict.fromkeys(word for word in old if word in named))
    frame = content(old_task) - named
    fillers = list(dict.fromkeys(word for word in new if word in content(new_task) - frame))
    if len(fillers) == len(slots):
        return {was: now for was, now in zip(slots, fillers, strict=True) if was != now}
    swaps: dict[str, str] = {}
    for was, now in _replacements(old_task, new_task):
        # The last word of an English noun phrase is its head, so phrases pair from the right.
        heads = (word for word in reversed(was) if word in named)
        swaps.update(zip(heads, (word for word in reversed(now) if word in fillers), strict=False))
    lost = [word for word in slots if word not in swaps and word not in new]
    spare = [word for word in fillers if word not in old and word not in swaps.values()]
    swaps.update(zip(reversed(lost), reversed(spare), strict=False))
    return swaps
