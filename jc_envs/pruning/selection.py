"""Finding the few records that a decision rests on."""

import random
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Integral
from pathlib import Path
from types import MappingProxyType

from jc_envs import JcEnvsError, Record, UsageError
from jc_envs.errors import unknown

from . import searches
from .probe import BudgetSpent, Decider, Probe, Query, members

Method = Callable[[tuple[Record, ...], Callable[[Iterable[Record]], bool]], Iterable[Record]]
"""A user's own method: ``method(records, sufficient)`` returns the records to keep."""

METHODS: Mapping[str, str] = MappingProxyType(
    {
        "full": "keeps everything",
        "random": "keeps k records at random",
        "top-k": "keeps the k most relevant records",
        "leave-one-out": "keeps each record whose removal alone changes the decision",
        "one-by-one": "drops one record at a time, dearest first, while the decision stays",
        "jointcore": "drops whole groups, and halves those that cannot go; the top k come last",
        "jointcore-legacy": "the same search, in order of relevance alone",
        "ddmin": "classic delta debugging, blind to cost and relevance",
        "gallop": "tries the k, 2k, 4k… most relevant records, then bisects",
        "cheapest": "gallop, then looks for other sets for as long as a cheaper one can exist",
        "oracle": "a cheapest sufficient set, from the ground truth of a JointCore env",
    }
)
_SEARCHES: Mapping[str, Callable[[Probe, int], int]] = {
    "full": lambda probe, k: probe.full,
    "top-k": lambda probe, k: probe.subset(probe.by_relevance[:k]),
    "leave-one-out": searches.leave_one_out,
    "one-by-one": searches.one_by_one,
    "jointcore": searches.jointcore,
    "jointcore-legacy": searches.jointcore_legacy,
    "ddmin": searches.ddmin,
    "gallop": searches.gallop,
    "cheapest": searches.cheapest,
}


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
        trace: Every query, in order.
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
    method: str | Method = "jointcore",
    max_queries: int = 256,
    k: int = 4,
    *,
    seed: int = 0,
    cheapest: Iterable[Record] | None = None,
) -> Selection:
    """Look for a cheap subset of `records` on which `decide` decides as it does on all of them.

    Args:
        records: The memory. Ids must differ.
        decide: Takes kept records, in their first order, and returns any hashable decision. It is
            called once per distinct subset.
        method: A name in `METHODS`, ``"learned:PATH"``, or a function
            ``method(records, sufficient)`` that returns the records to keep.
        max_queries: The budget. When it ends a search, the cheapest set that was found sufficient
            is kept.
        k: How many records ``top-k`` and ``random`` keep, and how many of the most relevant ones
            ``jointcore``, ``gallop`` and ``cheapest`` order by cost.
        seed: The chance of ``random``.
        cheapest: The ground truth, which only ``oracle`` reads.
    """
    method = resolve_method(method)
    check_limits(max_queries, k)
    if not callable(decide):
        raise UsageError(f"decide is {decide!r:.80}. Give a function of the kept records.")
    probe = Probe(checked_records(records), decide, max_queries)
    exhausted = False
    try:
        if callable(method):
            kept = _run_function(method, probe)
        elif method == "random":
            chance = random.Random(int(seed))
            kept = probe.subset(sorted(probe.positions, key=lambda _: chance.random())[:k])
        elif method == "oracle":
            if cheapest is None:
                raise UsageError(
                    "The oracle method needs the ground truth, which only JointCore envs have. "
                    "Choose another method, or pass cheapest=env.unwrapped.oracle.cheapest."
                )
            kept = _subset_finder(probe, "cheapest")(cheapest)
        else:
            kept = _SEARCHES[method](probe, k)
    except BudgetSpent:
        kept, exhausted = probe.best, True
    return Selection(
        kept=members(kept, probe.records),
        queries=len(probe.trace),
        calls=len(probe.answers),
        exhausted=exhausted,
        verified=kept == probe.full or probe.answers.get(kept, False),
        trace=tuple(probe.trace),
    )


def resolve_method(method: str | Method) -> str | Method:
    """Check a method before any work is done, and load it if it is learned. `prune` takes both."""
    if callable(method) or (isinstance(method, str) and method in METHODS):
        return method
    if isinstance(method, str) and method.startswith("learned:"):
        from .learned_selector import load_selector

        return load_selector(Path(method.removeprefix("learned:")).expanduser())
    raise unknown("pruning method", method, [*METHODS, "learned:PATH"])


def check_limits(max_queries: int, k: int) -> None:
    for name, value in (("max_queries", max_queries), ("k", k)):
        if isinstance(value, bool) or not isinstance(value, (int, Integral)) or value < 0:
            raise UsageError(f"{name} is {value!r}. Give a whole number, 0 or more.")


def checked_records(records: Iterable[Record]) -> Sequence[Record]:
    given = tuple(records) if isinstance(records, Iterable) else (records,)
    for record in given:
        if not isinstance(record, Record):
            raise UsageError(f"The memory holds {record!r:.80}. Give jc_envs.Record(id, text).")
    if len({record.id for record in given}) < len(given):
        [(repeated, times)] = Counter(record.id for record in given).most_common(1)
        raise UsageError(f"The id {repeated!r} is repeated in {times} records. Give each its own.")
    return given


def _subset_finder(probe: Probe, source: str) -> Callable[[Iterable[Record]], int]:
    positions = dict(zip(probe.ids, probe.positions, strict=True))

    def find(records: Iterable[Record]) -> int:
        try:
            return probe.subset(positions[record.id] for record in records)
        except (AttributeError, KeyError, TypeError):
            raise UsageError(
                f"{source} gave {records!r:.80}. Give a list of records from the memory."
            ) from None

    return find


def _run_function(method: Method, probe: Probe) -> int:
    name = f"The pruning method {getattr(method, '__name__', type(method).__name__)}"
    find = _subset_finder(probe, name)
    try:
        return find(method(probe.records, lambda kept: probe.test(find(kept))))
    except JcEnvsError:
        raise
    except Exception as error:
        raise UsageError(
            f"{name} raised {type(error).__name__}: {error}. It is called as "
            "method(records, sufficient), and returns the records to keep."
        ) from error
