"""Running the calls of all threads together, one token at a time.

Transformers' `generate` takes no newcomer into a running batch, and its continuous batching can
neither score labels nor run an encoder. So only the forward passes are its own.
"""

import os
import threading
from collections.abc import Callable, Generator
from contextlib import suppress
from dataclasses import dataclass, field
from queue import SimpleQueue
from typing import Any, TypeVar, cast
from weakref import WeakSet, finalize

import torch

from jc_envs import ModelUnavailableError
from jc_envs._util.interruption import LONGEST_SLEEP, next_from

from .network import Network, Scores, TokenQuery

Result = TypeVar("Result")
Steps = Generator[TokenQuery, Scores, Result]
"""Work that yields what it needs of the model, and is sent the scores."""

MOST_CALLS = 256
_forked = threading.Lock()


@dataclass(eq=False)
class _Call:
    """A caller's work. Its outcome is a result and an error, of which one is None."""

    steps: Steps[Any]
    caller: threading.Thread
    outcome: SimpleQueue[tuple[Any, Exception | None]] = field(default_factory=SimpleQueue)
    query: TokenQuery | None = None
    over: bool = False

    def advance(self, scores: Scores | None = None) -> None:
        try:
            self.query = next(self.steps) if scores is None else self.steps.send(scores)
        except StopIteration as end:
            self.finish(end.value, None)
        except Exception as error:
            self.finish(None, error)

    def finish(self, result: Any, error: Exception | None) -> None:
        self.over = True
        self.outcome.put((result, error))


class Batcher:
    """One thread that owns a network. A call joins the batch at its next token.

    Callers and that thread share no lock, but only `SimpleQueue`s, whose methods Ctrl-C cannot
    stop halfway. A lock that an interrupted caller left taken would hang both.
    """

    def __init__(self, network: Network) -> None:
        self.network = network
        self._room = MOST_CALLS
        self._start_afresh()

    def _start_afresh(self) -> None:
        self._arrivals: SimpleQueue[_Arrival] = SimpleQueue()
        self._calls: list[_Call] = []
        self._callers: WeakSet[threading.Thread] = WeakSet()
        worker = threading.Thread(
            target=_serve, args=(self._arrivals,), name="local-model", daemon=True
        )
        worker.start()
        # This also runs at exit, where a thread that is still inside PyTorch aborts the process.
        finalize(self, _stop, self._arrivals, worker)
        self._process = os.getpid()

    def run(self, steps: Steps[Result], check: Callable[[], None]) -> Result:
        """What `steps` returns. `check` runs while it waits, and may raise to give up."""
        if self._process != os.getpid():  # A fork copies no thread.
            with _forked:
                if self._process != os.getpid():
                    self._start_afresh()
        call = _Call(steps, threading.current_thread())
        try:
            self._arrivals.put((self, call))
            while True:
                with suppress(TimeoutError):
                    result, error = next_from(call.outcome, LONGEST_SLEEP)
                    break
                check()
        finally:
            call.over = True
        if error:
            raise error
        return cast(Result, result)

    def _admit(self, call: _Call) -> None:
        self._calls.append(call)
        self._callers.add(call.caller)

    def _open_calls(self) -> list[_Call]:
        while not self._arrivals.empty():
            if (arrival := self._arrivals.get()) is None:  # The process is ending.
                self._arrivals.put(None)
                self._fail(self._calls, ModelUnavailableError("The model call was interrupted."))
                break
            self._admit(arrival[1])
        self._calls = [call for call in self._calls if not call.over]
        return list(self._calls)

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
        asking = {call.query: call for call in calls if call.query and not call.over}
        for answers in self.network.passes(list(asking)):
            for query, scores in answers:
                asking[query].advance(scores)
            if set(calls).isdisjoint(self._open_calls()):  # Their callers may have given up.
                break
        under_way = {call.query.owner for call in self._open_calls() if call.query}
        callers = sum(thread.is_alive() for thread in self._callers)
        self.network.settle(under_way, spare=min(callers, self._room))

    @staticmethod
    def _fail(calls: list[_Call], error: Exception) -> None:
        for call in calls:
            if not call.over:
                call.finish(None, error)


_Arrival = tuple[Batcher, _Call] | None


def _serve(arrivals: SimpleQueue[_Arrival]) -> None:
    """The thread holds its batcher only while it works, so that unused weights can be freed."""
    while arrival := arrivals.get():
        batcher, call = arrival
        batcher._admit(call)
        batcher._work()
        del arrival, batcher, call


def _stop(arrivals: SimpleQueue[_Arrival], worker: threading.Thread) -> None:
    arrivals.put(None)
    if worker is not threading.current_thread():
        worker.join()
