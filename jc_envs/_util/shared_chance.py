"""Keeping apart envs that draw from Python's and NumPy's global generators, as GEM's do."""

import random
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from .seeding import stable_seed

_in_use = threading.RLock()


class GlobalChance:
    """One env's state of the global generators.

    Episodes run side by side in threads, so without this one env's draws would change another's
    task. An env whose first reset leaves the generators alone is not held up again.
    """

    def __init__(self) -> None:
        self._state: Any = None
        self._is_drawn_from: bool | None = None

    @contextmanager
    def lent(self, seed: int | None = None) -> Iterator[None]:
        """Let the env draw, from where it left off or from a new seed."""
        if self._is_drawn_from is False:
            yield
            return
        with _in_use:
            of_process = _global_state()
            if seed is not None:
                # Not the task's seed itself, so that an env which sets that one is noticed.
                random.seed(stable_seed("global", seed))
                np.random.seed(random.getrandbits(32))
            elif self._state is not None:
                _set_global_state(self._state)
            before = _global_state()
            try:
                yield
                self._state = _global_state()
                if self._is_drawn_from is None:
                    self._is_drawn_from = self._state != before
            finally:
                _set_global_state(of_process)


def _global_state() -> tuple[Any, Any]:
    name, keys, *rest = np.random.get_state()
    return random.getstate(), (name, list(keys), *rest)


def _set_global_state(state: tuple[Any, Any]) -> None:
    random.setstate(state[0])
    np.random.set_state(state[1])
