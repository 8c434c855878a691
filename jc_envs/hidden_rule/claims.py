"""A rule about records, as one English sentence that synthesis writes and the oracle reads."""

import re
from collections.abc import Container, Sequence
from dataclasses import dataclass

from .._util.quoting import QUOTED, quote, quoted
from ..jointcore.rules import alternatives

# How many records each family's condition may name.
SIZES = {
    "singleton": (1,),
    "or": (2, 3),
    "and": (2, 3),
    "xor": (2,),
    "threshold": (3,),
    "multi_min": (4,),
}
_WORDING = {
    "singleton": "this is on record: {}",
    "or": "at least one of these is on record: {}, {}",
    "and": "all of these are on record: {}, {}",
    "xor": "exactly one of these is on record: {}, {}",
    "threshold": "at least half of these are on record: {}, {}",
    "multi_min": "either all of {} or all of {} are on record",
}
_SERIES = rf"{QUOTED}(?:, {QUOTED})*"
_CONDITIONS = {
    family: re.compile(re.escape(wording).replace(re.escape("{}"), _SERIES))
    for family, wording in _WORDING.items()
}
_CLAIM = re.compile(rf"When you see ({QUOTED}), choose ({QUOTED}) (exactly|except) when (.*)\.")


@dataclass(frozen=True, slots=True)
class RecordCondition:
    """A JointCore family's condition over the texts of records."""

    family: str
    facts: tuple[str, ...]

    def holds(self, records: Container[str]) -> bool:
        met = [fact in records for fact in self.facts]
        if self.family == "xor":
            return sum(met) == 1
        return any(sum(group) >= needed for group, needed in alternatives(self.family, met))


@dataclass(frozen=True, slots=True)
class Claim:
    """On seeing `situation`, `action` is right just where the condition has the value `when`."""

    situation: str
    action: str
    condition: RecordCondition
    when: bool = True

    def favours(self, records: Container[str]) -> bool:
        """Whether it calls for its action, and not for the other one."""
        return self.condition.holds(records) == self.when

    def __str__(self) -> str:
        facts = self.condition.facts
        half = max(len(facts) // 2, 1)
        condition = _WORDING[self.condition.family].format(
            _series(facts[:half]), _series(facts[half:])
        )
        return (
            f"When you see {quote(self.situation)}, choose {quote(self.action)} "
            f"{'exactly' if self.when else 'except'} when {condition}."
        )


def read_claims(text: str) -> tuple[Claim, ...]:
    """The claims in a text, each on its own line."""
    return tuple(
        Claim(
            quoted(situation)[0],
            quoted(action)[0],
            RecordCondition(family, quoted(condition)),
            polarity == "exactly",
        )
        for situation, action, polarity, condition in _CLAIM.findall(text)
        for family, wording in _CONDITIONS.items()
        if wording.fullmatch(condition)
    )


def _series(facts: Sequence[str]) -> str:
    return ", ".join(map(quote, facts))
