"""Matching an answer by its words, whatever their case, spacing and way of writing numbers."""

import contextlib
import functools
import re
import unicodedata
from collections.abc import Callable
from decimal import Decimal
from typing import Any

from jc_envs.registry import Part

from .json_data import as_data, as_written

_LETTER = r"[^\W_\u3040-\u30ff\u3400-\u9fff]"
_NUMBER_SPELLINGS: dict[str, str | Callable[[re.Match[str]], str]] = {
    r"[1-9]\d{0,2}([,\xa0\u202f]\d{3})+(?!\d|,\d{3})": lambda found: re.sub(r"\D", "", found[0]),
    r"\d(\.\d+)?e[+-]\d\d\b": lambda found: f"{Decimal(found[0]).normalize():f}",
    r"(\d+),(\d\d?)(?![.,]?\d)": r"\1.\2",
    r"(\d+)\.00?(?!\.?\d)": r"\1",
}
"""A spreadsheet or a model may write 1200 as 1,200, 1.2E+03, 1200,0 or 1200.0."""


def exact(answer: str, value: Any) -> bool:
    accepted = [part for part in _parts(value) if isinstance(part, str)]
    return any(_equals(answer, each) for each in (value, *accepted))


def contains(answer: str, value: Any) -> bool:
    return all(_holds_words(answer, as_written(part)) for part in _parts(value))


def not_contains(answer: str, value: Any) -> bool:
    return not any(_holds_words(answer, as_written(part)) for part in _parts(value))


def pattern(answer: str, value: Any) -> bool:
    return bool(re.search(_composed(as_written(value)), _composed(answer)))


PARTS = [
    Part("exact", "The answer equals the value, or one of a list.", exact),
    Part("contains", "The answer holds these whole words, or all of a list.", contains),
    Part("not_contains", "The answer lacks these whole words, or all of a list.", not_contains),
    Part("pattern", "The answer holds a match of the regular expression.", pattern),
]


def _parts(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _composed(text: str) -> str:
    return unicodedata.normalize("NFC", text)


@functools.lru_cache(maxsize=50_000)
def _plain(text: str) -> str:
    text = _composed(text).casefold().replace("’", "'")
    for spelling, plain in _NUMBER_SPELLINGS.items():
        text = re.sub(rf"(?<![\w.,]){spelling}", plain, text)
    return " ".join(text.split())


def _equals(answer: str, value: Any) -> bool:
    if isinstance(data := as_data(value), (dict, list)):
        return bool(as_data(answer) == data)
    if isinstance(value, (int, float)) and not isinstance(value, bool):
        with contextlib.suppress(ValueError):
            return float(answer) == value
    return _plain(answer).removesuffix(".") == _plain(as_written(value)).removesuffix(".")


def _holds_words(answer: str, part: str) -> bool:
    """By whole words, so that "no" is not found in "know", nor 4 in 41 or 4.5."""
    part, answer = _plain(part), _plain(answer)
    if part not in answer:
        return False
    before = after = ""
    if re.match(_LETTER, part):
        before += rf"(?<!{_LETTER})"
    if part[0].isdigit():
        before += r"(?<!\d[.,])"
    if re.match(_LETTER, part[-1]):
        after += rf"(?!{_LETTER})"
    if part[-1].isdigit():
        after += r"(?![.,]\d*[1-9])(?!,000)"
    return bool(re.search(before + re.escape(part) + after, answer))
