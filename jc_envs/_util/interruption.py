"""Threads and waits that Ctrl-C can always end, although it reaches only the main thread."""

import atexit
import math
import os
import threading
import time
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import Future
from contextlib import suppress
from contextvars import copy_context
from queue import Empty, SimpleQueue
from types import TracebackType
from typing import Any, Self, TypeVar, cast

from ..errors import ModelUnavailableError

LONGEST_SLEEP = 0.2
"""Seconds. A signal that comes just before a wait, or to another thread, does not end the wait."""
SECONDS_TO_WIND_DOWN = 2.0
"""How long a stop waits for threads to store what they have, and to leave native code."""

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


class thread_pool:
    """A pool of daemon threads, to be used in a `with` block.

    When the block ends, work that has not begun is cancelled. Work under way is paid for, so it is
    waited for, unless the block ended by Ctrl-C. A `ThreadPoolExecutor` would not do: Python joins
    its threads before it exits, so one plug-in that hangs would hang the program.
    """

    def __init__(self, count: int) -> None:
        self._count = count
        self._threads: list[threading.Thread] = []
        self._waiting: SimpleQueue[tuple[Future[Any], Callable[[], Any]] | None] = SimpleQueue()
        self._closed = False
        self._lock = threading.Lock()

    def submit(self, work: Callable[..., Result], *arguments: Any) -> Future[Result]:
        future: Future[Result] = Future()
        context = copy_context()  # So that a caller's meter hears of the calls.
        with self._lock:
            if self._closed:
                future.cancel()
                return future
            self._waiting.put((future, lambda: context.run(work, *arguments)))
            if len(self._threads) < self._count:
                thread = threading.Thread(target=self._serve, daemon=True)
                thread.start()
                self._threads.append(thread)
        return future

    def close(self) -> None:
        """Cancel the work that has not begun, and let each thread end after its current work."""
        with self._lock:
            if self._closed:
                return
            self._closed = True
        with suppress(Empty):
            while waiting := self._waiting.get_nowait():
                waiting[0].cancel()
        for _ in self._threads:
            self._waiting.put(None)

    def join(self, seconds: float = math.inf) -> None:
        deadline = time.monotonic() + seconds
        for thread in self._threads:
            while thread.is_alive() and time.monotonic() < deadline:
                thread.join(LONGEST_SLEEP)

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self.close()
        if error is None or isinstance(error, Exception):
            self.join()
        else:
            atexit.register(self.join, SECONDS_TO_WIND_DOWN)

    def _serve(self) -> None:
        while waiting := self._waiting.get():
            future, work = waiting
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(work())
                except BaseException as error:
                    future.set_exception(error)
            del waiting, future, work  # An idle thread must not keep a memory alive.


def next_from(queue: SimpleQueue[Result], timeout: float | None = None) -> Result:
    """Like `queue.get`, but it never sleeps through a signal, and raises `TimeoutError`."""
    for pause in _pauses(math.inf if timeout is None else timeout):
        with suppress(Empty):
            return queue.get(timeout=pause)
    raise TimeoutError


def as_they_finish(futures: Collection[Future[Result]]) -> Iterator[Future[Result]]:
    """Like `as_completed`, but it never sleeps through a signal, or leaves a future locked."""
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
