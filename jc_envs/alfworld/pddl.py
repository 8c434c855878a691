"""Reading PDDL's nested lists."""

import re
from typing import TypeAlias

Expression: TypeAlias = "str | tuple[Expression, ...]"

_COMMENT = re.compile(r";[^\n]*")
_TOKEN = re.compile(r"[()]|\??[^\s()?]+")


class UnknownRulesError(ValueError):
    """A game says something that the engine might play differently from the package."""


def plain(text: str) -> str:
    """PDDL without case or comments, which carry no meaning."""
    return _COMMENT.sub("", text.lower())


def parse(text: str) -> tuple[Expression, ...]:
    """The top-level expressions of plain PDDL."""
    stack: list[list[Expression]] = [[]]
    for token in _TOKEN.findall(text):
        if token == "(":
            stack.append([])
        elif token != ")":
            stack[-1].append(token)
        elif len(stack) > 1:
            finished = tuple(stack.pop())
            stack[-1].append(finished)
        else:
            raise UnknownRulesError("its PDDL closes a bracket that is not open")
    if len(stack) > 1:
        raise UnknownRulesError("its PDDL leaves a bracket open")
    return tuple(stack[0])


def show(expression: Expression) -> str:
    return expression if isinstance(expression, str) else f"({' '.join(map(show, expression))})"


def typed_names(items: Expression) -> dict[str, str]:
    """The type of each name in a list such as ``?a ?b - location``."""
    types: dict[str, str] = {}
    waiting: list[str] = []
    words = (item if isinstance(item, str) else show(item) for item in items)
    for word in words:
        if word == "-":
            types.update(dict.fromkeys(waiting, next(words, "object")))
            waiting = []
        else:
            waiting.append(word)
    return types | dict.fromkeys(waiting, "object")
