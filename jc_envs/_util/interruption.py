"""Ending the model calls that other threads have under way, since Ctrl-C reaches only the main one.

Python waits for a pool's threads before it exits, and a request can take minutes.
"""

import threading
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import Any, TypeVar

from ..errors import ModelUnavailableError

Result = TypeVar("Result")
_next_interruption: Future[Any] = Future()


def interrupt_calls() -> None:
    """Make every call that has begun raise `ModelUnavailableError`. Later ones are not affected."""
    global _next_interruption
    current, _next_interruption = _next_interruption, Future()
    current.set_result(None)


class Interruptible:
    """One call's watch for an interruption, from the moment it is made."""

    def __init__(self) -> None:
        self._interruption = _next_interruption

    def check(self) -> None:
        if self._interruption.done():
            raise ModelUnavailableError("The model call was interrupted.")

    def wait_for(self, work: Callable[[], Result]) -> Result:
        """Do blocking work in a thread that can be left behind."""
        outcome: Future[Result] = Future()

        def run() -> None:
            try:
                outcome.set_result(work())
            except BaseException as error:
                outcome.set_exception(error)

        threading.Thread(target=run, daemon=True).start()
        wait([outcome, self._interruption], return_when=FIRST_COMPLETED)
        if not outcome.done():
            self.check()
        return outcome.result()
