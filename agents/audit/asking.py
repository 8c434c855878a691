"""The one asker of `audit`, `prune` and `explain`. It counts calls, keeps answers, and votes."""

import hashlib
import json
import threading
from collections import Counter
from collections.abc import Callable, Hashable, MutableMapping, Sequence
from concurrent.futures import Future
from contextvars import copy_context
from typing import Any, Generic, NamedTuple, TypeVar, cast

from jc_envs import ModelUnavailableError, UsageError
from jc_envs._util.interruption import as_they_finish, thread_pool
from jc_envs.errors import CallLimitError
from jc_envs.usage import current_meter, metered

Item = TypeVar("Item")
Result = TypeVar("Result")
Answer = TypeVar("Answer", bound=Hashable)

DISSENT = 3
"""A dissent says as much for a coin toss as three agreeing answers say for a 7% error rate."""


class Asker:
    """Asks each thing once, whichever thread wants to know it.

    Args:
        journal: Where the answers of a user's functions are kept, so that a stopped job goes on.
        max_calls: The most calls that may be paid for.
        workers: How many items `each` works on at once.

    Attributes:
        calls: How many answers were used, by who gave them.
        reused: How many of those came from the journal.
    """

    def __init__(
        self,
        journal: MutableMapping[str, Any] | None = None,
        max_calls: int | None = None,
        workers: int = 1,
    ) -> None:
        self._journal, self._max_calls, self._workers = journal, max_calls, workers
        self._stored = set(journal or ())
        self._results: dict[str, Future[Any]] = {}
        self._lock = threading.Lock()
        self._stopped = False
        self._paid = 0
        self.calls = Counter[str]()
        self.reused = 0

    def ask(
        self,
        who: str,
        about: Any,
        call: Callable[[], Result],
        turn: int = 0,
        *,
        is_model: bool = False,
    ) -> Result:
        """The result of `call`, which is made only if this has not been asked before.

        Args:
            who: Who answers, such as the agent or the grader.
            about: JSON data that holds everything on which the answer depends.
            turn: Names a repeat. Each turn gets an answer of its own.
            is_model: Whether a model answers. It has its own cache and keeps to its own limits.
        """
        key = hashlib.blake2b(json.dumps([who, about, turn]).encode(), digest_size=16).hexdigest()
        with self._lock:
            if is_new := key not in self._results:
                self._results[key] = Future()
        result = self._results[key]
        if is_new:
            try:
                answer = self._answer(key, call, turn, is_model)
            except BaseException as error:
                result.set_exception(error)
            else:
                with self._lock:
                    self.calls[who] += 1
                result.set_result(answer)
        return cast(Result, result.result())

    def each(
        self,
        work: Callable[[Item], Result],
        items: Sequence[Item],
        advance: Callable[[], object] = lambda: None,
    ) -> list[Result]:
        """Do `work` on all items. The first error stops the rest."""
        if self._workers == 1:
            results = []
            for item in items:
                results.append(work(item))
                advance()
            return results
        with thread_pool(self._workers) as pool:
            try:
                futures = [pool.submit(copy_context().run, work, item) for item in items]
                for future in as_they_finish(futures):
                    future.result()
                    advance()
            except BaseException:
                self._stopped = True
                raise
        return [future.result() for future in futures]

    def _answer(self, key: str, call: Callable[[], Any], turn: int, is_model: bool) -> Any:
        if self._stopped:
            raise ModelUnavailableError("The search was stopped.")
        if self._journal is not None and key in self._stored:
            with self._lock:
                self.reused += 1
            return self._journal[key]
        if not is_model:
            self._pay_for_call()
        # The repetition gives a vote its own reply, also from a model inside a user's function.
        around = current_meter()
        with metered(around.purpose, repetition=f"{around.repetition}{turn or ''}") as meter:
            answer = call()
        if is_model:
            with self._lock:
                self._paid += meter.paid_calls
        elif self._journal is not None:
            self._journal[key] = answer
        return answer

    def _pay_for_call(self) -> None:
        with self._lock:
            if self._max_calls is not None and self._paid >= self._max_calls:
                raise CallLimitError(
                    f"the {self._max_calls:,} calls that --max-calls allows are spent. "
                    "With --resume, the next run goes on from here."
                )
            self._paid += 1


class Tally(NamedTuple, Generic[Answer]):
    """The commonest answer, and whether more than three answers in four were that one."""

    winner: Answer
    clear: bool


def check_votes(votes: int) -> None:
    if isinstance(votes, bool) or not isinstance(votes, int) or not 1 <= votes <= 99:
        raise UsageError(f"--votes is {votes!r}. Give a whole number from 1 to 99.")


def majority(ask: Callable[[int], Answer], votes: int) -> Tally[Answer]:
    """Ask until a clear winner leads by a majority of `votes`, or 3 × `votes` times."""
    counts: Counter[Answer] = Counter()
    for turn in range(3 * votes):
        counts[ask(turn)] += 1
        [(winner, most)] = counts.most_common(1)
        clear = 4 * most > 3 * counts.total()
        if clear and 2 * most - counts.total() > votes // 2:
            break
    return Tally(winner, clear)


def confirmed(agrees: Callable[[int], bool], votes: int) -> bool:
    """Wald's sequential test: `votes` agreeing answers, and three more for each dissent.

    The answers must be new ones, since those that suggested a claim are bound to support it.
    """
    score = 0
    for turn in range(6 * votes):
        score += 1 if agrees(turn) else -DISSENT
        if not -2 * votes < score < votes:
            break
    return score >= votes
