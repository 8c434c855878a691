"""Sending fewer requests at once to a server whose slots share one context.

When that context is full, llama.cpp fails every request under way. Were all of them only tried
again, they would fill it again.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager

from jc_envs._util.interruption import Interruptible

REQUESTS_BEFORE_MORE = 100
_PAUSE = 0.02


class Throttle:
    """It takes no lock, so that it can be pickled, and Ctrl-C cannot leave one taken."""

    def __init__(self) -> None:
        self._most = math.inf
        self._under_way: list[object] = []

    def __reduce__(self) -> tuple[type["Throttle"], tuple[()]]:
        return Throttle, ()

    @contextmanager
    def place(self, call: Interruptible) -> Iterator[float]:
        """Wait for a turn. Gives the number of requests that were then allowed at once."""
        ticket = object()
        try:
            self._under_way.append(ticket)
            while ticket not in self._first():
                call.sleep(_PAUSE)
            yield self._most
            self._most += 1 / REQUESTS_BEFORE_MORE
        finally:
            if ticket in self._under_way:
                self._under_way.remove(ticket)

    def halve(self, allowed: float) -> None:
        """Call this in a `place` that met an overload. Those that met the same one halve once."""
        self._most = min(self._most, max(min(allowed, len(self._under_way)) // 2, 1))

    def _first(self) -> list[object]:
        return self._under_way[: None if self._most == math.inf else int(self._most)]
