"""Which commands a game takes, in words for people and prompts."""

import re

from .games import Game

_TEMPLATE = r'action\s+(?i:{})\s*\{{[^}}]*?template\s*::\s*"([^"]*)"'
_PUT = re.compile(_TEMPLATE.format("PutObject"))
_HELP = re.compile(_TEMPLATE.format("help"))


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
