"""Quoting any text inside a sentence, so that it can be read back."""

import json
import re

QUOTED = r'"(?:[^"\\\x00-\x1f]|\\["\\bfnrt]|\\u[0-9a-f]{4})*"'
"""A regular expression for what `quote` writes."""


def quote(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def quoted(sentence: str) -> tuple[str, ...]:
    """The texts that a sentence quotes, in order."""
    return tuple(json.loads(part) for part in re.findall(QUOTED, sentence))
