"""Guidance and abstractions, induced from episodes with no model."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

from jc_envs import Episode, Task, UsageError
from jc_envs._util.seeding import stable_seed
from jc_envs.errors import unknown
from jc_envs.usage import count_call

from ..transcript import Trajectory, trajectory_of
from .advice import Advice, write_advice
from .alignment import adapt
from .choices import induce, is_choice
from .experience import doubt, ranked, sightings
from .plans import SolutionPlan, plan_of
from .words import content, pattern

MODES = ("imitation", "strategic", "corrective")
MOST_PLANS = 3
MOST_PLACES = 4
MOST_AVOIDED = 6


class ModelFreeSynthesizer:
    """Writes advice in English from the episodes that it is given, and from nothing else.

    - ``imitation``: the action patterns of up to three successes, each with the steps that it
      depended on.
    - ``strategic``: the best-fitting plan, and where the task's things were seen.
    - ``corrective``: what failures did and no success did, and one success for contrast.

    Where each episode is one choice made from records, it writes the small rules that fit best.
    """

    def guide(
        self, mode: str, task: Task, successes: Sequence[Episode], failures: Sequence[Episode]
    ) -> str:
        if mode not in MODES:
            raise unknown("mode of guidance", mode, MODES)
        count_call()
        most = MOST_PLANS if mode == "imitation" else 1
        if cases := _choices([*successes, *failures]):
            cases.sort(key=lambda case: case.start != task.observation)
            return "\n".join(map(str, induce(cases, most)))
        plans = tuple(_for_task(successes, task.text)[:most])
        places = _places(content(task.text), successes) if mode == "strategic" else ()
        avoid = _mistakes(successes, failures) if mode == "corrective" else ()
        return write_advice(Advice(plans, places, avoid))

    def abstract(self, successes: Sequence[Episode], failures: Sequence[Episode]) -> Sequence[str]:
        count_call()
        episodes = [*successes, *failures]
        if cases := _choices(episodes):
            situations = dict.fromkeys(case.start for case in cases)
            groups = ([case for case in cases if case.start == start] for start in situations)
            return [str(claim) for group in groups for claim in induce(group, 1)]
        plans = _one_per_kind(successes)
        sought = frozenset().union(*(content(episode.task) for episode in episodes))
        places = _places(sought, episodes)
        return [write_advice(Advice((plan,), places)) for plan in plans[:MOST_PLANS]]


def misleading_abstraction(episodes: Sequence[Episode], seed: int = 0) -> str:
    """The successes' plans, each with two neighbouring goals exchanged or with one left out."""
    plans = []
    for plan in _one_per_kind([episode for episode in episodes if episode.success]):
        if len(plan.goals) > 1:
            goals = list(plan.goals)
            place, drop = divmod(stable_seed(seed, plan.task) % (2 * len(goals) - 2), 2)
            goals[place : place + 2] = [goals[place + 1], goals[place]][: 2 - drop]
            plans.append(replace(plan, goals=tuple(goals)))
    if not plans:
        raise UsageError(
            "There is no plan to corrupt: no episode is a success with two goals or more. "
            "Give more demonstrations, or plant a text of your own."
        )
    return write_advice(Advice(tuple(plans)))


def _choices(episodes: Sequence[Episode]) -> list[Trajectory]:
    """The episodes as single choices made from records, if that is what they are."""
    if any(len(e.steps) != 1 for e in episodes) or not any(e.records for e in episodes):
        return []
    return list(filter(is_choice, map(trajectory_of, episodes)))


def _for_task(successes: Sequence[Episode], task: str) -> list[SolutionPlan]:
    """The best-fitting plans. One that fits exactly is put in the task's own words."""
    fits = []
    for plan in _plans(successes):
        adapted, misfit = adapt(plan, task)
        fits.append((plan if misfit else adapted, misfit))
    return ranked(fits)


def _one_per_kind(successes: Sequence[Episode]) -> list[SolutionPlan]:
    """The most promising plans, less those for a task that an earlier one fits exactly."""
    plans: list[SolutionPlan] = []
    for plan in sorted(_plans(successes), key=lambda plan: doubt(plan, 0)):
        if all(adapt(kept, plan.task)[1] for kept in plans):
            plans.append(plan)
    return plans


def _plans(successes: Sequence[Episode]) -> list[SolutionPlan]:
    plans = map(plan_of, map(trajectory_of, successes))
    return [plan for plan in plans if plan.goals]


def _places(
    sought: Iterable[str], episodes: Sequence[Episode]
) -> tuple[tuple[str, tuple[str, ...]], ...]:
    seen: dict[str, Counter[str]] = {word: Counter() for word in sorted(sought)}
    for case in map(trajectory_of, episodes):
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
