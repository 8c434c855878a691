"""Ending the model calls that other threads have under way, since Ctrl-C reaches only the main one.

Python waits for a pool's threads before it exits, and a request can take minutes.
"""

import math
import os
import threading
import time
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import copy_context
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any, TypeVar, cast

from ..errors import ModelUnavailableError

LONGEST_SLEEP = 0.2
"""Seconds. A signal that comes just before a wait, or to another thread, does not end the wait."""

Result = TypeVar("Result")
_Outcomes = SimpleQueue[tuple[Any, BaseException | None]]
_Tasks = SimpleQueue[tuple[Callable[[], Any], _Outcomes]]
_interruptions = 0
_exiting = False
_waiting: set[_Outcomes] = set()
_idle: list[_Tasks] = []
"""Threads to use again: starting one takes as much CPU time as a request does."""


def interrupt_calls(*, exiting: bool = False) -> None:
    """Make every call under way raise `ModelUnavailableError`, and later ones if `exiting`."""
    global _interruptions, _exiting
    _exiting |= exiting
    _interruptions += 1
    for outcomes in _waiting.copy():
        outcomes.put((None, _interrupted()))


class _ContextPool(ThreadPoolExecutor):
    """Runs work in the context of whoever submitted it, so that its calls are counted there."""

    def submit(
        self, work: Callable[..., Result], /, *arguments: Any, **named: Any
    ) -> Future[Result]:
        return super().submit(copy_context().run, partial(work, *arguments, **named))


@contextmanager
def thread_pool(workers: int) -> Iterator[ThreadPoolExecutor]:
    """Work under way is paid for, so an error waits for it. Ctrl-C does not."""
    pool = _ContextPool(workers)
    try:
        yield pool
    except BaseException as error:
        pool.shutdown(wait=isinstance(error, Exception), cancel_futures=True)
        raise
    pool.shutdown()


def next_from(queue: SimpleQueue[Result], timeout: float | None = None) -> Result:
    """Like `queue.get`, but it never sleeps through a signal, and raises `TimeoutError`."""
    for pause in _pauses(math.inf if timeout is None else timeout):
        with suppress(Empty):
            return queue.get(timeout=pause)
    raise TimeoutError


def as_they_finish(futures: Collection[Future[Result]]) -> Iterator[Future[Result]]:
    """Like `as_completed`, but it never sleeps through a signal."""
    finished: SimpleQueue[Future[Result]] = SimpleQueue()
    for future in futures:
        future.add_done_callback(finished.put)
    return (next_from(finished) for _ in futures)


class Interruptible:
    """One call's watch for an interruption, from the moment it is made."""

    def __init__(self) -> None:
        self._interruptions = _interruptions

    def check(self) -> None:
        if _exiting or self._interruptions != _interruptions:
            raise _interrupted()

    def sleep(self, seconds: float) -> None:
        # Not a queue's time-out: Python 3.11 waits for ever if that passes as the wait begins.
        for pause in _pauses(seconds):
            self.check()
            time.sleep(pause)

    def wait_for(self, work: Callable[[], Result], timeout: float | None = None) -> Result:
        """Do blocking work in a thread that can be left behind, or raise `TimeoutError`."""
        self.check()
        try:
            tasks = _idle.pop()
        except IndexError:
            tasks = SimpleQueue()
            threading.Thread(target=_serve, args=(tasks,), daemon=True).start()
        outcomes: _Outcomes = SimpleQueue()
        tasks.put((work, outcomes))
        _waiting.add(outcomes)
        try:
            self.check()
            result, error = next_from(outcomes, timeout)
        finally:
            _waiting.discard(outcomes)
        if error is not None:
            raise error
        return cast(Result, result)


def _pauses(seconds: float) -> Iterator[float]:
    end = time.monotonic() + seconds
    while (left := end - time.monotonic()) > 0:
        yield min(left, LONGEST_SLEEP)


def _serve(tasks: _Tasks) -> None:
    while True:
        work, outcomes = tasks.get()
        outcome: tuple[Any, BaseException | None]
        try:
            outcome = work(), None
        except BaseException as error:
            outcome = None, error
        _idle.append(tasks)
        outcomes.put(outcome)
        del work, outcome


def _interrupted() -> ModelUnavailableError:
    return ModelUnavailableError("The model call was interrupted.")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)
