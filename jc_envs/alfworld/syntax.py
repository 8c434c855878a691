"""Which commands a game takes, in words for people and prompts."""

import re
from collections.abc import Sequence

from .games import Game

_TEMPLATE = r'action\s+(?i:{})\s*\{{[^}}]*?template\s*::\s*"([^"]*)"'
_PUT = re.compile(_TEMPLATE.format("PutObject"))
_HELP = re.compile(_TEMPLATE.format("help"))
_PLACEMENT = re.compile(
    r"put (\w+ \d+) (?:in/on|in|on) (\w+ \d+)|move (\w+ \d+) to (\w+ \d+)", re.IGNORECASE
)
_GRAMMARS = ("put {} in/on {}", "move {} to {}")


def has_placements(action_syntax: str) -> bool:
    """Whether this is ALFWorld's description of its actions."""
    return any(form.format("OBJECT", "RECEPTACLE") in action_syntax for form in _GRAMMARS)


def translate(action: str, listed: Sequence[str]) -> str:
    """A placement in the listed grammar, with the same two names. Other actions are kept."""
    found = _PLACEMENT.fullmatch(action)
    if not found or action in listed:
        return action
    names = [name.lower() for name in found.groups() if name]
    return next(
        (form.format(*names) for form in _GRAMMARS if form.format(*names) in listed), action
    )


def put_command(game: Game) -> str:
    """The command in which the two grammars differ, such as ``move OBJECT to RECEPTACLE``."""
    found = _PUT.search(game.grammar)
    return found[1].replace("{o}", "OBJECT").replace("{r}", "RECEPTACLE") if found else ""


def grammar_name(game: Game) -> str:
    """``put`` for the old grammar, and ``move`` for the new."""
    return put_command(game).partition(" ")[0]


def describe_actions(game: Game) -> str:
    commands = [
        "go to RECEPTACLE",
        "open RECEPTACLE",
        "close RECEPTACLE",
        "take OBJECT from RECEPTACLE",
        put_command(game),
        "clean OBJECT with RECEPTACLE",
        "heat OBJECT with RECEPTACLE",
        "cool OBJECT with RECEPTACLE",
        "slice OBJECT with OBJECT",
        "use OBJECT",
        "examine OBJECT",
        "examine RECEPTACLE",
        "inventory",
        "look",
        "help" if _HELP.search(game.grammar) else "",
    ]
    return (
        f"Reply with one command, in lower case: {'; '.join(filter(None, commands))}. "
        "Name each thing with its number, as in: take mug 1 from shelf 2. You can hold one "
        "object at a time, and must go to a receptacle before you act there. "
        'A command that does not apply gives "Nothing happens."'
    )
