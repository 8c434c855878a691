"""Words and tokens, also in languages that are written without spaces."""

import re

UNSPACED = "\u0e00-\u0e7f\u3005\u3040-\u30fa\u30fc-\u30ff\u3400-\u9fff\U00020000-\U0003134f"
"""Thai, Japanese and Chinese characters, as ranges for a regular expression. Each is a word."""

_UNSPACED_RUN = re.compile(f"[{UNSPACED}]+")
_TOKEN = re.compile(rf"[^\W{UNSPACED}]+|\S")


def has_unspaced(text: str) -> bool:
    """Whether some of a text is in a script that has no spaces between its words."""
    return not text.isascii() and _UNSPACED_RUN.search(text) is not None


def spaced(text: str, *, pairs: bool = False) -> str:
    """The text with spaces around each character of such a script.

    With `pairs`, each two neighbouring characters follow, since most words have two.
    """

    def spread(run: re.Match[str]) -> str:
        characters = run[0]
        twos = [characters[i : i + 2] for i in range(len(characters) - 1)] if pairs else []
        return f" {' '.join([*characters, *twos])} "

    return _UNSPACED_RUN.sub(spread, text)


def tokens(text: str) -> list[str]:
    """A text's words and punctuation marks."""
    return _TOKEN.findall(text)


def count_tokens(text: str) -> int:
    """The number of words and punctuation marks, a count that needs no tokenizer."""
    return len(tokens(text))
