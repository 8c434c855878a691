"""Keeping keys out of messages that are stored or printed."""

import os
import re

MASK = "[key]"
_SHORTEST_KEY = 8
_SECRET_NAME = re.compile(r"KEYS?(?:$|_)|TOKEN(?:$|_)|SECRET|PASSW(?:OR)?D|CREDENTIAL", re.I)
# Narrower, since a setting such as answer_key or stop_token holds no secret.
_SECRET_SETTING = re.compile(r"(?:api|access|auth).?(?:key|token)$|secret$|passw(?:or)?d$", re.I)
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


def is_a_key(setting: str, value: object) -> bool:
    """Whether a setting's value is a key or holds one, by the setting's name or by its look."""
    if not isinstance(value, str) or len(value) < _SHORTEST_KEY:
        return False
    if os.path.exists(value):  # noqa: PTH110 (Path.exists raises on a long text)
        return False
    return bool(_SECRET_SETTING.search(setting)) or without_keys(value) != value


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
