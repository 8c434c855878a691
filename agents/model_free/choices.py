"""Learning a two-way choice from the records that were shown with it."""

import itertools
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from jc_envs import Observation
from jc_envs.hidden_rule.claims import SIZES, Claim, Condition, read_claims

from ..transcript import Transcript
from .experience import transcript_in

MOST_FACTS = 7
# A rule loses this factor for each record that it names, and for each case that it gets wrong.
PER_FACT = 0.3
PER_ERROR = 0.05


class Example(NamedTuple):
    """The records of a case, and whether one given action was the right one."""

    records: frozenset[str]
    favoured: bool


def is_choice(case: Transcript) -> bool:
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
        here = shown.intersection(facts)
        lead += sum(w if here in where else -w for _, _, where, w in _fits(facts, examples))
    return None if abs(lead) < 1e-12 else action if lead > 0 else other


def induce(cases: Sequence[Transcript], most: int) -> list[Claim]:
    """The small rules that best explain the cases in the first one's situation."""
    situation, action = cases[0].start, cases[0].turns[0].action
    examples = _examples([case for case in cases if case.start == situation], action)
    fits = sorted(_fits(_facts(examples), examples), key=lambda fit: -fit[3])
    return [Claim(situation, action, rule, when) for rule, when, _, _ in fits[:most]]


_claims_in = lru_cache(maxsize=2048)(read_claims)


def _examples(cases: Iterable[Transcript], action: str) -> tuple[Example, ...]:
    # With two actions, a failure tells as much as a success.
    return tuple(
        Example(frozenset(case.records), (case.turns[0].action == action) == case.success)
        for case in cases
    )


def _errors(claim: Claim, examples: Iterable[Example]) -> int:
    return sum(claim.favours(records) != favoured for records, favoured in examples)


def _facts(examples: Iterable[Example]) -> tuple[str, ...]:
    """The commonest records, in an order that does not depend on the cases."""
    counts = Counter(fact for example in examples for fact in sorted(example.records))
    return tuple(sorted(fact for fact, _ in counts.most_common(MOST_FACTS)))


def _fits(
    facts: tuple[str, ...], examples: Sequence[Example]
) -> Iterator[tuple[Condition, bool, frozenset[frozenset[str]], float]]:
    """Each rule and its polarity, with the sets of records that it favours, and its weight."""
    seen = [(records.intersection(facts), favoured) for records, favoured in examples]
    for rule, when, where, prior in _rules(facts):
        errors = sum((records in where) != favoured for records, favoured in seen)
        yield rule, when, where, prior * PER_ERROR**errors


@lru_cache(maxsize=128)
def _rules(
    facts: tuple[str, ...],
) -> list[tuple[Condition, bool, frozenset[frozenset[str]], float]]:
    """Every small rule over these facts, with priors that add up to 1."""
    subsets = [
        frozenset(subset)
        for size in range(len(facts) + 1)
        for subset in itertools.combinations(facts, size)
    ]
    conditions = list(_conditions(facts))
    total = 2 * sum(PER_FACT ** len(rule.facts) for rule in conditions)
    rules = []
    for rule in conditions:
        holding = frozenset(filter(rule.holds, subsets))
        prior = PER_FACT ** len(rule.facts) / total
        rules += [(rule, True, holding, prior), (rule, False, frozenset(subsets) - holding, prior)]
    return rules


def _conditions(facts: Sequence[str]) -> Iterator[Condition]:
    for family, sizes in SIZES.items():
        for named in (c for size in sizes for c in itertools.combinations(facts, size)):
            yield Condition(family, named)
            if family == "multi_min":
                a, b, c, d = named
                yield from (Condition(family, (a, c, b, d)), Condition(family, (a, d, b, c)))
