"""The two ways in which household games say "put this there", and translating between them."""

import re
from collections.abc import Sequence

_PLACEMENT = re.compile(
    r"put (\w+ \d+) (?:in/on|in|on) (\w+ \d+)|move (\w+ \d+) to (\w+ \d+)", re.IGNORECASE
)
_GRAMMARS = ("put {} in/on {}", "move {} to {}")


def has_placements(action_syntax: str) -> bool:
    """Whether an env's description of its actions has one of the two forms."""
    return any(form.format("OBJECT", "RECEPTACLE") in action_syntax for form in _GRAMMARS)


def translate(action: str, listed: Sequence[str]) -> str:
    """A placement in the listed grammar, with the same two names. Other actions are kept."""
    found = _PLACEMENT.fullmatch(action)
    if not found or action in listed:
        return action
    names = [name.lower() for name in found.groups() if name]
    spellings = (form.format(*names) for form in _GRAMMARS)
    return next((spelling for spelling in spellings if spelling in listed), action)
