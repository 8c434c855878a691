"""Counting calls and tokens by purpose.

A caller opens `metered(purpose)`. A model, or a model-free stand-in for one, reports with
`count_call`, and the call lands on every open meter under the innermost purpose.
"""

import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Literal

Purpose = Literal["acting", "synthesis", "selection", "learning"]
PURPOSES: tuple[Purpose, ...] = ("acting", "synthesis", "selection", "learning")


@dataclass(slots=True)
class Meter:
    """The counts of one stretch of work.

    Attributes:
        purpose: What calls made directly inside it are for.
        repetition: Part of the reply cache's key, so that repeats get replies of their own.
        replies: If given, a model answers from it first and adds every reply to it, by cache key.
        counts: ``PURPOSE_calls``, ``PURPOSE_prompt_tokens``, ``PURPOSE_reply_tokens``, and events.
            Where there are any, also ``PURPOSE_cached_tokens`` (a part of the prompt's) and
            ``PURPOSE_thinking_tokens`` (a part of the reply's); where a price is known,
            ``PURPOSE_usd``. All are the same whether or not replies came from our cache.
        paid_calls: The calls that really reached a model.
        offline: Whether a call that neither `replies` nor the cache answers is an error.
    """

    purpose: Purpose
    repetition: str = ""
    replies: dict[str, str] | None = None
    counts: Counter[str] = field(default_factory=Counter)
    paid_calls: int = 0
    offline: bool = False


_open_meters: ContextVar[tuple[Meter, ...]] = ContextVar("open_meters", default=())
_counting = threading.Lock()


def current_meter() -> Meter:
    """The innermost open meter, or a blank one that nobody reads."""
    meters = _open_meters.get()
    return meters[-1] if meters else Meter("acting")


@contextmanager
def metered(
    purpose: Purpose,
    *,
    repetition: str | None = None,
    replies: dict[str, str] | None = None,
    offline: bool = False,
) -> Iterator[Meter]:
    """Count what happens inside. The keyword arguments default to the enclosing meter's."""
    outer = current_meter()
    meter = Meter(
        purpose,
        outer.repetition if repetition is None else repetition,
        outer.replies if replies is None else replies,
        offline=offline or outer.offline,
    )
    token = _open_meters.set((*_open_meters.get(), meter))
    try:
        yield meter
    finally:
        _open_meters.reset(token)


def count_call(
    prompt_tokens: int = 0,
    reply_tokens: int = 0,
    *,
    cached_tokens: int = 0,
    thinking_tokens: int = 0,
    usd: float | None = None,
    paid: bool = False,
) -> None:
    """Report one call, cached or not."""
    if not (meters := _open_meters.get()):
        return
    purpose = meters[-1].purpose
    with _counting:
        for meter in meters:
            counts = meter.counts
            counts[f"{purpose}_calls"] += 1
            counts[f"{purpose}_prompt_tokens"] += prompt_tokens
            counts[f"{purpose}_reply_tokens"] += reply_tokens
            if cached_tokens:
                counts[f"{purpose}_cached_tokens"] += cached_tokens
            if thinking_tokens:
                counts[f"{purpose}_thinking_tokens"] += thinking_tokens
            if usd is not None:
                # Rounded, so that the order of concurrent calls cannot change the last digit.
                total = round(counts[f"{purpose}_usd"] + round(usd, 12), 12)
                counts[f"{purpose}_usd"] = total  # type: ignore[assignment]
            meter.paid_calls += paid


def count_event(name: str, times: int = 1) -> None:
    """Report something that a reader of the results should know, such as a cut prompt."""
    with _counting:
        for meter in _open_meters.get():
            meter.counts[name] += times
