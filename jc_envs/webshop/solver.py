"""Winning a goal with knowledge of its target: search, open it, choose its options, buy."""

import re
from collections.abc import Mapping, Sequence

from .goals import Goal, Goals, Wish
from .reward import fulfils, reward
from .visit import RESULTS_PER_PAGE, selectable_options


def solve(goals: Goals, goal: Goal) -> list[str] | None:
    """Actions that score 1, or None if the target cannot be found or cannot score 1."""
    options = winning_options(goals, goal)
    if options is None:
        return None
    # The request comes first, because an agent that imitates this does not know the title.
    for text in (goal.request, goal.target.title, goal.target.searchable_text):
        action = search_action(text)
        results = goals.catalog.search(action.removeprefix("search"))
        if goal.number in results:
            turns = ["next >"] * (results.index(goal.number) // RESULTS_PER_PAGE)
            names = [*turns, goal.target.asin.lower(), *options, "buy now"]
            return [action, *(f"click[{name}]" for name in names)]
    return None


def search_action(text: str) -> str:
    """A valid search for any text."""
    words = re.sub(r"[\[\]]", " ", text).lower().removeprefix("find me ").split()
    return f"search[{' '.join(words) or ' '}]"


def winning_options(goals: Goals, goal: Goal) -> list[str] | None:
    """Options with which buying the target scores 1, if there are any."""
    chosen = _choose(goal.options, selectable_options(goal.target), {})
    if chosen is None:
        return None
    score = reward(goal, goal.target, chosen.values(), goals.prices.item(goal.number))
    return list(chosen.values()) if score == 1 else None


def _choose(
    wishes: Sequence[Wish], groups: Mapping[str, str], chosen: dict[str, str]
) -> dict[str, str] | None:
    """At most one value a group, fulfilling every wish: the very value asked for, if it will do."""
    if not wishes:
        return chosen
    wish, *rest = wishes
    asked = wish if isinstance(wish, str) else wish[1]
    for value in sorted(groups, key=asked.__ne__):
        if chosen.get(groups[value], value) == value and fulfils(value, wish):
            found = _choose(rest, groups, {**chosen, groups[value]: value})
            if found is not None:
                return found
    return None
