"""Counting calls and tokens by purpose.

A caller opens `metered(purpose)`. A model, or a model-free stand-in for one, reports with
`count_call`, and the call lands on every open meter under the innermost purpose.
"""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Literal

Purpose = Literal["acting", "synthesis", "selection"]
PURPOSES: tuple[Purpose, ...] = ("acting", "synthesis", "selection")


@dataclass(slots=True)
class Meter:
    """The counts of one stretch of work.

    Attributes:
        purpose: What calls made directly inside it are for.
        repetition: Part of the reply cache's key, so that repeats get replies of their own.
        replies: If given, a model answers from it first and adds every reply to it, by cache key.
        counts: ``PURPOSE_calls``, ``PURPOSE_prompt_tokens``, ``PURPOSE_reply_tokens``, and events.
            They are the same whether or not replies came from a cache.
        paid_calls: The calls that really reached a model.
    """

    purpose: Purpose
    repetition: str = ""
    replies: dict[str, str] | None = None
    counts: Counter[str] = field(default_factory=Counter)
    paid_calls: int = 0


_open_meters: ContextVar[tuple[Meter, ...]] = ContextVar("open_meters", default=())


def current_meter() -> Meter:
    """The innermost open meter, or a blank one that nobody reads."""
    meters = _open_meters.get()
    return meters[-1] if meters else Meter("acting")


@contextmanager
def metered(
    purpose: Purpose, *, repetition: str | None = None, replies: dict[str, str] | None = None
) -> Iterator[Meter]:
    """Count what happens inside. `repetition` and `replies` default to the enclosing meter's."""
    outer = current_meter()
    meter = Meter(
        purpose,
        outer.repetition if repetition is None else repetition,
        outer.replies if replies is None else replies,
    )
    token = _open_meters.set((*_open_meters.get(), meter))
    try:
        yield meter
    finally:
        _open_meters.reset(token)


def count_call(prompt_tokens: int = 0, reply_tokens: int = 0, *, paid: bool = False) -> None:
    """Report one call, cached or not."""
    purpose = current_meter().purpose
    for meter in _open_meters.get():
        meter.counts[f"{purpose}_calls"] += 1
        meter.counts[f"{purpose}_prompt_tokens"] += prompt_tokens
        meter.counts[f"{purpose}_reply_tokens"] += reply_tokens
        meter.paid_calls += paid


def count_event(name: str, times: int = 1) -> None:
    """Report something that a reader of the results should know, such as a cut prompt."""
    for meter in _open_meters.get():
        meter.counts[name] += times
