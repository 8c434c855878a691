"""Putting an agent to its test cases, on a store or on any part of it."""

import math
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

from jc_envs import UsageError
from jc_envs._util.progress import progress
from jc_envs.usage import Meter

from ..models import LanguageModel
from ..store import Store
from .asking import Asker, majority
from .cases import Case, Cases, read_cases
from .expectation import default_form
from .findings import CaseOutcome
from .functions import load_function
from .grading import make_grader
from .judges import PLAIN, AgentJudge, Judge, ModelJudge, is_model, load_models
from .retrieval import Retrieval, Retriever
from .scoping import Scopes, scoped_cases
from .settings import AgentSettings
from .stored_answers import stored_answers
from .views import View, fingerprint

SERVER_WORKERS = 8
NOISE_REPEATS = 30
"""So many repeats show a noise of 5% in 19 audits of 20. Confirming a blame adds more."""

Result = TypeVar("Result")


class StoreState:
    """One state of the store. Each case retrieves only from the records in its scope."""

    def __init__(self, records: View, retriever: Retriever, scope_field: str | None) -> None:
        self._scopes = Scopes(records, scope_field)
        self._retriever = retriever
        self._retrievals: dict[Any, Retrieval] = {}
        self._lock = threading.Lock()

    def of(self, case: Case) -> Retrieval:
        key = tuple(case.scope.items())
        with self._lock:
            if key not in self._retrievals:
                records = self._scopes.records_in(case.scope)
                self._retrievals[key] = Retrieval(records, self._retriever)
            return self._retrievals[key]

    def shown(self, case: Case) -> View:
        return self.of(case).shown(case.question)


class Examiner:
    """The agent, its retriever and its grader. Ask it only inside `working`.

    A `turn` names a repeat. Turns from 0 up serve the search, and those below 0 confirm it.

    Attributes:
        memory: The store as it is.
        noisy: Whether a verdict has been seen to vary, so that each one is voted on.
        meter: What the calls of our own models have cost.
    """

    def __init__(self, store: Store, cases: Cases, settings: AgentSettings) -> None:
        self.store, self.settings = store, settings
        self.cases = _read_cases(cases, store, settings)
        self.pinned = pinned_ids(settings.pin, store)
        self.model, self.grading_model = _load_models(settings)
        self.judges = self._make_judges()
        self._grader = make_grader(self.grading_model or settings.grader, settings.prompts)
        search = settings.retrieve and load_function(settings.retrieve, "--retrieve")
        relevance = settings.relevance or "lexical"
        self.retriever = Retriever(search or None, settings.top_k, relevance, store.by_id)
        self.memory = self.memory_of(store.records)
        for case in self.cases if self.model else ():
            self.judges[case].check_fit(self.memory.shown(case))
        self.asker, self.meter, self.noisy = Asker(), Meter("selection"), False
        self._verdicts: dict[tuple[Case, str], dict[int, bool]] = defaultdict(dict)

    @contextmanager
    def working(self) -> Iterator[None]:
        """Keep and count the answers that are given inside."""
        for model in filter(None, {self.model, self.grading_model}):
            model.check()
        with stored_answers("cases", self.store, self.settings) as (journal, self.meter):
            self.asker = Asker(journal, _max_calls(self.settings), self._workers())
            yield

    def memory_of(self, records: View) -> StoreState:
        return StoreState(records, self.retriever, self.settings.scope)

    def answer(self, case: Case, view: View, turn: int = 0) -> str:
        def decide() -> str:
            return self.judges[case].decide(view, PLAIN, fresh=False) or ""

        about = case.question, case.choices, fingerprint(view)
        return self.asker.ask("agent", about, decide, turn, is_model=bool(self.model))

    def passes(self, case: Case, view: View, turn: int = 0) -> bool:
        def grade(*texts: str) -> bool:
            grader, by_model = self._grader, bool(self.grading_model)
            assert grader is not None
            return self.asker.ask("grader", texts, lambda: grader(*texts), turn, is_model=by_model)

        verdict = case.expect.met_by(self.answer(case, view, turn), case.question, grade)
        self._verdicts[case, fingerprint(view)][turn] = verdict
        return verdict

    def typical_answer(self, case: Case, view: View, passed: bool) -> str:
        """An answer that was given, and that got this verdict."""
        turns = self._verdicts[case, fingerprint(view)].items()
        return self.answer(case, view, next((turn for turn, v in turns if v == passed), 0))

    def outcome(self, case: Case, view: View) -> CaseOutcome:
        votes = self.settings.votes if self.noisy else 1
        passed, steady = majority(lambda turn: self.passes(case, view, turn), votes)
        return CaseOutcome(passed, self.typical_answer(case, view, passed), steady)

    def judge(self, memory: StoreState, cases: Sequence[Case]) -> dict[Case, CaseOutcome]:
        return self.each("Judging", lambda case: self.outcome(case, memory.shown(case)), cases)

    def each(
        self, title: str, work: Callable[[Case], Result], cases: Sequence[Case]
    ) -> dict[Case, Result]:
        with progress(title, len(cases), show=self.settings.show_progress) as advance:
            return dict(zip(cases, self.asker.each(work, cases, advance), strict=True))

    def despite_noise(self, work: Callable[[], Result]) -> Result:
        """Measure the noise and do the work. If noise first shows late, do it again with votes."""

        def repeat(case: Case) -> None:
            for turn in range(self.first_answers):
                self.passes(case, self.memory.shown(case), turn)

        self.each("Measuring noise", repeat, self.cases)
        while True:
            self.noisy = bool(self.noise())
            result = work()
            if self.noisy or not self.noise():
                return result

    @property
    def first_answers(self) -> int:
        """How often each case is asked at the start, to measure the noise."""
        return min(1 + math.ceil(NOISE_REPEATS / len(self.cases)), self.settings.votes)

    def noise(self) -> float | None:
        """Among answers that were repeated, the share whose verdict differed from the usual one."""
        repeated = [list(turns.values()) for turns in self._verdicts.values() if len(turns) > 1]
        dissent = sum(min(sum(each), len(each) - sum(each)) for each in repeated)
        return dissent / sum(map(len, repeated)) if repeated else None

    def _make_judges(self) -> dict[Case, Judge]:
        if self.model:
            return {
                case: ModelJudge(
                    self.model, case.question, case.choices or None, self.settings.prompts
                )
                for case in self.cases
            }
        decide = load_function(self.settings.decide, "--decide")
        return {case: AgentJudge(decide, case.question) for case in self.cases}

    def _workers(self) -> int:
        """A user's function may keep state between its lines, which threads would mix up."""
        settings = self.settings
        calls_function = settings.retrieve or (settings.grader and not self.grading_model)
        is_server = self.model and self.model.concurrent
        return settings.workers or (SERVER_WORKERS if is_server and not calls_function else 1)


def pinned_ids(pin: str | Iterable[str], store: Store) -> tuple[str, ...]:
    """The ids that ``--pin`` names, each alone or several with commas between them."""
    ids = []
    for given in map(str, [pin] if isinstance(pin, str) else pin):
        ids += [given] if given in store.by_id else [part.strip() for part in given.split(",")]
    if strays := [each for each in ids if each not in store.by_id]:
        raise UsageError(
            f"--pin names {strays[0]!r}, and no record has that id. The first ids are "
            f"{[r.id for r in store.records[:5]]}. Records without ids are numbered from 1."
        )
    return tuple(dict.fromkeys(ids))


def _read_cases(source: Cases, store: Store, settings: AgentSettings) -> list[Case]:
    form = default_form(settings.match, settings.grader is not None)
    cases = read_cases(source, form, settings.hold_out, settings.scope)
    for case in cases:
        if settings.grader is None and case.expect.form == "reference":
            raise UsageError(f"Case {case.id} has a reference. Say who grades it, with --grader.")
    return scoped_cases(cases, store, settings.scope, settings.shared)


def _max_calls(settings: AgentSettings) -> int | None:
    if settings.max_calls is None:
        return (settings.model_settings or {}).get("max_calls")
    return settings.max_calls


def _load_models(settings: AgentSettings) -> tuple[LanguageModel | None, LanguageModel | None]:
    models = [given for given in (settings.model, settings.grader) if is_model(given)]
    arguments = dict(settings.model_settings or {})
    if any(isinstance(given, str) for given in models):
        arguments["max_calls"] = _max_calls(settings)
    elif models and _max_calls(settings) is not None:
        raise UsageError("A loaded model has its own limit. Give max_calls to load_model.")
    else:
        # These two also serve a user's functions.
        arguments.pop("max_calls", None)
        arguments.pop("cache_dir", None)
    return load_models(settings.model, settings.grader, arguments)
