"""Making a text or a list fit."""

from bisect import bisect_left
from collections.abc import Callable


def largest(limit: int, fits: Callable[[int], bool]) -> int:
    """The largest number up to `limit` that fits, or 0."""
    return bisect_left(range(1, limit + 1), True, key=lambda number: not fits(number))


def without_middle(text: str, length: int) -> str:
    """The two ends of a text, with `length` characters in all."""
    if len(text) <= length:
        return text
    return f"{text[: length - length // 2]} [...] {text[len(text) - length // 2 :]}"


def opening_of(text: str, length: int, task: str = "") -> str:
    """The first `length` characters, on one line and without the task, which shop pages repeat."""
    line = " ".join((text.replace(task, "(the task)") if len(task) > 20 else text).split())
    return line if len(line) <= length else f"{line[:length]}..."
