"""Guidance and abstractions, induced from episodes with no model."""

from collections import Counter
from collections.abc import Iterable, Sequence

from jc_envs import Episode, Task
from jc_envs.errors import unknown
from jc_envs.usage import count_call

from ..transcript import Transcript, transcript_of
from .advice import Advice, write_advice
from .alignment import adapt
from .experience import ranked, sightings
from .plans import Goal, Plan, needs, plan_of
from .words import command, content, pattern

MODES = ("imitation", "strategic", "corrective")
MOST_PLANS = 3
MOST_PLACES = 4
MOST_AVOIDED = 6


class ModelFreeSynthesizer:
    """Writes advice in English from the episodes that it is given, and from nothing else.

    - ``imitation``: the action patterns of the best-fitting successes, with the steps that led to
      each.
    - ``strategic``: the subgoals of the best-fitting successes, and where their things were seen.
    - ``corrective``: what failures did and no success did, and one success for contrast.
    """

    def guide(
        self, mode: str, task: Task, successes: Sequence[Episode], failures: Sequence[Episode]
    ) -> str:
        if mode not in MODES:
            raise unknown("mode of guidance", mode, MODES)
        count_call()
        plans = ranked([adapt(plan, task.text) for plan in plans_of(successes)])[:MOST_PLANS]
        if mode == "imitation":
            return write_advice(Advice(tuple(plans)))
        if mode == "strategic":
            places = _places(content(task.text), successes)
            return write_advice(Advice(tuple(plans), places))
        return write_advice(Advice(tuple(plans[:1]), avoid=_mistakes(successes, failures)))

    def abstract(self, successes: Sequence[Episode], failures: Sequence[Episode]) -> Sequence[str]:
        count_call()
        plans: list[Plan] = []
        for plan in sorted(plans_of(successes), key=lambda plan: len(plan.goals)):
            if all(adapt(kept, plan.task)[1] for kept in plans):
                plans.append(plan)
        episodes = [*successes, *failures]
        sought = frozenset().union(*(content(episode.task) for episode in episodes))
        places = _places(sought, episodes)
        return [write_advice(Advice((plan,), places)) for plan in plans[:MOST_PLANS]]


def plans_of(successes: Sequence[Episode]) -> list[Plan]:
    plans = (
        plan_of(transcript_of(episode), listed=any(step.actions for step in episode.steps))
        for episode in successes
    )
    return [plan for plan in plans if plan.goals]


def _places(
    sought: Iterable[str], episodes: Sequence[Episode]
) -> tuple[tuple[str, tuple[str, ...]], ...]:
    seen: dict[str, Counter[str]] = {word: Counter() for word in sorted(sought)}
    for case in map(transcript_of, episodes):
        for word, kinds in sightings(case.task, case.start, case.turns).items():
            if word in seen:
                seen[word].update(kinds)
    return tuple(
        (word, tuple(kind for kind, _ in kinds.most_common(MOST_PLACES)))
        for word, kinds in seen.items()
        if kinds
    )


def _mistakes(successes: Sequence[Episode], failures: Sequence[Episode]) -> tuple[str, ...]:
    """The actions on which failures spent most steps, of those whose pattern no success has."""
    good = {pattern(step.action) for episode in successes for step in episode.steps}
    steps = [step for episode in failures for step in episode.steps]
    spent = Counter(pattern(step.action) for step in steps if pattern(step.action) not in good)
    example = {pattern(step.action): step.action for step in steps}
    return tuple(example[shape] for shape, _ in spent.most_common(MOST_AVOIDED))
