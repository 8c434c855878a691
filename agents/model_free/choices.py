"""Learning a two-way choice from the records that were shown with it."""

import itertools
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from jc_envs import Observation
from jc_envs.hidden_rule.claims import SIZES, Claim, RecordCondition, read_claims

from ..transcript import Trajectory
from .experience import transcript_in

MOST_FACTS = 7
# A rule loses this factor for each record that it names, and for each case that it gets wrong.
PER_FACT = 0.3
PER_ERROR = 0.05


class ChoiceExample(NamedTuple):
    """The records of a case, and whether one given action was the right one."""

    records: frozenset[str]
    favoured: bool


def is_choice(case: Trajectory) -> bool:
    return len(case.turns) == 1 and case.turns[0].valid


def choose(observation: Observation) -> str | None:
    """The vote of the shown claims and of all small rules, weighted by their fit to the cases."""
    if len(observation["actions"]) != 2:
        return None
    action, other = observation["actions"]
    situation = observation["observation"]
    texts = [record.text for record in observation["memory"]]
    cases = [
        case
        for case in map(transcript_in, texts)
        if case and is_choice(case) and case.start == situation
    ]
    examples = _examples(cases, action)
    claims = [
        Claim(situation, action, claim.condition, claim.when == (claim.action == action))
        for text in texts
        for claim in _claims_in(text)
        if claim.situation == situation and claim.action in (action, other)
    ]
    voters = [
        (claim.condition, claim.when, PER_ERROR ** _errors(claim, examples) / (1 + rank))
        for rank, claim in enumerate(claims)
    ]
    shown = frozenset(texts)
    facts = _facts(examples)
    lead = sum(w if rule.holds(shown) == when else -w for rule, when, w in voters)
    if facts:
        rules, weights = _fits(facts, examples)
        lead += sum(np.where(rules.favours[shown.intersection(facts)], weights, -weights).tolist())
    return None if abs(lead) < 1e-12 else action if lead > 0 else other


def induce(cases: Sequence[Trajectory], most: int) -> list[Claim]:
    """The small rules that best explain the cases in the first one's situation."""
    situation, action = cases[0].start, cases[0].turns[0].action
    examples = _examples([case for case in cases if case.start == situation], action)
    rules, weights = _fits(_facts(examples), examples)
    best = np.argsort(-weights, kind="stable")[:most]
    return [Claim(situation, action, *rules.conditions[place]) for place in best]


_claims_in = lru_cache(maxsize=2048)(read_claims)


def _examples(cases: Iterable[Trajectory], action: str) -> tuple[ChoiceExample, ...]:
    # With two actions, a failure tells as much as a success.
    return tuple(
        ChoiceExample(frozenset(case.records), (case.turns[0].action == action) == case.success)
        for case in cases
    )


def _errors(claim: Claim, examples: Iterable[ChoiceExample]) -> int:
    return sum(claim.favours(records) != favoured for records, favoured in examples)


def _facts(examples: Iterable[ChoiceExample]) -> tuple[str, ...]:
    """The commonest records, in an order that does not depend on the cases."""
    counts = Counter(fact for example in examples for fact in sorted(example.records))
    return tuple(sorted(fact for fact, _ in counts.most_common(MOST_FACTS)))


class _Rules(NamedTuple):
    """Conditions with their polarity, and for each set of records, which of them favour it."""

    conditions: list[tuple[RecordCondition, bool]]
    favours: dict[frozenset[str], NDArray[np.bool_]]
    priors: NDArray[np.float64]


def _fits(
    facts: tuple[str, ...], examples: Sequence[ChoiceExample]
) -> tuple[_Rules, NDArray[np.float64]]:
    """The rules over these facts, and the weight of each."""
    rules = _rules(facts)
    errors = np.zeros(len(rules.conditions), dtype=np.intp)
    for records, favoured in examples:
        errors += rules.favours[records.intersection(facts)] != favoured
    penalties = np.array([PER_ERROR**count for count in range(len(examples) + 1)])
    return rules, rules.priors * penalties[errors]


@lru_cache(maxsize=512)
def _rules(facts: tuple[str, ...]) -> _Rules:
    """Every small rule over these facts, with priors that add up to 1."""
    subsets, table = _truth_table(len(facts))
    conditions = list(_conditions(facts))
    total = 2 * sum(PER_FACT ** len(rule.facts) for rule in conditions)
    return _Rules(
        [(rule, when) for rule in conditions for when in (True, False)],
        {frozenset(facts[i] for i in own): row for own, row in zip(subsets, table, strict=True)},
        np.repeat([PER_FACT ** len(rule.facts) / total for rule in conditions], 2),
    )


@cache
def _truth_table(size: int) -> tuple[list[tuple[int, ...]], NDArray[np.bool_]]:
    """It is the same for any facts of that number."""
    subsets = [own for n in range(size + 1) for own in itertools.combinations(range(size), n)]
    conditions = list(_conditions([str(place) for place in range(size)]))
    table = [
        [rule.holds(names) == when for rule in conditions for when in (True, False)]
        for names in (set(map(str, own)) for own in subsets)
    ]
    return subsets, np.array(table, dtype=bool)


def _conditions(facts: Sequence[str]) -> Iterator[RecordCondition]:
    for family, sizes in SIZES.items():
        for named in (c for size in sizes for c in itertools.combinations(facts, size)):
            yield RecordCondition(family, named)
            if family == "multi_min":
                a, b, c, d = named
                yield from (
                    RecordCondition(family, (a, c, b, d)),
                    RecordCondition(family, (a, d, b, c)),
                )
