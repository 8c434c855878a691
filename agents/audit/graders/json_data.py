"""Matching an answer that holds JSON, such as a tool call."""

import contextlib
import json
import re
from collections.abc import Iterator
from typing import Any

from jc_envs.registry import Part

_JSON_START = re.compile(r"[\[{]")
_JSON_TRIES = 100


def holds_json(answer: str, value: Any) -> bool:
    return any(_includes(found, value) for found in _json_in(answer))


PARTS = [
    Part("json", "The answer holds JSON with these values. Further keys are free.", holds_json)
]


def as_data(given: Any) -> Any:
    """The object or list that a text spells, or else what was given."""
    if isinstance(given, str) and _JSON_START.match(given.lstrip()):
        with contextlib.suppress(ValueError, RecursionError):
            return json.loads(given)
    return given


def as_written(value: Any) -> str:
    if isinstance(value, str):
        return value.strip()
    return json.dumps(value, ensure_ascii=False, sort_keys=True, default=str)


def _json_in(answer: str) -> Iterator[Any]:
    """The outermost JSON values in an answer, which may wrap them in prose or a code fence."""
    decoder, end = json.JSONDecoder(), 0
    for _ in range(_JSON_TRIES):
        if not (start := _JSON_START.search(answer, end)):
            return
        try:
            found, end = decoder.raw_decode(answer, start.start())
        except (ValueError, RecursionError):
            end = start.end()
        else:
            yield found


def _includes(found: Any, wanted: Any) -> bool:
    """Equality, except that an object may have further keys, such as a call's id."""
    if isinstance(wanted, dict):
        found = as_data(found)
        return isinstance(found, dict) and all(
            key in found and _includes(found[key], value) for key, value in wanted.items()
        )
    if isinstance(wanted, list):
        fits = isinstance(found, list) and len(found) == len(wanted)
        return fits and all(map(_includes, found, wanted))
    return bool(found == wanted) and isinstance(found, bool) == isinstance(wanted, bool)
