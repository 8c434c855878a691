"""The six domains, and the facts that each can state. The wording is in domains.toml."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from importlib.resources import files
from typing import Any


@dataclass(frozen=True, slots=True)
class Fact:
    """Something that can be on record about a subject.

    Attributes:
        topic: Its name in a rule, unique in the domain.
        good: The value that meets a requirement.
        bad: The opposite value.
        before: The sentence up to the subject.
        after: The sentence between the subject and the value.
    """

    topic: str
    good: str
    bad: str
    before: str
    after: str

    def sentence(self, subject: str, value: str) -> str:
        return f"{self.before}{subject}{self.after} {value}."


@dataclass(frozen=True, eq=False)
class Domain:
    """One setting's wording.

    Attributes:
        name: Its key in `DOMAINS`.
        subject: What a task is about, with ``{}`` for a number.
        situation: A task's first sentence, with ``{subject}``.
        approvals: Eight consents, each from someone else.
        checks: Eight different states of affairs.
        flags: Eight settings that are ON or OFF.
        block: An old policy that once stood in the way.
        facts: All of those, and notes that no rule asks for.
    """

    name: str
    subject: str
    situation: str
    approvals: tuple[Fact, ...]
    checks: tuple[Fact, ...]
    flags: tuple[Fact, ...]
    block: Fact
    facts: tuple[Fact, ...]

    @cached_property
    def by_topic(self) -> Mapping[str, Fact]:
        return {fact.topic: fact for fact in self.facts}


def _facts(kind: Mapping[str, Any]) -> tuple[Fact, ...]:
    topics = dict.fromkeys(kind["topics"], kind["values"]) if "values" in kind else kind["topics"]
    found = []
    for topic, (good, bad) in topics.items():
        before, after = kind["sentence"].replace("{topic}", topic).split("{subject}")
        found.append(Fact(topic, good, bad, before, after))
    return tuple(found)


def _domain(name: str, wording: Mapping[str, Any]) -> Domain:
    approvals, checks, flags, block, notes = (
        _facts(wording[kind]) for kind in ("approvals", "checks", "flags", "block", "notes")
    )
    facts = approvals + checks + flags + block + notes
    return Domain(
        name, wording["subject"], wording["situation"], approvals, checks, flags, block[0], facts
    )


_WORDING = tomllib.loads((files(__package__) / "domains.toml").read_text(encoding="utf-8"))
DOMAINS: Mapping[str, Domain] = {name: _domain(name, each) for name, each in _WORDING.items()}
"""`orders`, `access_control`, `deployment`, `calendar`, `database` and `file_debug`."""
