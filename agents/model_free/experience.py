"""What the shown records, taken together, say about the task at hand."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from jc_envs.hidden_rule.claims import read_claims

from ..transcript import TakenAction, Trajectory, read_trajectory
from .advice import Advice, read_advice
from .alignment import adapt
from .plans import SolutionPlan, needs, plan_of
from .words import command, content, pattern, scenery


@dataclass(frozen=True, slots=True)
class Experience:
    """The records of one observation, adapted to its task.

    Attributes:
        plans: The distinct plans, the most promising first.
        places: For each word of the task, a weight for each kind of place where it was seen.
        finds: How often each pattern of action led to a thing that had to be found.
        paths: The steps of every plan as they were taken, with no word swapped.
        avoid: The patterns of action that the records warn of.
        notes: The records that are no trajectory, advice or claim.
    """

    plans: tuple[SolutionPlan, ...]
    places: Mapping[str, Mapping[str, float]]
    finds: Mapping[tuple[str, ...], int]
    paths: tuple[tuple[str, ...], ...]
    avoid: frozenset[tuple[str, ...]]
    notes: tuple[str, ...]


@lru_cache(maxsize=1024)
def experience(task: str, texts: tuple[str, ...], listed: bool) -> Experience:
    adapted: list[tuple[SolutionPlan, int]] = []
    places: dict[str, dict[str, float]] = {word: {} for word in content(task)}
    avoid: set[tuple[str, ...]] = set()
    paths = []
    notes = []
    for text in texts:
        advice = _advice_in(text)
        if advice is None:
            notes.append(text)
            continue
        adapted += [adapt(plan, task, listed) for plan in advice.plans]
        paths += [plan.steps for plan in advice.plans]
        avoid.update(map(pattern, advice.avoid))
        for word, kinds in advice.places:
            for rank, kind in enumerate(kinds if word in places else ()):
                places[word][kind] = places[word].get(kind, 0.0) + 2 / (2 + rank)
    finds = Counter(
        pattern(action)
        for plan, _ in adapted
        for goal, need in zip(plan.goals, needs(plan), strict=True)
        for action in (goal.route if need.fresh else ())
    )
    plans = sorted(
        ranked(adapted), key=lambda plan: any(pattern(g.action) in avoid for g in plan.goals)
    )
    return Experience(tuple(plans), places, finds, tuple(paths), frozenset(avoid), tuple(notes))


def doubt(plan: SolutionPlan, misfit: int) -> tuple[int, int, int]:
    """The order of plans. A success that never used what its task names may have been luck."""
    unused = content(plan.task).difference(*(need.names for need in needs(plan)))
    return misfit, 0 if misfit else len(unused), len(plan.goals)


def ranked(adapted: Sequence[tuple[SolutionPlan, int]]) -> list[SolutionPlan]:
    """One plan for each distinct list of needs, the most promising first."""
    # A case that had no options to tick says nothing against ticking them.
    ticks = tuple(sorted({verb for plan, _ in adapted for verb in plan.ticks}))
    distinct: dict[object, SolutionPlan] = {}
    for plan, _ in sorted(adapted, key=lambda pair: doubt(*pair)):
        distinct.setdefault(needs(plan), replace(plan, ticks=ticks))
    return list(distinct.values())


def sightings(task: str, start: str, turns: Iterable[TakenAction]) -> dict[str, Counter[str]]:
    """For each word, the kinds of places at which it first came into view."""
    known = content(scenery(start, task))
    seen: dict[str, Counter[str]] = {}
    told: set[tuple[str, str]] = set()
    handled: set[str] = set()
    for turn in turns:
        parts = command(turn.action)
        if len(parts.things) > 1:
            # Where the agent itself has put a thing says nothing of where such things lie.
            handled |= parts.subject
        elif parts.things and turn.valid and parts.subject <= known:
            for word in sorted(content(turn.result) - known - handled):
                if (word, parts.things[0]) not in told:
                    told.add((word, parts.things[0]))
                    seen.setdefault(word, Counter())[parts.kinds[0]] += 1
    return seen


@lru_cache(maxsize=2048)
def transcript_in(text: str) -> Trajectory | None:
    return read_trajectory(text)


@lru_cache(maxsize=2048)
def _advice_in(text: str) -> Advice | None:
    case = transcript_in(text)
    if case is None:
        advice = read_advice(text)
        return advice if advice != Advice() or read_claims(text) else None
    plan = plan_of(case) if case.success else None
    seen = sightings(case.task, case.start, case.turns)
    return Advice(
        (plan,) if plan and plan.goals else (),
        tuple((word, tuple(k for k, _ in kinds.most_common())) for word, kinds in seen.items()),
    )
