"""Which policies may be ranked, and how those stand. A figure is true, or it is not ranked.

Every table, plot, verdict, sweep, study and exit code follows `why_unranked`.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from jc_envs.chat.structured import LOST_REPLIES

from ..planning.description import About
from .model import PolicyResult, Summary
from .outcomes import Values
from .wording import counted, listed

MOST_WITHOUT_ANSWER = 0.1
"""The share of a policy's answers that may be empty or end at our own token limit."""


@dataclass(frozen=True)
class Standing:
    """The ranked policies on one figure. Those in neither list are significantly behind.

    Attributes:
        level: `best`, and the policies that reach the very same figure.
        tied: The others that a test could not tell from `best`, the closest first.
        untested: The others whose difference from `best` could not be tested, the closest first.
        runner_up: The closest policy that is not level with `best`.
    """

    best: str
    level: list[str]
    tied: list[str]
    untested: list[str]
    runner_up: str | None


def why_unranked(policy: PolicyResult, about: About) -> str | None:
    """Why a policy's figures do not measure that policy, and what to do. None if they do."""
    return " ".join(_reasons(policy, about)) or None


def _reasons(policy: PolicyResult, about: About) -> Iterator[str]:
    if not policy.complete:
        yield (
            f"{policy.missing:,} of its {policy.missing + policy.episodes:,} held-out episodes are "
            f"missing, with {counted(policy.errors, 'error')}, and at most {about.max_missing:.0%} "
            "may be. The page shows each error. If its cause has passed, go on with the run. "
            "If you mend your own code, start anew with another --out."
        )
    if policy.memory_error and policy.missing:
        yield (
            f"Its memory raised an error while it learned ({policy.memory_error:.120}), and so "
            "played no further tasks. Mend that, and go on with the run."
        )
    trained = policy.training_missing + sum(each.episodes for each in policy.rounds)
    if policy.training_missing > about.max_missing * trained:
        yield (
            f"{policy.training_missing:,} of its {trained:,} training episodes are missing, so its "
            "memory learned less than it should. Mend their errors, and go on with the run."
        )
    if policy.learned_held_out:
        yield (
            f"It had met {policy.learned_held_out:,} of the {about.eval_tasks:,} held-out tasks "
            "before the run. Build it from the train split only."
        )
    if policy.memory_facts and policy.memory_facts.changed_by_recall:
        yield (
            "Its memory changed while it was tested and could not be put back, so it learned from "
            "held-out tasks. Make recall() change nothing, or use --protocol online."
        )
    if lost := policy.times("dropped_records") + policy.times("cut_records"):
        yield (
            f"{counted(lost, 'record')} did not fit the model's context, so the model did not see "
            "what the policy chose. Use a larger context, or show less with --memory-budget or a "
            "pruner."
        )
    if without_answers := _without_answers(policy):
        yield without_answers
    if (lost := policy.times(LOST_REPLIES)) > MOST_WITHOUT_ANSWER * policy.writing_calls:
        yield (
            f"{lost:,} of the {policy.writing_calls:,} replies that the model wrote for its memory "
            "or keeper were lost, because they were empty or ended at our own token limit. Check "
            "the model's server, or raise synthesis_tokens or the memory's reply_tokens."
        )


def _without_answers(policy: PolicyResult) -> str | None:
    """A memory that learned from empty answers is no better measured than one that gave them."""
    calls = round((policy.model_calls or 0) * policy.episodes)
    training_calls = round(policy.training_calls_per_seed * len(policy.by_seed))
    return _too_many_lost("answers", policy.events, calls) or _too_many_lost(
        "answers in training", policy.training_events, training_calls
    )


def _too_many_lost(what: str, events: Mapping[str, int], calls: int) -> str | None:
    if answers := events.get("answers"):
        empty = events.get("empty_answers", 0) / answers
        at_limit = events.get("answers_at_limit", 0) / answers
    else:
        # A user's actor or agent counts no answers, and sets its own limit on a reply.
        empty, at_limit = events.get("empty_replies", 0) / max(calls, 1), 0.0
    if round(empty + at_limit, 10) <= MOST_WITHOUT_ANSWER:
        return None
    faults, remedies = [], []
    if empty:
        faults.append(f"{empty:.0%} were empty")
        remedies.append("check the model's server")
    if at_limit:
        faults.append(f"{at_limit:.0%} ended at our own token limit")
        remedies.append("raise that limit in the actor's settings")
    return f"Of its {what}, {listed(faults)}. {listed(remedies).capitalize()}."


def shared_means(tables: Mapping[str, Values], missing: Mapping[str, Values]) -> dict[str, float]:
    """Each policy's mean over the tasks that all of them finished.

    Episodes do not go missing at random, so a policy must not lead because it lacks hard tasks.

    Args:
        tables: By label, one figure by seed and task.
        missing: By label, 1 where an episode should be in that table and is not.
    """
    finished = sum((table.sum(axis=0) for table in missing.values()), np.zeros(1)) == 0
    tasks = finished if finished.any() else slice(None)
    return {label: float(np.nanmean(table[:, tasks])) for label, table in tables.items()}


def standing(summary: Summary, quality: str) -> Standing | None:
    """How the ranked policies stand on a figure of `shared_means`. None if none has it."""
    means = {label: round(mean, 10) for label, mean in summary.shared_means[quality].items()}
    if not means:
        return None

    def place(label: str) -> tuple[float, ...]:
        errors = summary.policies[label].times("policy_errors")
        return -means[label], errors, *expense(summary, label)

    best, *others = sorted(means, key=place)
    tied, untested = [], []
    for label in others:
        test = summary.difference(quality, best, label)
        if test is None or test.p_holm is None:
            untested.append(label)
        elif not (test.significant and test.difference > 0):
            tied.append(label)
    level = [label for label in means if means[label] == means[best]]
    runner_up = next((label for label in others if label not in level), None)
    return Standing(best, level, tied, untested, runner_up)


def expense(summary: Summary, label: str) -> tuple[float, ...]:
    """The order among equals: fewer calls first, then less memory shown."""
    return amount(summary, label, "model_calls"), amount(summary, label, "memory_cost")


def amount(summary: Summary, label: str, name: str) -> float:
    """A cost, rounded so that the last bits of a sum decide nothing. An unknown one is highest."""
    cost = summary.policies[label].figure(name)
    return math.inf if cost is None else round(cost, 10)


def main_cost(summary: Summary) -> str:
    """The figure that quality is weighed against: dollars, else tokens, else the memory read.

    It is one that every policy has, so that an unknown cost never passes for the lowest.
    """
    for name in ("usd", "total_tokens"):
        costs = [row.figure(name) for row in summary.sound.values() if row.steps is not None]
        if None not in costs and any(costs):
            return name
    return "memory_read"


def frontier(summary: Summary) -> list[str]:
    """The ranked policies that no other beats on both quality and `main_cost`, cheapest first."""
    cost, quality = main_cost(summary), summary.shared_means[summary.about.headline]
    found: list[str] = []
    points = {
        label: (amount(summary, label, cost), round(quality[label], 10)) for label in summary.ranked
    }
    for label in sorted(points, key=lambda label: (points[label][0], -points[label][1])):
        last = points[found[-1]] if found else None
        if last is None or points[label] == last or points[label][1] > last[1]:
            found.append(label)
    return found
