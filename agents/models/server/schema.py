"""Holding a server's reply to a list or a shape, by a JSON schema."""

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from ..backend import OPEN_ARGUMENT

TOKENS_OF_JSON = 24
# llama.cpp puts the pattern inside a JSON string as it is, so it must bar quotes and backslashes.
_ARGUMENT = r"\[[^\]\x22\x5C\n]{1,160}\]"
_FENCE = re.compile(r"\A```(?:json)?|```\Z")


def format_for_schema(schema: Mapping[str, Any]) -> dict[str, Any]:
    named = {"name": "reply", "strict": _is_strict(schema), "schema": schema}
    return {"type": "json_schema", "json_schema": named}


def _is_strict(part: Any) -> bool:
    """OpenAI enforces a schema only if every object in it requires all its keys, and no other."""
    if isinstance(part, list):
        return all(map(_is_strict, part))
    if not isinstance(part, Mapping):
        return True
    if part.get("type") == "object":
        all_required = set(part.get("required", ())) == set(part.get("properties", ()))
        if not all_required or part.get("additionalProperties") is not False:
            return False
    return all(map(_is_strict, part.values()))


def format_for_list(allowed: Sequence[str]) -> dict[str, Any]:
    """An object around the reply, since OpenAI takes nothing else at the root."""
    shapes: list[dict[str, Any]] = []
    if whole := [text for text in allowed if not text.endswith(OPEN_ARGUMENT)]:
        shapes.append({"type": "string", "enum": whole})
    for verb in _verbs(allowed):
        literal = re.sub(r"[.^$*+?()[\]{}|\\]", r"\\\g<0>", verb)
        shapes.append({"type": "string", "pattern": f"^{literal}{_ARGUMENT}$"})
    schema = {
        "type": "object",
        "properties": {"action": {"anyOf": shapes} if shapes[1:] else shapes[0]},
        "required": ["action"],
        "additionalProperties": False,
    }
    named = {"name": "action", "strict": True, "schema": schema}
    return {"type": "json_schema", "json_schema": named}


def unwrapped(text: str) -> str | None:
    """The reply inside, if the text has the schema's shape."""
    with suppress(ValueError, RecursionError):
        match json.loads(_FENCE.sub("", text)):
            case {"action": str(action), **rest} if not rest:
                return action.encode(errors="replace").decode()
    return None


def is_unfinished(text: str) -> bool:
    return text.startswith(("{", "```")) and unwrapped(text) is None


def is_allowed(reply: str, allowed: Sequence[str]) -> bool:
    opened = (re.escape(verb) + r"\[[^\]\n]+\]" for verb in _verbs(allowed))
    return reply in allowed or any(re.fullmatch(pattern, reply) for pattern in opened)


def _verbs(allowed: Sequence[str]) -> list[str]:
    return [text.removesuffix(OPEN_ARGUMENT) for text in allowed if text.endswith(OPEN_ARGUMENT)]
