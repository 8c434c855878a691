"""Counting calls and tokens by purpose.

A caller opens `metered(purpose)`. A model, or a model-free stand-in for one, reports with
`count_call`, and the call lands on every open meter under the innermost purpose.

Meters are kept in the context, and Python gives a new thread an empty one. A model that is called
from such a thread therefore finds the meters itself, with `finding_meters`.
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


@dataclass(slots=True, eq=False)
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
        policy: The label of the policy that the work is for, if any.
        run: The id of the run that the work is for, if any. Replies that may not be shared between
            runs are kept under it.
    """

    purpose: Purpose
    repetition: str = ""
    replies: dict[str, str] | None = None
    counts: Counter[str] = field(default_factory=Counter)
    paid_calls: int = 0
    offline: bool = False
    policy: str | None = None
    run: str | None = None


_Chain = tuple[Meter, ...]
"""Meters that lie inside one another, the outermost first."""

_carried: ContextVar[_Chain] = ContextVar("meters", default=())
_open: dict[Meter, _Chain] = {}
"""Each open meter of the process, with those around it."""
_unassigned: Counter[str] = Counter()
_counting = threading.Lock()


def _open_meters() -> _Chain:
    return tuple(meter for meter in _carried.get() if meter in _open)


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
    policy: str | None = None,
    run: str | None = None,
) -> Iterator[Meter]:
    """Count what happens inside. The keyword arguments default to the enclosing meter's."""
    around = _open_meters()
    outer = around[-1] if around else Meter("acting")
    meter = Meter(
        purpose,
        outer.repetition if repetition is None else repetition,
        outer.replies if replies is None else replies,
        offline=offline or outer.offline,
        policy=policy or outer.policy,
        run=run or outer.run,
    )
    _open[meter] = chain = (*around, meter)
    token = _carried.set(chain)
    try:
        yield meter
    finally:
        _carried.reset(token)
        del _open[meter]


@contextmanager
def finding_meters(policy: str | None = None) -> Iterator[None]:
    """Count a model's call even if its thread, such as one of a plug-in, carries no meter.

    If one episode is under way, the call is counted for it. If there are several of one policy,
    it is counted for the latest, so that the policy's total is right, and the event
    ``calls_of_unknown_episode`` says so. Otherwise it is the run's: see `take_unassigned`.

    Args:
        policy: The policy that the model was given to, if that is known.
    """
    carried = _open_meters()
    if (carried and carried[-1].policy) or threading.current_thread() is threading.main_thread():
        yield
        return
    under_way = _work_under_way()
    if carried:  # A meter that the plug-in opened in its thread is no part of any episode yet.
        under_way = [chain for chain in under_way if chain[-1].policy]
        if not under_way:
            yield
            return
    possible = [c for c in under_way if policy is None or c[-1].policy in (policy, None)]
    if len({chain[-1].policy for chain in possible}) == 1:
        with _joining(possible[-1], carried):
            if len(possible) > 1:
                count_event("calls_of_unknown_episode")
            yield
        return
    with metered("acting", run=under_way[-1][-1].run if under_way else None) as meter:
        yield
    with _counting:
        for figure in ("calls", "prompt_tokens", "reply_tokens", "usd"):
            _unassigned[f"unassigned_{figure}"] += meter.counts[f"acting_{figure}"]


def take_unassigned() -> dict[str, float]:
    """The counts of the calls that belong to no known policy, since this was last called."""
    with _counting:
        taken: dict[str, float] = {name: count for name, count in _unassigned.items() if count}
        _unassigned.clear()
    return taken


def _work_under_way() -> list[_Chain]:
    """The innermost meters of each episode or other piece of work, the latest last."""
    latest: dict[Meter, _Chain] = {}
    for chain in _open.copy().values():
        start = next((meter for meter in chain if meter.policy), chain[0])
        latest[start] = chain
    return list(latest.values())


@contextmanager
def _joining(found: _Chain, carried: _Chain) -> Iterator[None]:
    """Count on both chains. The purpose and the stored replies are those of `found`."""
    token = _carried.set((*carried, *found))
    try:
        yield
    finally:
        _carried.reset(token)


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
            if paid:
                meter.paid_calls += 1


def count_event(name: str, times: int = 1) -> None:
    """Report something that a reader of the results should know, such as a cut prompt."""
    with _counting:
        for meter in _open_meters():
            meter.counts[name] += times
