"""Counting calls and tokens by purpose.

A caller opens `metered(purpose)`. A model, or a model-free stand-in for one, reports with
`count_call`, and the call lands on every open meter under the innermost purpose.

Python gives a new thread no context, so a plug-in's threads would escape the count. The first
meter therefore wraps `Thread.start` and the standard thread pools, to carry the meters along.
"""

import functools
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, Literal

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


_Meters = tuple[Meter, ...]
_carried: ContextVar[_Meters | None] = ContextVar("meters", default=None)
_open: dict[int, _Meters] = {}
"""Each open meter of the process, by its id, with those around it."""
_counting = threading.Lock()


def _open_meters() -> list[Meter]:
    return [meter for meter in _carried.get() or () if id(meter) in _open]


def any_meter_open() -> bool:
    """Whether anything in this process would hear of a call."""
    return bool(_open)


def current_meter() -> Meter:
    """The innermost open meter, or a blank one that nobody reads."""
    meters = _open_meters()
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
    around = _open_meters()
    outer = around[-1] if around else Meter("acting")
    meter = Meter(
        purpose,
        outer.repetition if repetition is None else repetition,
        outer.replies if replies is None else replies,
        offline=offline or outer.offline,
    )
    _follow_threads()
    _open[id(meter)] = meters = (*around, meter)
    token = _carried.set(meters)
    try:
        yield meter
    finally:
        _carried.reset(token)
        del _open[id(meter)]


@contextmanager
def adopted() -> Iterator[None]:
    """Give a thread that has no open meter, such as a plug-in's lasting worker, the one in use.

    If several episodes are under way, it gets the latest, and an event says that this is a guess.
    """
    carried = _carried.get()
    if carried == () or _open_meters() or threading.current_thread() is threading.main_thread():
        yield
        return
    chains = list(_open.copy().values())
    outer = {id(meter) for chain in chains for meter in chain[:-1]}
    innermost = [chain for chain in chains if id(chain[-1]) not in outer]
    with _carrying(innermost[-1] if innermost else ()):
        if innermost[1:]:
            count_event("calls_of_unknown_episode")
        yield


@contextmanager
def _carrying(meters: _Meters) -> Iterator[None]:
    token = _carried.set(meters)
    try:
        yield
    finally:
        _carried.reset(token)


def _call_with(meters: _Meters, work: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    with _carrying(meters):
        return work(*args, **kwargs)


@functools.cache
def _follow_threads() -> None:
    from multiprocessing.pool import ThreadPool

    def carry(owner: type, name: str) -> None:
        method = getattr(owner, name)

        @functools.wraps(method)
        def carrying(self: Any, /, *args: Any, **kwargs: Any) -> Any:
            meters = tuple(_open_meters())
            if owner is threading.Thread and meters:
                self.run = functools.partial(_call_with, meters, self.run)
            elif args:
                args = (functools.partial(_call_with, meters, args[0]), *args[1:])
            return method(self, *args, **kwargs)

        setattr(owner, name, carrying)

    carry(threading.Thread, "start")
    carry(ThreadPoolExecutor, "submit")
    for name in "apply_async map map_async starmap starmap_async imap imap_unordered".split():  # noqa: SIM905
        carry(ThreadPool, name)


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
    if not (meters := _open_meters()):
        return
    purpose = meters[-1].purpose
    calls, prompt, reply = f"{purpose}_calls", f"{purpose}_prompt_tokens", f"{purpose}_reply_tokens"
    with _counting:
        for meter in meters:
            counts = meter.counts
            counts[calls] = counts.get(calls, 0) + 1
            counts[prompt] = counts.get(prompt, 0) + prompt_tokens
            counts[reply] = counts.get(reply, 0) + reply_tokens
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
        for meter in _open_meters():
            meter.counts[name] += times
