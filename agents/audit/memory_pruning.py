"""Which of a person's memories a decision rests on."""

import itertools
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jc_envs import Record, UsageError
from jc_envs._util.plugins import load_object
from jc_envs.pruning.selection import Method, check_limits, prune, resolve_method
from jc_envs.usage import metered

from ..models import LanguageModel, load_model
from ..retrieval import ENCODER_PREFIX, similarities
from .memory_file import Entry, read_entries
from .memory_judges import PLAIN, AgentJudge, Judge, ModelJudge
from .memory_report import Check, MemoryReport, total_cost
from .removal import smallest_removal

__all__ = ["Check", "MemoryReport", "prune_memory"]

DELETED = "deleted"
MASKINGS = (DELETED, "UNKNOWN", "PENDING")


def prune_memory(
    path: str | Path,
    question: str = "",
    choices: Sequence[str] = (),
    *,
    model: str | LanguageModel | None = None,
    model_settings: Mapping[str, Any] | None = None,
    decide: str | Callable[..., Any] | None = None,
    expect: Any = None,
    pin: Iterable[str] = (),
    top_k: int | None = None,
    verify: bool = False,
    text_field: str | None = None,
    relevance: str | None = None,
    method: str | Method = "jointcore",
    max_queries: int = 256,
    prompts: str | Path | None = None,
) -> MemoryReport:
    """Find a few records of a memory file that give the same decision as all of them.

    Args:
        path: JSON Lines, JSON, CSV, or one record a line. It is only read.
        question: What is to be decided.
        choices: The answers that `model` picks from.
        model: ``"hf:NAME"``, ``"openai:NAME"`` or what `load_model` returns.
        model_settings: Arguments of `load_model`, for a `model` that is given by name.
        decide: Your agent in the model's place: ``decide(records)`` or its ``"module:function"``.
            It returns a string or JSON data, and gets `question` if it has such a parameter.
        expect: Find the smallest removal that gives this decision instead.
        pin: The ids of records that stay whatever the search finds.
        top_k: Start from this many of the most relevant records, best first, and the pinned ones.
        verify: Judge the result under other maskings and labels, and keep all if it changes.
        text_field: The field or column that holds the text, such as ``value.note``.
        relevance: ``score`` (the file's), ``order``, ``lexical`` or ``sentence-transformers:NAME``.
            By default the first that can be had of ``score``, ``lexical`` and ``order``.
        method: As for `jc_envs.wrappers.prune`.
        max_queries: The most subsets that the search may try.
        prompts: A folder whose ``memory_question.txt`` replaces ours.
    """
    check_limits(max_queries, 0)
    search = resolve_method(method)
    if search == "oracle":
        raise UsageError("The oracle method needs a ground truth, which a file lacks. Use another.")
    if top_k is not None and top_k < 1:
        raise UsageError(f"--top-k is {top_k}. Give 1 or more.")
    question = question.strip()
    entries = read_entries(Path(path).expanduser(), text_field)
    pinned = _pinned_ids(pin, entries)
    source, scores = _relevance(entries, question, relevance)
    # Loading a model takes seconds, so a bad file is refused first.
    if isinstance(model, str):
        model = load_model(model, **model_settings or {})
    elif model_settings:
        raise UsageError(
            "The model's settings need a model's name. Add --model, or leave them out."
        )
    judge = _make_judge(model, decide, question, choices, prompts)
    expected = None if expect is None else judge.as_decision(expect)
    records = _starting_memory(entries, scores, top_k, pinned, judge)

    asker = _Asker(judge, records, pinned)
    with metered("selection") as meter:
        decision = asker.steady_decision()
        without_memory = asker.ask(())
        wanted = decision if expected is None else expected
        if expected is None:
            kept, complete = asker.fewest_kept(decision, search, max_queries)
        else:
            kept, complete = asker.fewest_removed(expected, max_queries)
        checks = asker.checks(kept, wanted, verify) if kept != records else ()
    fell_back = not all(check.passed for check in checks)
    kept = records if fell_back else kept

    warnings = {
        "the decision is the same with no memory. Either it needs none of these records, or they "
        "are being ignored; try a question whose answer only a record gives.": (
            decision == without_memory
        ),
        "the search stopped at --max-queries. A higher limit may find a better result.": (
            not complete
        ),
        "some replies named no choice, and counted as another decision.": None in asker.seen,
        f"the decisions seen were {asker.seen[:8]}.": wanted not in asker.seen,
        "the file has no scores, so --top-k did not use your retriever's ranking. "
        "If the file is in its order, add --relevance order.": (
            top_k is not None and relevance is None and source == "lexical"
        ),
        "the scores rise down the file. If they are distances, add --relevance order.": (
            source == "score" and len(scores) > 3 and _rising(scores)
        ),
    }
    unit = "tokens" if judge.exact_tokens else "characters"
    tokens = meter.counts["selection_prompt_tokens"] + meter.counts["selection_reply_tokens"]
    return MemoryReport(
        decision=decision,
        without_memory=without_memory,
        expected=expected,
        records=records,
        kept=kept,
        found=asker.ask(kept) == wanted,
        pinned=pinned,
        complete=complete,
        checks=checks,
        fell_back=fell_back,
        cost_unit=unit if entries[0].cost is None else "units",
        relevance=source,
        calls=asker.calls,
        search_cost=asker.cost,
        search_tokens=tokens or None,
        notes=tuple(note for note, applies in warnings.items() if applies),
    )


@dataclass
class _Asker:
    """Asks the judge once about each view of the memory, and counts what that costs."""

    judge: Judge
    records: tuple[Record, ...]
    pinned: Collection[str]
    calls: int = 0
    cost: float = 0.0

    def __post_init__(self) -> None:
        self._answers: dict[tuple[tuple[Record, ...], str], str | None] = {}
        self._free = [record for record in self.records if record.id not in self.pinned]

    @property
    def seen(self) -> list[str | None]:
        """The different decisions so far."""
        return list(dict.fromkeys(self._answers.values()))

    def ask(
        self, shown: tuple[Record, ...], labeling: str = PLAIN, *, fresh: bool = False
    ) -> str | None:
        if fresh or (shown, labeling) not in self._answers:
            self._answers[shown, labeling] = self.judge.decide(shown, labeling, fresh=fresh)
            self.calls += 1
            self.cost += total_cost(shown)
        return self._answers[shown, labeling]

    def steady_decision(self) -> str:
        """The decision on the full memory, asked for twice past the cache."""
        first, second = (self.ask(self.records, fresh=True) for _ in range(2))
        if first is None or second is None:
            raise UsageError(
                "On the full memory, the model's reply named none of the choices. "
                "Word the question so that one of --choices answers it."
            )
        if first != second:
            raise UsageError(
                f"The full memory gave {first!r:.200} and then {second!r:.200}. A search would "
                "take that noise for the effect of a record. Set the temperature to 0, and leave "
                "call ids, times and free text out of the decision."
            )
        return first

    def fewest_kept(
        self, decision: str, method: str | Method, max_queries: int
    ) -> tuple[tuple[Record, ...], bool]:
        if self.ask(self._with(())) == decision:
            return self._with(()), True
        found = prune(self._free, lambda kept: self.ask(self._with(kept)), method, max_queries)
        return self._with(found.kept), not found.exhausted

    def fewest_removed(self, expected: str, max_queries: int) -> tuple[tuple[Record, ...], bool]:
        if self.ask(self.records) == expected:
            return self.records, True
        found = smallest_removal(
            self._free, lambda removed: self.ask(self._without(removed)) == expected, max_queries
        )
        return self._without(found.records or ()), found.complete

    def checks(self, kept: tuple[Record, ...], wanted: str, verify: bool) -> tuple[Check, ...]:
        """Even without `verify`, a method that never tried its result must not get by."""
        ways = [(masking, PLAIN) for masking in MASKINGS]
        ways += [(DELETED, labeling) for labeling in self.judge.labelings[1:]]
        if not verify:
            ways = [] if self.ask(kept) == wanted else ways[:1]
        checks: list[Check] = []
        for masking, labeling in ways:
            # The search has asked the first way already, so only a new reply can tell anything.
            again = verify and not checks
            decision = self.ask(self._masked(kept, masking), labeling, fresh=again)
            checks.append(Check(masking, labeling, decision, decision == wanted))
        return tuple(checks)

    def _with(self, kept: Iterable[Record]) -> tuple[Record, ...]:
        ids = {*self.pinned, *(record.id for record in kept)}
        return tuple(record for record in self.records if record.id in ids)

    def _without(self, removed: Iterable[Record]) -> tuple[Record, ...]:
        ids = {record.id for record in removed}
        return tuple(record for record in self.records if record.id not in ids)

    def _masked(self, kept: tuple[Record, ...], masking: str) -> tuple[Record, ...]:
        if masking == DELETED:
            return kept
        ids = {record.id for record in kept}
        return tuple(
            record if record.id in ids else Record(record.id, masking, 0, record.relevance)
            for record in self.records
        )


def _make_judge(
    model: LanguageModel | None,
    decide: str | Callable[..., Any] | None,
    question: str,
    choices: Sequence[str],
    prompts: str | Path | None,
) -> Judge:
    if decide is None and model is not None:
        return ModelJudge(model, question, choices, prompts)
    if decide is None or model is not None:
        raise UsageError(
            "Say who decides, with exactly one of --model (and --question and --choices) and "
            "--decide module:function."
        )
    if choices or prompts:
        raise UsageError("With --decide, your function asks. Leave out --choices and --prompts.")
    function = load_object(decide.removeprefix("py:")) if isinstance(decide, str) else decide
    return AgentJudge(function, question)


def _pinned_ids(pin: Iterable[str], entries: Sequence[Entry]) -> tuple[str, ...]:
    known = {entry.id for entry in entries}
    ids = []
    for given in map(str, [pin] if isinstance(pin, str) else pin):
        ids += [given] if given in known else [part.strip() for part in given.split(",")]
    if strays := [each for each in ids if each not in known]:
        raise UsageError(
            f"--pin names {strays[0]!r}, and no record has that id. The first ids are "
            f"{[entry.id for entry in entries[:5]]}. Records without ids are numbered from 1."
        )
    return tuple(dict.fromkeys(ids))


def _relevance(
    entries: Sequence[Entry], question: str, source: str | None
) -> tuple[str, list[float]]:
    scores = [entry.score for entry in entries if entry.score is not None]
    source = source or ("score" if scores else "lexical" if question else "order")
    if source == "order":
        return source, [1 / rank for rank in range(1, len(entries) + 1)]
    if source == "score":
        if not scores:
            raise UsageError("No record has a score. Choose another --relevance.")
        # A store returns the items that it could not score after all the others.
        return source, [min(scores) - 1 if e.score is None else e.score for e in entries]
    if source != "lexical" and not source.startswith(ENCODER_PREFIX):
        raise UsageError(
            f"Unknown --relevance {source!r}. Give score, order, lexical or {ENCODER_PREFIX}NAME."
        )
    if not question:
        raise UsageError(f"--relevance {source} compares records with --question. Give one.")
    return source, similarities(question, [entry.text for entry in entries], source)


def _starting_memory(
    entries: Sequence[Entry],
    scores: Sequence[float],
    top_k: int | None,
    pinned: Collection[str],
    judge: Judge,
) -> tuple[Record, ...]:
    scored = list(zip(entries, scores, strict=True))
    if top_k is not None:
        scored.sort(key=lambda pair: -pair[1])
        scored[top_k:] = [(entry, score) for entry, score in scored[top_k:] if entry.id in pinned]
    judge.check_fit([entry.text for entry, _ in scored])
    return tuple(
        Record(e.id, e.text, judge.measure(e.text) if e.cost is None else e.cost, score)
        for e, score in scored
    )


def _rising(scores: Sequence[float]) -> bool:
    return all(first < second for first, second in itertools.pairwise(scores))
