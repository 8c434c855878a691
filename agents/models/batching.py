"""Running the calls of all threads together, one token at a time.

Transformers' `generate` takes no newcomer into a running batch, and its continuous batching can
neither score labels nor run an encoder. So only the forward passes are its own.
"""

import os
import threading
from collections.abc import Callable, Generator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from typing import Any, TypeVar
from weakref import WeakSet

import torch

from jc_envs import ModelUnavailableError
from jc_envs._util.interruption import LONGEST_SLEEP

from .network import Network, Query, Scores

Result = TypeVar("Result")
Steps = Generator[Query, Scores, Result]
"""Work that yields what it needs of the model, and is sent the scores."""

MOST_CALLS = 256


@dataclass(eq=False)
class _Call:
    steps: Steps[Any]
    outcome: Future[Any] = field(default_factory=Future)
    query: Query | None = None

    def advance(self, scores: Scores | None = None) -> None:
        try:
            self.query = next(self.steps) if scores is None else self.steps.send(scores)
        except StopIteration as end:
            self.outcome.set_result(end.value)
        except Exception as error:
            self.outcome.set_exception(error)


class Batcher:
    """One thread that owns a network. A call joins the batch at its next token."""

    def __init__(self, network: Network) -> None:
        self.network = network
        self._room = MOST_CALLS
        self._start_afresh()

    def _start_afresh(self) -> None:
        self._process = os.getpid()
        self._lock = threading.Lock()
        self._calls: list[_Call] = []
        self._callers: WeakSet[threading.Thread] = WeakSet()
        self._worker = ThreadPoolExecutor(1, "local-model")

    def run(self, steps: Steps[Result], check: Callable[[], None]) -> Result:
        """What `steps` returns. `check` runs while it waits, and may raise to give up."""
        if self._process != os.getpid():  # A fork copies no thread.
            self._start_afresh()
        call = _Call(steps)
        with self._lock:
            self._calls.append(call)
            self._callers.add(threading.current_thread())
        try:
            self._worker.submit(self._work)
            while not wait([call.outcome], LONGEST_SLEEP).done:
                check()
            result: Result = call.outcome.result()
            return result
        finally:
            with self._lock:
                self._calls.remove(call)

    def _open_calls(self) -> list[_Call]:
        with self._lock:
            return [call for call in self._calls if not call.outcome.done()]

    @torch.inference_mode()
    def _work(self) -> None:
        while calls := self._open_calls()[: self._room]:
            try:
                self._step(calls)
            except torch.OutOfMemoryError:
                if self.network.forget() or len(calls) > 1:
                    self._room = max(len(calls) // 2, 1)
                else:
                    self._room = MOST_CALLS  # The batch was not to blame.
                    advice = "Lower --context-size, or take a smaller model or dtype."
                    self._fail(calls, ModelUnavailableError(f"The GPU ran out of memory. {advice}"))
            except Exception as error:
                self.network.forget()
                self._fail(calls, error)

    def _step(self, calls: list[_Call]) -> None:
        for call in calls:
            if call.query is None:
                call.advance()
        asking = {call.query: call for call in calls if call.query and not call.outcome.done()}
        for answers in self.network.passes(list(asking)):
            for query, scores in answers:
                asking[query].advance(scores)
            if set(calls).isdisjoint(self._open_calls()):  # Their callers may have given up.
                break
        under_way = {call.query.owner for call in self._open_calls() if call.query}
        with self._lock:
            callers = sum(thread.is_alive() for thread in self._callers)
        self.network.settle(under_way, spare=min(callers, self._room))

    @staticmethod
    def _fail(calls: list[_Call], error: Exception) -> None:
        for call in calls:
            if not call.outcome.done():
                call.outcome.set_exception(error)
