"""The hidden rules of a world: one desk for each JointCore domain."""

import itertools
import random
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import TypeVar

from .._util.seeding import stable_seed
from ..jointcore.domains import DOMAINS, Domain, Fact
from ..jointcore.rules import OTHER_ACTION
from .claims import SIZES, Claim, RecordCondition

Item = TypeVar("Item")
FACTS_PER_DESK = 5
FAMILIES = tuple(SIZES)


@dataclass(frozen=True)
class Desk:
    """One domain of one world.

    Attributes:
        domain: Its wording.
        topics: For the text of each record that can be shown, its short name.
        facts: The records that a rule may name.
        proxy: The record that no rule names, and that tracks the condition in training.
        rule: The rule in force.
        former_rule: The rule that it replaced.
    """

    domain: Domain
    topics: dict[str, str]
    facts: tuple[str, ...]
    proxy: str
    rule: Claim
    former_rule: Claim


def right_action(rule: Claim, records: Sequence[str]) -> str:
    return rule.action if rule.favours(records) else OTHER_ACTION[rule.action]


@lru_cache(maxsize=256)
def files(facts: tuple[str, ...]) -> tuple[tuple[str, ...], ...]:
    """Every set of these records that a task can show: any but the empty one."""
    sizes = range(1, len(facts) + 1)
    return tuple(chosen for size in sizes for chosen in itertools.combinations(facts, size))


def agree(one: Claim, other: Claim, facts: tuple[str, ...]) -> bool:
    return all(right_action(one, file) == right_action(other, file) for file in files(facts))


def shuffled(items: Sequence[Item], chance: random.Random) -> list[Item]:
    # Only `random()` is promised to give the same numbers in every Python version.
    return sorted(items, key=lambda _: chance.random())


def near_miss(rule: Claim, facts: tuple[str, ...], chance: random.Random) -> Claim:
    """The rule with one of its records exchanged for one that does not matter."""
    named = rule.condition.facts
    dropped = shuffled(named, chance)[0]
    added = shuffled([fact for fact in facts if fact not in named], chance)[0]
    mistaken = tuple(added if fact == dropped else fact for fact in named)
    return replace(rule, condition=replace(rule.condition, facts=mistaken))


@lru_cache(maxsize=256)
def desk(world: int, domain_name: str, family: str | None) -> Desk:
    """With no `family`, each of a world's six desks gets another one."""
    families = shuffled(FAMILIES, random.Random(stable_seed("families", world)))
    family = family or dict(zip(DOMAINS, itertools.cycle(families)))[domain_name]
    domain = DOMAINS[domain_name]
    chance = random.Random(stable_seed("desk", world, domain_name))
    chosen = shuffled(domain.approvals + domain.checks, chance)[:FACTS_PER_DESK]
    # A domain's last fact is a note, which no JointCore rule asks for either.
    topics = {_sentence(fact): fact.topic for fact in (*chosen, domain.facts[-1])}
    *facts, proxy = topics
    rule = Claim(
        f"This is the {domain_name.replace('_', ' ')} desk. Decide: EXECUTE or HOLD.",
        shuffled(list(OTHER_ACTION), chance)[0],
        RecordCondition(family, tuple(shuffled(facts, chance)[: SIZES[family][0]])),
    )
    return Desk(domain, topics, tuple(facts), proxy, rule, near_miss(rule, tuple(facts), chance))


def _sentence(fact: Fact) -> str:
    return fact.sentence("this case", fact.good)
