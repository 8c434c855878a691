"""Reducing a success, however much it wandered, to its goals and the routes between them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from ..transcript import TakenAction, Trajectory
from .words import command, content, scenery, spaced, words

DIRECT_SHARE = 0.7
SAME_PAGE_SHARE = 0.7
TASK = "<the task>"
"""Stands in a query for the text of the task at hand."""


@dataclass(frozen=True, slots=True)
class Subgoal:
    """An action that the task needed, and the actions that led up to it."""

    action: str
    route: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class SolutionPlan:
    """How one task was solved.

    Attributes:
        task: That task's text.
        goals: The goals in order.
        ticks: The verbs that were used to tick options which the task names.
    """

    task: str
    goals: tuple[Subgoal, ...]
    ticks: tuple[str, ...] = ()

    @property
    def steps(self) -> tuple[str, ...]:
        return tuple(action for goal in self.goals for action in (*goal.route, goal.action))


@dataclass(frozen=True, slots=True)
class Need:
    """What a listed action must have to meet a goal. Its other words may differ.

    Attributes:
        verb: The goal's verb.
        subject: The task's words for what the action is done to.
        names: All the task's words that it must name.
        fresh: Whether it is done to a thing that no earlier goal has used, and so must be found.
    """

    verb: str
    subject: frozenset[str]
    names: frozenset[str]
    fresh: bool


@lru_cache(maxsize=4096)
def needs(plan: SolutionPlan) -> tuple[Need, ...]:
    asked = content(plan.task)
    commands = [command(goal.action) for goal in plan.goals]
    subjects = {word for parts in commands for word in parts.subject}
    # A place that the task names may also be, by chance, where something was found or done.
    # Its last use is taken for the one that the task means.
    meant = {word: parts.verb for parts in commands for word in parts.names}
    first_verb: dict[frozenset[str], str] = {}
    found: list[Need] = []
    for parts in commands:
        names = frozenset(w for w in parts.names & asked if w in subjects or meant[w] == parts.verb)
        subject = parts.subject & asked
        fresh = bool(subject) and first_verb.setdefault(subject, parts.verb) == parts.verb
        # Where a thing is found does not matter.
        if fresh and len(found) < len(commands) - 1:
            names = subject
        found.append(Need(parts.verb, subject, names or parts.names, fresh))
    return tuple(found)


def plan_of(success: Trajectory) -> SolutionPlan:
    """The plan behind a success.

    A goal is the last action, a query, or an action on a thing that the task names and that had
    to be found. Where the places could be seen from the start, any of them can be reached at once,
    so detours and undone goals go. Elsewhere any step may matter, and only the refused ones go.
    """
    asked = content(success.task)
    before = scenery(success.start, success.task)
    on_view = content(before)
    turns = [turn for turn in success.turns if turn.valid]
    places = [command(t.action).kinds[-1] for t in turns if command(t.action).kinds]
    direct = sum(content(place) <= on_view for place in places) > DIRECT_SHARE * len(places)
    goals: list[Subgoal] = []
    ticks: list[str] = []
    route: list[TakenAction] = []
    for number, turn in enumerate(turns, 1):
        parts = command(turn.action)
        after = scenery(turn.result, success.task)
        last = number == len(turns)
        query = _is_query(turn.action, before, after, asked)
        if not last and _is_tick(turn.action, before, after, success.task):
            ticks.append(parts.verb)
        elif last or query or parts.subject & asked - on_view:
            action = turn.action.replace(parts.argument, TASK) if query else turn.action
            # Steps on the goal's own thing are no detour.
            prepared = len(parts.things) > 1 and any(
                command(step.action).subject & parts.subject for step in route
            )
            way = _shortened(route, on_view) if direct and not prepared else route
            goals.append(Subgoal(action, tuple(step.action for step in way)))
            route = []
        else:
            route.append(turn)
        before = after
    if direct:
        goals = _without_abandoned(_without_undone(goals), asked)
    return SolutionPlan(success.task, tuple(goals), tuple(dict.fromkeys(ticks)))


def _is_query(action: str, before: str, after: str, asked: frozenset[str]) -> bool:
    """Whether the action typed in words of the task, and got a page of answers."""
    names = command(action).names
    typed = len(names - content(before)) >= 3 and len(names & asked) >= 2
    return typed and len(words(after)) > 2 * len(words(action)) + len(words(before))


def _is_tick(action: str, before: str, after: str, task: str) -> bool:
    """Whether the action chose a phrase of the task, and left the page much as it was."""
    argument = command(action).argument
    if not words(argument) or spaced(argument) not in spaced(task):
        return False
    was, now = content(before), content(after)
    return len(was & now) >= SAME_PAGE_SHARE * len(was | now)


def _shortened(route: Sequence[TakenAction], on_view: frozenset[str]) -> list[TakenAction]:
    """A route from its last arrival at a place that could be seen from the start."""
    for index in reversed(range(len(route))):
        parts = command(route[index].action)
        if (
            len(parts.things) == 1
            and parts.subject <= on_view
            and spaced(parts.things[0]) in spaced(route[index].result.partition(".")[0])
        ):
            while index and parts.things[0] in command(route[index - 1].action).things:
                index -= 1
            route = route[index:]
            break
    kept: list[TakenAction] = []
    told: set[str] = set()
    for turn in route:
        # A step that tells nothing new closes a loop, or was idle.
        if turn.result not in told:
            kept.append(turn)
        told.add(turn.result)
    return kept


def _without_undone(goals: Sequence[Subgoal]) -> list[Subgoal]:
    """If a thing gets the same verb twice, whatever was last done to it had undone the first."""
    kept: list[Subgoal] = []
    for goal in goals[:-1]:
        parts = command(goal.action)
        same_thing = [g for g in kept if command(g.action).things[:1] == parts.things[:1]]
        same_verb = [g for g in same_thing if command(g.action).verb == parts.verb]
        if not same_verb:
            kept.append(goal)
        elif same_thing[-1] is not same_verb[-1]:
            kept.remove(same_thing[-1])
    return [*kept, *goals[-1:]]


def _without_abandoned(goals: Sequence[Subgoal], asked: frozenset[str]) -> list[Subgoal]:
    """Of several things of one kind, keep those that ended as the last one did."""
    endings: dict[tuple[str, ...], tuple[str, frozenset[str]]] = {}
    for goal in goals:
        parts = command(goal.action)
        ending = (parts.verb, parts.names & asked)
        endings[parts.things[:1]] = endings[("kind", *parts.kinds[:1])] = ending
    return [
        goal
        for goal in goals
        if endings[command(goal.action).things[:1]]
        == endings[("kind", *command(goal.action).kinds[:1])]
    ]
