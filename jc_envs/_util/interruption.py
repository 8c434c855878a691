"""Ending the model calls that other threads have under way, since Ctrl-C reaches only the main one.

Python waits for a pool's threads before it exits, and a request can take minutes.
"""

import os
import threading
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

from ..errors import ModelUnavailableError

Result = TypeVar("Result")
_Outcomes = SimpleQueue[tuple[Any, BaseException | None]]
_Tasks = SimpleQueue[tuple[Callable[[], Any], _Outcomes]]
_interruptions = 0
_waiting: set[_Outcomes] = set()
_idle: list[_Tasks] = []
"""Threads to use again: starting one takes as much CPU time as a request does."""


def interrupt_calls() -> None:
    """Make every call that has begun raise `ModelUnavailableError`. Later ones are not affected."""
    global _interruptions
    _interruptions += 1
    for outcomes in _waiting.copy():
        outcomes.put((None, _interrupted()))


class Interruptible:
    """One call's watch for an interruption, from the moment it is made."""

    def __init__(self) -> None:
        self._interruptions = _interruptions

    def check(self) -> None:
        if self._interruptions != _interruptions:
            raise _interrupted()

    def sleep(self, seconds: float) -> None:
        with suppress(TimeoutError):
            self._take(SimpleQueue(), seconds)

    def wait_for(self, work: Callable[[], Result], timeout: float | None = None) -> Result:
        """Do blocking work in a thread that can be left behind, or raise `TimeoutError`."""
        try:
            tasks = _idle.pop()
        except IndexError:
            tasks = SimpleQueue()
            threading.Thread(target=_serve, args=(tasks,), daemon=True).start()
        outcomes: _Outcomes = SimpleQueue()
        tasks.put((work, outcomes))
        result: Result = self._take(outcomes, timeout)
        return result

    def _take(self, outcomes: _Outcomes, timeout: float | None) -> Any:
        _waiting.add(outcomes)
        try:
            self.check()
            result, error = outcomes.get(timeout=timeout)
        except Empty:
            raise TimeoutError from None
        finally:
            _waiting.discard(outcomes)
        if error is not None:
            raise error
        return result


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
