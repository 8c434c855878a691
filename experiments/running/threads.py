"""Threads that Ctrl-C never has to wait for.

Python joins the threads of a `ThreadPoolExecutor` before it exits, so one plug-in that hangs would
hang the program. `concurrent.futures.wait` is avoided too: it locks every future, and a Ctrl-C in
there leaves them locked.
"""

import atexit
import math
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from contextvars import copy_context
from queue import Empty, SimpleQueue
from types import TracebackType
from typing import Any, TypeVar

from jc_envs._util.interruption import LONGEST_SLEEP

Result = TypeVar("Result")

SECONDS_TO_WIND_DOWN = 2.0
"""How long a stop waits for threads to store what they have, and to leave native code."""


class Threads:
    """A pool of daemon threads, to be used in a `with` block.

    When the block ends, work that has not begun is cancelled. Work under way is paid for, so it is
    waited for, unless the block ended by Ctrl-C.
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

    def __enter__(self) -> "Threads":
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
