"""Asking the audited agent: each call once, shared between cases and threads."""

import hashlib
import json
import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Future
from contextvars import copy_context
from typing import Any, TypeVar

from jc_envs import ModelUnavailableError
from jc_envs._util.interruption import as_they_finish, thread_pool
from jc_envs.errors import CallLimitError
from jc_envs.usage import current_meter, metered

from .cases import Case
from .expectation import Grader
from .journal import Journal
from .memory_file import StoredRecord
from .memory_judges import PLAIN, Judge, ModelJudge

View = tuple[StoredRecord, ...]
"""The records that the agent is shown, in order."""
Item = TypeVar("Item")
Result = TypeVar("Result")
_latest = threading.local()


class Asker:
    """The agent and its grader. A `turn` names a repeat, and each gets an answer of its own.

    Turns from 0 up serve the search. Those below 0 confirm what it found.
    """

    def __init__(
        self,
        judges: Mapping[Case, Judge],
        grader: Grader | None,
        journal: Journal,
        *,
        model_grades: bool,
        max_calls: int | None,
        workers: int,
    ) -> None:
        self._judges, self._grader, self._journal = judges, grader, journal
        self._model_grades, self._max_calls, self._workers = model_grades, max_calls, workers
        self._results: dict[str, Future[Any]] = {}
        self._verdicts: dict[tuple[Case, bytes], dict[int, bool]] = defaultdict(dict)
        self._lock = threading.Lock()
        self._stopped = False
        self._paid = 0
        self.calls: Counter[str] = Counter()

    def answer(self, case: Case, view: View, turn: int = 0) -> str:
        return self._answer(case, view, digest(view), turn)

    def passes(self, case: Case, view: View, turn: int = 0) -> bool:
        shown = digest(view)
        answer = self._answer(case, view, shown, turn)

        def grade(*texts: Any) -> bool:
            grader = self._grader
            assert grader is not None
            return bool(self._once("grader", texts, turn, self._model_grades, grader, *texts))

        verdict = case.expect.met_by(answer, case.question, grade)
        with self._lock:
            self._verdicts[case, shown][turn] = verdict
        return verdict

    def fits(self, case: Case, view: View) -> bool:
        return self._judges[case].fits(view)

    def typical_answer(self, case: Case, view: View, passed: bool) -> str:
        """An answer that was given, and that got this verdict."""
        turns = self._verdicts[case, digest(view)].items()
        return self.answer(case, view, next((turn for turn, v in turns if v == passed), 0))

    def noise(self) -> float | None:
        """Among answers that were repeated, the share whose verdict differed from the usual one."""
        repeated = [list(turns.values()) for turns in self._verdicts.values() if len(turns) > 1]
        dissent = sum(min(sum(each), len(each) - sum(each)) for each in repeated)
        return dissent / sum(map(len, repeated)) if repeated else None

    def each(
        self,
        work: Callable[[Item], Result],
        items: Sequence[Item],
        advance: Callable[[], object] = lambda: None,
    ) -> list[Result]:
        """`work` on all items at once. The first error stops the rest."""
        if self._workers == 1:
            return [(work(item), advance())[0] for item in items]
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

    def _answer(self, case: Case, view: View, shown: bytes, turn: int) -> str:
        judge = self._judges[case]
        about = case.question, case.choices, shown.hex()

        def decide() -> str:
            return judge.decide(view, PLAIN, fresh=False) or ""

        return str(self._once("agent", about, turn, isinstance(judge, ModelJudge), decide))

    def _once(
        self, who: str, about: Any, turn: int, is_model: bool, ask: Callable[..., Any], *given: Any
    ) -> Any:
        key = hashlib.blake2b(json.dumps([who, about, turn]).encode(), digest_size=16).hexdigest()
        with self._lock:
            if is_new := key not in self._results:
                self._results[key] = Future()
                self.calls[who] += 1
        result = self._results[key]
        if is_new:
            try:
                if self._stopped:
                    raise ModelUnavailableError("The audit was stopped.")
                # The repetition gives a vote its own reply, also from a model inside a function.
                with metered("selection", repetition=f"{current_meter().repetition}{turn or ''}"):
                    result.set_result(self._ask(key, is_model, lambda: ask(*given)))
            except BaseException as error:
                result.set_exception(error)
        return result.result()

    def _ask(self, key: str, is_model: bool, ask: Callable[[], Any]) -> Any:
        """A model has its own cache and limits. A function has the journal, and is counted here."""
        if is_model:
            answer = ask()
            with self._lock:
                self._paid += current_meter().paid_calls
            return answer
        if (answer := self._journal.recall(key)) is not None:
            return answer
        with self._lock:
            if self._max_calls is not None and self._paid >= self._max_calls:
                lost = " To keep a function's answers, give agent_version."
                raise CallLimitError(
                    f"the {self._max_calls:,} calls that --max-calls allows are spent."
                    + lost * (not self._journal.resumable)
                )
            self._paid += 1
        with self._journal.watching():
            answer = ask()
        self._journal.keep(key, answer)
        return answer


def digest(view: View) -> bytes:
    """One step asks for the same view's several times, and a view may be the whole file."""
    if getattr(_latest, "view", None) is not view:
        joined = b"".join([record.digest for record in view])
        _latest.view, _latest.digest = view, hashlib.blake2b(joined, digest_size=16).digest()
    return bytes(_latest.digest)


def without(view: Iterable[StoredRecord], gone: Iterable[StoredRecord]) -> View:
    ids = {record.id for record in gone}
    return tuple([record for record in view if record.id not in ids])
