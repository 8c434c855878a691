"""Generating tasks: a rule, the records that bear on it, and distractors."""

import math
import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from statistics import NormalDist
from typing import NamedTuple, TypeVar

from jc_envs._util.seeding import stable_seed
from jc_envs.errors import UsageError, unknown
from jc_envs.records import Record

from .domains import DOMAINS, Domain, Fact
from .oracle import Oracle
from .rules import FAMILIES, Rule, alternatives

Item = TypeVar("Item")
# Of the random module, only `random()` is promised to give the same values in every Python.
Chance = Callable[[], float]

MAX_SUPPORT = 8
MAX_RECORDS = 1_000_000
PUBLISHED_HORIZONS = (1, 4, 8, 16)
MASKS = ("UNKNOWN", "PENDING", "counterfactual")
_Statement = tuple[Fact, str, str]  # The fact, its subject and its value.


@dataclass(frozen=True, slots=True)
class JointCoreTask:
    """One generated task.

    Attributes:
        rule: Has the family, the domain, the task's `text`, and the `condition` in plain words.
        records: The full memory, in the order shown.
        support: The position of the record for each of the rule's facts.
        oracle: The ground truth.
    """

    rule: Rule
    records: tuple[Record, ...]
    support: tuple[int, ...]
    oracle: Oracle
    _statements: Sequence[_Statement]

    def masked(self, mask: str) -> tuple[Record, ...]:
        """Every record with its value replaced: by UNKNOWN, PENDING, or the ``counterfactual``."""
        if mask not in MASKS:
            raise unknown("mask", mask, MASKS)
        masked = []
        for record, (fact, subject, value) in zip(self.records, self._statements, strict=True):
            opposite = fact.bad if value == fact.good else fact.good
            text = fact.sentence(subject, opposite if mask == "counterfactual" else mask)
            masked.append(Record(record.id, text, record.cost, record.relevance))
        return tuple(masked)


def check_sizes(family: str, n_records: int, support_size: int) -> None:
    """Refuse sizes from which the family can make no task."""
    fewest = 2 if family in ("multi_min", "stale") else 1
    if not fewest <= support_size <= MAX_SUPPORT:
        raise UsageError(
            f"support_size is {support_size}. The {family} family takes {fewest} to {MAX_SUPPORT}."
        )
    fewest = 1 if family == "singleton" else support_size + (family == "proxy")
    if not fewest <= n_records <= MAX_RECORDS:
        raise UsageError(
            f"n_records is {n_records}. With support_size={support_size}, the {family} family "
            f"takes {fewest} to {MAX_RECORDS:,}."
        )


def make_task(
    family: str,
    domain: str,
    n_records: int,
    support_size: int,
    seed: int,
    *,
    holds: bool = True,
    separation: float | None = None,
) -> JointCoreTask:
    """The task that the arguments fix, in every process. The defaults are the published settings.

    Args:
        holds: Whether the condition holds on the full memory.
        separation: If given, relevance is noisy and all costs are 1 to 12. It is the lead of the
            support over the distractors in relevance, in standard deviations.
    """
    check_sizes(family, n_records, support_size)
    chance = random.Random(seed).random
    wording = DOMAINS[domain]
    number = 1000 + int(chance() * 8000)
    facts = _rule_facts(family, wording, support_size, chance)
    action = "EXECUTE" if chance() < 0.5 else "HOLD"
    rule = Rule(family, wording, wording.subject.format(number), facts, action)

    # The support comes first, then the proxy, until the shuffle.
    values = _support_values(rule, holds, chance)
    statements = [(fact, rule.subject, value) for fact, value in zip(facts, values, strict=True)]
    statements += _distractors(rule, number, n_records - len(facts), chance)
    weights = _weights(family, len(facts), n_records, separation, chance)
    order = shuffled(range(n_records), chance)
    if family == "multi_min":
        # As in the published conditions, channel A stands before channel B.
        in_turn = iter(range(len(facts)))
        order = [next(in_turn) if source < len(facts) else source for source in order]
    shown = [statements[source] for source in order]
    records = tuple(
        Record(f"r{place}", fact.sentence(subject, value), *weights[source])
        for place, (source, (fact, subject, value)) in enumerate(zip(order, shown, strict=True), 1)
    )
    support = tuple(map(order.index, range(len(facts))))
    return JointCoreTask(rule, records, support, Oracle(rule, records, support, holds), shown)


class Condition(NamedTuple):
    """One cell of the published grid. There, the horizon is only a label."""

    family: str
    domain: str
    n_records: int
    support_size: int
    horizon: int
    seed_block: int

    def task(self, seed: int = 0, separation: float | None = None) -> JointCoreTask:
        """The cell's task, by default as published. Another `seed` redraws the whole grid."""
        sizes = self.n_records, self.support_size
        own_seed = stable_seed("grid", seed, *self)
        return make_task(self.family, self.domain, *sizes, own_seed, separation=separation)


def published_grid() -> Iterator[Condition]:
    """The 6,912 conditions of the paper's exact stage."""
    cells = product(FAMILIES, DOMAINS, (8, 16, 32, 64), (2, 4), PUBLISHED_HORIZONS, range(4))
    return map(Condition._make, cells)


def pick(items: Sequence[Item], chance: Chance) -> Item:
    return items[int(chance() * len(items))]


def shuffled(items: Sequence[Item], chance: Chance) -> list[Item]:
    return sorted(items, key=lambda _: chance())


def _rule_facts(family: str, domain: Domain, size: int, chance: Chance) -> tuple[Fact, ...]:
    if family == "singleton":
        return (pick(domain.approvals, chance),)
    if family == "stale":
        checks = shuffled(domain.checks, chance)[: size - 2]
        return pick(domain.approvals, chance), *checks, domain.block
    pools = {"or": domain.approvals, "threshold": domain.approvals, "xor": domain.flags}
    return tuple(shuffled(pools.get(family, domain.checks), chance)[:size])


def _support_values(rule: Rule, holds: bool, chance: Chance) -> list[str]:
    """The value on record for each fact. A condition that fails does so by as little as it can."""
    facts = rule.facts
    if rule.family == "xor":
        count = 1 if holds else pick((0, 2)[: len(facts)], chance)
        on = shuffled(facts, chance)[:count]
        return [fact.good if fact in on else fact.bad for fact in facts]
    values = [fact.good for fact in facts]
    if not holds:
        for group, needed in alternatives(rule.family, range(len(facts))):
            for index in shuffled(group, chance)[needed - 1 :]:
                values[index] = facts[index].bad if chance() < 0.75 else "PENDING"
    return values


def _distractors(rule: Rule, number: int, count: int, chance: Chance) -> list[_Statement]:
    """Other facts about the task's subject, and facts about other subjects, often the rule's."""
    asked = {fact.topic for fact in rule.facts}
    unused = [fact for fact in rule.domain.facts if fact.topic not in asked]
    statements = []
    # The others' numbers lie on both sides of the subject's, and never repeat.
    other = number - int(chance() * min(4 * count, 900))
    for _ in range(count):
        kind = chance()
        if kind < 0.45 and unused:
            fact, subject = unused.pop(int(chance() * len(unused))), rule.subject
        else:
            other += 1 + int(chance() * 12)
            other += other == number
            fact = pick(rule.facts if kind > 0.7 else rule.domain.facts, chance)
            subject = rule.domain.subject.format(other)
        statements.append((fact, subject, fact.good if chance() < 0.6 else fact.bad))
    return statements


def _weights(
    family: str, support: int, total: int, separation: float | None, chance: Chance
) -> list[tuple[int, float]]:
    """The cost and relevance of each record."""
    if separation is None:
        costs = [3 + int(chance() * 7) for _ in range(support)]
        if family in ("or", "multi_min"):
            costs = costs[:1] * support
        weights = [(cost, 0.76 + 0.18 * chance()) for cost in costs]
        weights += [(1 + int(chance() * 12), 0.02 + 0.7 * chance()) for _ in range(total - support)]
    else:
        normal = NormalDist(-1).inv_cdf
        means = [separation if place < support else 0 for place in range(total)]
        scores = [normal(chance() or 0.5) + mean for mean in means]
        weights = [(1 + int(chance() * 12), 1 / (1 + math.exp(-score))) for score in scores]
    if family == "proxy":
        highest = max(relevance for _, relevance in weights)
        weights[support] = 5, max(0.995, (1 + highest) / 2)
    return weights
