"""Choosing among listed actions when no goal can be met at once."""

import random
import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

from jc_envs import Observation, Step
from jc_envs._util.seeding import stable_seed

from .experience import Experience
from .progress import Progress
from .words import command, content, pattern, scenery, spaced, words

_WARNING = re.compile(r"\b(?:avoid|never|not|don't|fail\w*|wrong)\b", re.I)


def idle_verbs(history: Sequence[Step], actions: Sequence[str]) -> set[str]:
    """The verbs that have been tried, and never led to a new list of actions."""
    lists = [step.actions for step in history] + [tuple(actions)]
    known: set[tuple[str, ...]] = set()
    useful, tried = set(), set()
    for step, after in zip(history, lists[1:], strict=True):
        known.add(step.actions)
        tried.add(command(step.action).verb)
        if after not in known:
            useful.add(command(step.action).verb)
    return tried - useful


def search(
    observation: Observation, history: Sequence[Step], seed: int, known: Experience, at: Progress
) -> str:
    """The listed action that is likeliest to bring the pending goal within reach."""
    goal, need = command(at.goal.action), at.need
    sought = need.subject if need.fresh else frozenset()
    seen_at = _seen_at(observation, history, sought, at.used)
    route = {pattern(action) for action in at.goal.route}
    route_verbs = {verb for verb, *_ in (*known.finds, *route)}
    idle = idle_verbs(history, observation["actions"])
    since = Counter(step.action for step in history[at.since :])
    ever = Counter(step.action for step in history)
    kinds_tried = Counter(pattern(action) for action in (ever if sought else since))
    here = command(history[-1].action).things[-1:] if history else ()
    earlier = set(history[-1].actions) if history else set()

    def promise(action: str) -> tuple[float, ...]:
        parts, shape = command(action), pattern(action)
        # A search moves nothing, unless every way to look around has been tried three times.
        meddles = len(parts.things) != 1 or parts.things[0] in at.used
        wanted = not (meddles or parts.verb in idle or shape in known.avoid)
        if not wanted:
            return (-since[action] - 2.5 - meddles, 0, 0, _luck(seed, action))
        # What this episode saw, or the goal names, outweighs what the records suggest.
        if parts.things[0] in seen_at or (not sought and parts.subject <= goal.names):
            weight = 100.0 + 100 * (parts.subject <= need.names)
        elif sought:
            weight = 0.1 + 0.1 * min(known.finds.get(shape, 0), 3)
            weight += sum(known.places.get(w, {}).get(parts.kinds[0], 0) for w in sorted(sought))
            weight *= not ever[action]
        else:
            weight = 1.0 + 10 * (shape in route)
        # Finish with this place, such as by opening it, before going on.
        local = parts.things == here and action not in earlier and (weight > 0 or not sought)
        familiar = parts.verb in route_verbs
        weight /= 1 + kinds_tried[shape]
        return (-since[action], local * (1 + familiar), weight, _luck(seed, action))

    return max(observation["actions"], key=promise)


def explore(observation: Observation, history: Sequence[Step], seed: int, known: Experience) -> str:
    """Without a plan, draw an action: likelier if it is new, and if the task names its words."""
    task, actions = observation["task"], observation["actions"]
    tried = Counter(step.action for step in history)
    advised, warned = _mentions(known.notes, actions) if known.notes else ((), frozenset())
    for action in advised:
        if not tried[action]:
            return action
    asked = content(task)
    idle = idle_verbs(history, actions)

    def weight(action: str) -> float:
        parts = command(action)
        meddles = len(parts.things) > 1 and not parts.subject & asked
        doubts = meddles + (parts.verb in idle) + (pattern(action) in known.avoid)
        doubts += 2 * (action in warned)
        return float(8 ** min(len(content(action) & asked), 4) / (1 + tried[action]) / 30**doubts)

    chance = random.Random(stable_seed(seed, len(history)))
    return chance.choices(actions, [weight(action) for action in actions])[0]


@lru_cache(maxsize=256)
def best_described(task: str, page: str, actions: tuple[str, ...]) -> str | None:
    """The action whose entry on the page shares most words with the task, if any does."""
    page = spaced(scenery(page, task))
    starts = sorted((page.find(spaced(command(action).argument)), action) for action in actions)
    starts = [(start, action) for start, action in starts if start >= 0]
    ends = [start for start, _ in starts[1:]] + [len(page)]
    shared = {
        action: len(content(page[start:end]) & content(task))
        for (start, action), end in zip(starts, ends, strict=False)
    }
    entries = [action for action, count in shared.items() if count]
    # A list's own order is evidence too.
    return max(entries, key=lambda a: shared[a] / (1 + entries.index(a)), default=None)


def _seen_at(
    observation: Observation, history: Sequence[Step], sought: frozenset[str], used: frozenset[str]
) -> set[str]:
    """The places where this episode has seen a sought thing that no goal has used."""
    if not sought:
        return set()
    results = [step.observation for step in history[1:]] + [observation["observation"]]
    return {
        place
        for step, result in zip(history, results, strict=False)
        if sought <= content(result) and _names_another(result, sought, used)
        for place in command(step.action).things[-1:]
    }


def _names_another(text: str, sought: frozenset[str], used: frozenset[str]) -> bool:
    remainder = spaced(text)
    for thing in used:
        remainder = remainder.replace(f" {thing} ", " ")
    return sought <= set(remainder.split())


@lru_cache(maxsize=256)
def _mentions(notes: tuple[str, ...], actions: tuple[str, ...]) -> tuple[list[str], frozenset[str]]:
    """The listed actions that plain notes spell out: the advised in order, and the warned of."""
    advised, warned = [], set()
    for sentence in re.split(r"[.!?]\s|\n", "\n".join(notes)):
        found = sorted((spaced(sentence).find(spaced(a)), a) for a in actions if words(a))
        named = [action for position, action in found if position >= 0]
        if _WARNING.search(sentence):
            warned.update(named)
        else:
            advised += named
    return [action for action in advised if action not in warned], frozenset(warned)


@lru_cache(maxsize=4096)
def _luck(seed: int, action: str) -> int:
    """A tie-break that stays put when records are taken away."""
    return stable_seed(seed, action)
