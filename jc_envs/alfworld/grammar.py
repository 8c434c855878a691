"""Reading a game's grammar: the command and feedback of each action, and the rules for text."""

import json
import re
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from .pddl import UnknownRulesError

_ITEM = re.compile(
    r"""\s*(?:
        \#[^\n]* | \} | action\s+(?P<action>[\w/-]+)\s*\{
        | (?P<field>template|feedback)\s*::\s*"(?P<text>[^"]*)"\s*;
        | grammar\s*::\s*"{3}(?P<block>[^"]*(?:"(?!"")[^"]*)*)"{3}\s*;
        | (?P<other>\S+)
    )""",
    re.VERBOSE,
)


class Production(NamedTuple):
    """Text that a symbol stands for, if the condition is empty or holds."""

    condition: str
    text: str


Symbol = tuple[str, tuple[Production, ...]]


@dataclass(frozen=True)
class Grammar:
    """All of a grammar but its task, so that it is equal for the games of one release."""

    commands: tuple[tuple[str, str], ...]
    feedback: tuple[tuple[str, str], ...]
    symbols: tuple[Symbol, ...]


def read_grammar(text: str) -> tuple[Grammar, str]:
    """A game's grammar, and the sentence that states its task."""
    fields: dict[str, dict[str, str]] = {"template": {}, "feedback": {}}
    symbols: dict[str, tuple[Production, ...]] = {}
    action = ""
    for item in _ITEM.finditer(text.rstrip()):
        if item["action"]:
            action = item["action"].lower()
        elif item["field"]:
            fields[item["field"]][action] = item["text"]
        elif item["block"]:
            symbols.update(_read_block(item["block"]))
        elif item["other"]:
            raise UnknownRulesError(f"its grammar has the entry {item['other']!r:.40}")
    match symbols.pop("task", ()):
        case (Production("", task), *_):
            commands, feedback = (tuple(found.items()) for found in fields.values())
            return Grammar(commands, feedback, tuple(symbols.items())), task
    raise UnknownRulesError("its grammar states no task")


@lru_cache(maxsize=64)
def _read_block(block: str) -> tuple[Symbol, ...]:
    lines = [line for line in block.split("\n") if not line.lstrip().startswith("#")]
    try:
        return tuple(
            (name, tuple(Production(rule.get("condition", ""), rule["rhs"]) for rule in rules))
            for name, rules in json.loads("\n".join(lines)).items()
        )
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise UnknownRulesError(f"its grammar has a block that is not rules: {error}") from None
