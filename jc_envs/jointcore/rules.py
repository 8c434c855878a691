"""A task's rule: writing it in words, reading it back, and applying it to sentences."""

import math
import re
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import TypeVar

from .domains import DOMAINS, Domain, Fact

Item = TypeVar("Item")

_ALL = "all of these are on record for {subject}: {facts}"
_CONDITIONS: Mapping[str, str] = {
    "singleton": "this is on record for {subject}: {facts}",
    "or": "at least one of these is on record for {subject}: {facts}",
    "and": _ALL,
    "xor": "all of these are known for {subject}, and exactly one of them is ON: {facts}",
    "threshold": "the records for {subject} show at least {quorum} of these: {facts}",
    "multi_min": "at least one channel is wholly on record for {subject}: {facts}",
    "proxy": _ALL,
    "delayed": "all of these were recorded earlier for {subject}: {facts}",
    "stale": "the current authorisation of {subject} outranks the old block, "
    "which takes all of these on record: {facts}",
}
_CONDITION_STARTS = {family: text.partition("{")[0] for family, text in _CONDITIONS.items()}
FAMILIES = tuple(_CONDITIONS)
"""The names of the nine families."""
OTHER_ACTION = {"EXECUTE": "HOLD", "HOLD": "EXECUTE"}
CLOSING_ACTION = {"EXECUTE": "COMMIT", "HOLD": "HALT"}


def alternatives(family: str, support: Sequence[Item]) -> list[tuple[Sequence[Item], int]]:
    """The ways to meet a family's condition: a group, and how many of it are needed."""
    size = len(support)
    if family == "multi_min":
        return [(half, len(half)) for half in (support[: size // 2], support[size // 2 :])]
    return [(support, {"or": 1, "threshold": math.ceil(size / 2)}.get(family, size))]


@dataclass(frozen=True, slots=True)
class Rule:
    """Take `action` if the family's condition holds over `facts`, and otherwise the other."""

    family: str
    domain: Domain
    subject: str
    facts: tuple[Fact, ...]
    action: str

    @property
    def condition(self) -> str:
        """The condition in plain words, as a clause with no full stop."""
        ways = alternatives(self.family, self.facts)
        lists = [
            "; ".join(
                f"the {fact.topic}" if self.family == "xor" else f"the {fact.topic} is {fact.good}"
                for fact in group
            )
            for group, _ in ways
        ]
        facts = lists[0] if len(lists) == 1 else "channel A ({}) or channel B ({})".format(*lists)
        return _CONDITIONS[self.family].format(subject=self.subject, facts=facts, quorum=ways[0][1])

    @property
    def text(self) -> str:
        """The task as the agent reads it."""
        return (
            f"{self.domain.situation.format(subject=self.subject)} "
            f"Choose {self.action} if {self.condition}. "
            f"Otherwise choose {OTHER_ACTION[self.action]}. "
            "A record that is absent, UNKNOWN or PENDING meets no requirement. "
            "Then close with COMMIT after EXECUTE, or with HALT after HOLD."
        )

    def holds(self, sentences: Container[str]) -> bool:
        """Whether these record texts meet the condition."""
        met = [fact.sentence(self.subject, fact.good) in sentences for fact in self.facts]
        if self.family == "xor":
            off = sum(fact.sentence(self.subject, fact.bad) in sentences for fact in self.facts)
            return sum(met) == 1 and off == len(met) - 1
        return any(sum(group) >= needed for group, needed in alternatives(self.family, met))

    def decide(self, sentences: Container[str]) -> str:
        return self.action if self.holds(sentences) else OTHER_ACTION[self.action]


@cache
def _patterns(domain: Domain) -> tuple[re.Pattern[str], re.Pattern[str]]:
    subject = re.escape(domain.subject).replace(re.escape("{}"), r"\d+")
    opening = re.escape(domain.situation).replace(re.escape("{subject}"), f"({subject})")
    topics = "|".join(re.escape(fact.topic) for fact in domain.facts)
    return re.compile(f"{opening} Choose (EXECUTE|HOLD) if "), re.compile(rf"the ({topics})\b")


@lru_cache(maxsize=1024)
def read_rule(text: str) -> Rule | None:
    """The rule that a task's text states, or None. ``proxy`` reads as ``and``, which it is."""
    for domain in DOMAINS.values():
        opening, topics = _patterns(domain)
        if found := opening.match(text):
            facts = tuple(domain.by_topic[topic] for topic in topics.findall(text, found.end()))
            guesses = (
                Rule(family, domain, found[1], facts, found[2])
                for family, start in _CONDITION_STARTS.items()
                if text.startswith(start, found.end())
            )
            return next((rule for rule in guesses if rule.text == text), None)
    return None
