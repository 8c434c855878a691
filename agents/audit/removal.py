"""The search for the fewest records whose removal gives a wanted decision."""

import contextlib
import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from jc_envs.pruning.probe import BudgetSpent
from jc_envs.pruning.selection import prune
from jc_envs.records import Record

_Places = frozenset[int]


@dataclass(frozen=True, slots=True)
class Removal:
    """What the search found.

    Attributes:
        records: The smallest removal seen to work, or None if none did.
        complete: Whether every smaller removal was tried too; with None, every removal.
    """

    records: tuple[Record, ...] | None
    complete: bool


def smallest_removal(
    records: Sequence[Record], works: Callable[[Sequence[Record]], bool], max_queries: int
) -> Removal:
    """Search with at most `max_queries` calls of ``works(removed records)``.

    Removing more is not always better: a right answer may need a stale record gone and the
    current one kept. So it looks for any removal that works, shrinks it, and then tries what is
    smaller still, the most relevant records first.
    """
    ranked = sorted(records, key=lambda record: -record.relevance)
    place = {record.id: number for number, record in enumerate(ranked)}
    tried: dict[_Places, bool] = {frozenset(): False}

    def test(removed: _Places) -> bool:
        if removed not in tried:
            if len(tried) > max_queries:
                raise BudgetSpent
            tried[removed] = works([ranked[number] for number in sorted(removed)])
        return tried[removed]

    def best() -> _Places | None:
        return min((removed for removed in tried if tried[removed]), key=len, default=None)

    complete = False
    with contextlib.suppress(BudgetSpent):
        start = next(filter(test, likely_removals(len(ranked))), None)
        if start is not None:
            prune(
                [ranked[number] for number in sorted(start)],
                lambda removed: test(frozenset(place[record.id] for record in removed)),
                max_queries=2 * len(start),
            )
            next(filter(test, _by_size(len(ranked), len(best() or ()) - 1)), None)
        complete = True
    found = best()
    if found is None:
        return Removal(None, complete)
    return Removal(tuple(record for record in records if place[record.id] in found), complete)


def _by_size(count: int, largest: int) -> Iterator[_Places]:
    """Sets by rising size. Within a size, a worse rank comes in as late as it can."""
    for size in range(1, largest + 1):
        for last in range(size - 1, count):
            for others in itertools.combinations(range(last), size - 1):
                yield frozenset((*others, last))


def likely_removals(count: int) -> Iterator[_Places]:
    """Every removal in the end, with four kinds of likely ones taking turns."""
    everything = frozenset(range(count))
    few_removed = _by_size(count, count)
    few_kept = (everything - kept for kept in itertools.chain([set()], _by_size(count, count)))
    top_removed = (frozenset(range(size)) for size in range(2, count))
    among_top = (
        frozenset(bit for bit in range(mask.bit_length()) if mask >> bit & 1)
        for mask in range(1, 2**count)
    )
    for turn in itertools.zip_longest(few_removed, few_kept, top_removed, among_top):
        yield from (guess for guess in turn if guess is not None)
