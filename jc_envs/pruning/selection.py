"""Finding the few records that a decision rests on."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any

from jc_envs import JcEnvsError, Record, UsageError

from .catalog import METHODS, PRUNERS, Chain, Stage, resolve_method
from .methods import ReadyPruner
from .probe import BudgetSpent, Decider, Gather, Hints, Likelihood, Method, Probe, Query, members

__all__ = ["METHODS", "Method", "Selection", "check_limits", "prune", "resolve_method"]


@dataclass(frozen=True, slots=True)
class Selection:
    """What a pruning method kept, and what finding it took.

    Attributes:
        kept: The kept records, in their first order.
        queries: Subset evaluations as the paper counts them, repeats included.
        calls: The distinct ones. Neither count includes the decision on the full memory, which is
            asked for once, and only if there is a query.
        exhausted: Whether the budget ended the search.
        verified: Whether the kept set was itself found sufficient, or is the full memory.
            A chain is verified if each of its stages is.
        trace: Every query, in order, but those that asked for a likelihood.
    """

    kept: tuple[Record, ...]
    queries: int
    calls: int
    exhausted: bool
    verified: bool
    trace: tuple[Query, ...] = field(repr=False)


def prune(
    records: Iterable[Record],
    decide: Decider,
    method: Chain = "jointcore",
    max_queries: int = 256,
    k: int = 4,
    *,
    seed: int = 0,
    cheapest: Iterable[Record] | None = None,
    question: str = "",
    same: Callable[[Any, Any], bool] | None = None,
    likelihood: Likelihood | None = None,
    gather: Gather = map,
) -> Selection:
    """Look for a cheap subset of `records` on which `decide` decides as it does on all of them.

    Args:
        records: The memory. Ids must differ.
        decide: Takes kept records, in their first order, and returns any hashable decision. It is
            called once per distinct subset.
        method: A name from `PRUNERS`, a function ``method(records, sufficient)`` that returns the
            records to keep, or a chain of them: ``"bm25:20+jointcore"`` or a tuple. Each stage
            takes what the last one kept as its whole memory, with a retriever's scores as
            relevance. The stages share the budget.
        max_queries: The budget. When it ends a search, the cheapest set that was found sufficient
            is kept.
        k: How many records ``top-k`` and ``random`` keep, and how many of the most relevant ones
            ``jointcore``, ``gallop`` and ``cheapest`` order by cost.
        seed: The chance of ``random``.
        cheapest: The ground truth, which only ``oracle`` reads.
        question: What retrievers score the records for.
        same: ``same(reference, decision)`` says whether a decision that differs is near enough.
        likelihood: For ``contextcite``. ``likelihood(kept)`` is the summed log-probability, given
            those records, of the full memory's reply, and that reply's number of tokens. Later in
            a chain it gets a second argument: the records that stand for the full memory.
        gather: Like `map`, for queries that do not depend on each other. It may run them at once.
    """
    method = resolve_method(method)
    check_limits(max_queries, k)
    if not callable(decide):
        raise UsageError(f"decide is {decide!r:.80}. Give a function of the kept records.")
    if not isinstance(question, str):
        raise UsageError(f"question is {question!r:.80}. Give a string.")
    hints = Hints(seed, cheapest, question, same, likelihood, gather)
    probe = Probe(checked_records(records), decide, max_queries, hints)
    trace: list[Query] = []
    queries = calls = 0
    kept, exhausted, verified = probe.full, False, True
    for number, stage in enumerate(method if isinstance(method, tuple) else (method,)):
        if number:
            probe = _next_probe(probe, kept, hints)
        try:
            kept = _run(stage, probe, k)
        except BudgetSpent:
            kept, exhausted = probe.best, True
        trace += probe.trace
        queries += probe.queries
        calls += len(probe.answers) + len(probe.likelihoods)
        verified = verified and probe.verified(kept)
    return Selection(
        members(kept, probe.records), queries, calls, exhausted, verified, tuple(trace)
    )


def check_limits(max_queries: int, k: int) -> None:
    for name, value in (("max_queries", max_queries), ("k", k)):
        if isinstance(value, bool) or not isinstance(value, (int, Integral)) or value < 0:
            raise UsageError(f"{name} is {value!r}. Give a whole number, 0 or more.")


def checked_records(records: Iterable[Record]) -> Sequence[Record]:
    given = tuple(records) if isinstance(records, (tuple, list, Iterable)) else (records,)
    for record in given:
        if not isinstance(record, Record):
            raise UsageError(f"The memory holds {record!r:.80}. Give jc_envs.Record(id, text).")
    if len({record.id for record in given}) < len(given):
        [(repeated, times)] = Counter(record.id for record in given).most_common(1)
        raise UsageError(f"The id {repeated!r} is repeated in {times} records. Give each its own.")
    return given


def _next_probe(probe: Probe, kept: int, hints: Hints) -> Probe:
    handed, likelihood = members(kept, probe.records), hints.likelihood
    if likelihood:
        hints = hints._replace(likelihood=lambda shown: likelihood(shown, handed))
    if hints.cheapest is not None:
        hints = hints._replace(cheapest=[r for r in hints.cheapest if r in handed])
    return probe.narrowed(kept, hints)


def _run(stage: Stage, probe: Probe, k: int) -> int:
    search = PRUNERS[stage].source if isinstance(stage, str) else stage
    if isinstance(search, ReadyPruner):
        return search.run(probe, k)
    assert callable(stage)
    name = f"The pruning method {getattr(stage, '__name__', type(stage).__name__)}"
    scored = tuple(
        record if record.relevance == score else Record(record.id, record.text, record.cost, score)
        for record, score in zip(probe.records, probe.relevance, strict=True)
    )
    try:
        return probe.find(stage(scored, lambda kept: probe.test(probe.find(kept, name))), name)
    except JcEnvsError:
        raise
    except Exception as error:
        raise UsageError(
            f"{name} raised {type(error).__name__}: {error}. It is called as "
            "method(records, sufficient), and returns the records to keep."
        ) from error
