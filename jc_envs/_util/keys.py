"""Keeping keys out of messages that are stored or printed."""

import os
import re

MASK = "[key]"
_SHORTEST_KEY = 8
_SECRET_NAME = re.compile(r"KEYS?(?:$|_)|TOKEN(?:$|_)|SECRET|PASSW(?:OR)?D|CREDENTIAL", re.I)
# Keys that are in no variable are known by their shape, or by where they stand.
_KEY_IN_TEXT = re.compile(
    r"\b(?:sk-|gsk_|xai-|hf_|AIza)(?=[\w-]*\d)[\w-]{16,}"
    r"|(?P<before>\bBearer\s+|[?&](?:api[_-]?)?key=|api[_-]?key['\"]?\s*[=:]\s*['\"])[\w.~+/=-]{8,}"
    r"|(?P<user>://[^\s/:@]{1,100}:)[^\s/@]{1,200}(?=@)",
    re.IGNORECASE,
)
_named_variables: set[str] = set()


def holds_a_key(variable: str) -> None:
    """Treat this environment variable as a key, whatever its name."""
    _named_variables.add(variable)


def without_keys(text: str) -> str:
    """The text with each key replaced by ``[key]``."""
    keys = {
        value.strip()
        for name, value in os.environ.items()
        if name in _named_variables or _SECRET_NAME.search(name)
    }
    for key in sorted(keys, key=len, reverse=True):
        if len(key) >= _SHORTEST_KEY:
            text = text.replace(key, MASK)
    return _KEY_IN_TEXT.sub(lambda found: (found["before"] or found["user"] or "") + MASK, text)
