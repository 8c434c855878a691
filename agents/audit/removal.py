"""The one search for the fewest records whose removal gives a wanted result.

Removing more is not always better: a right answer may need a stale record gone and the current one
kept. So the search looks for any removal that works, shrinks it, and then tries all smaller ones.
"""

import contextlib
import itertools
import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import TypeVar

from jc_envs import Record
from jc_envs.pruning import prune

Ids = frozenset[str]
Places = Iterable[int]
"""A guess at a removal: positions among the candidates, of which 0 is the most relevant."""
Item = TypeVar("Item")

# A draw works best when its share is that of the harmful records among those that matter.
_DRAWN_SHARES = (0.5, 0.25, 0.75, 0.125)
_DRAWS_PER_RECORD = 4


class OutOfBudget(BaseException):
    """Ends a search. It is no Exception, which `prune` would report as a fault of the decider."""


class RemovalSearch:
    """Tries each removal at most once, and at most `budget` of them.

    Attributes:
        candidates: The records that may be removed, the likeliest first.
        tried: Whether each removal that was tried works.
    """

    def __init__(self, works: Callable[[Ids], bool], budget: int) -> None:
        self._works, self.budget = works, budget
        self.candidates: tuple[Record, ...] = ()
        self.tried: dict[Ids, bool] = {}

    def add_candidates(self, records: Iterable[Record]) -> None:
        self.candidates += tuple(sorted(records, key=lambda record: -record.relevance))

    def works(self, removed: Ids) -> bool:
        if removed and removed not in self.tried:
            if len(self.tried) >= self.budget:
                raise OutOfBudget
            self.tried[removed] = self._works(removed)
        return self.tried.get(removed, False)

    def first_working(self, guesses: Iterable[Places]) -> Ids | None:
        return next(filter(self.works, map(self._ids_at, guesses)), None)

    def shrink(self, removal: Ids) -> None:
        """Try the parts of a removal that works, as a pruning method picks them."""
        records = self.records(removal)
        prune(records, lambda part: self.works(ids(part)), max_queries=2 * len(records))

    def smaller_than(self, removal: Ids) -> Ids | None:
        """Try every smaller removal, until one works."""
        return self.first_working(_by_size(len(self.candidates), len(removal) - 1))

    def best(self) -> list[Ids]:
        """The smallest removals that were seen to work."""
        working = [removed for removed, worked in self.tried.items() if worked]
        fewest = min(map(len, working), default=0)
        return [removed for removed in working if len(removed) == fewest]

    def is_proven(self) -> bool:
        """Whether every removal smaller than the best was tried. With no best, every removal."""
        count, best = len(self.candidates), self.best()
        smaller = _by_size(count, len(best[0]) - 1 if best else count)
        return all(self._ids_at(places) in self.tried for places in smaller)

    def records(self, removed: Ids) -> list[Record]:
        return [record for record in self.candidates if record.id in removed]

    def _ids_at(self, places: Places) -> Ids:
        return frozenset(self.candidates[place].id for place in places)


@dataclass(frozen=True, slots=True)
class Removal:
    """What a search found.

    Attributes:
        removed: The smallest removal seen to work, or None if none did.
        complete: Whether every smaller removal was tried too; with None, every removal.
    """

    removed: Ids | None
    complete: bool


def smallest_removal(
    records: Sequence[Record], works: Callable[[Ids], bool], budget: int
) -> Removal:
    """Search with at most `budget` calls of ``works(removed ids)``."""
    search = RemovalSearch(works, budget)
    search.add_candidates(records)
    with contextlib.suppress(OutOfBudget):
        if start := search.first_working(likely_removals(len(records))):
            search.shrink(start)
            search.smaller_than(search.best()[0])
    return Removal(next(iter(search.best()), None), search.is_proven())


def fewest(
    ordered: Sequence[Item], holds: Callable[[tuple[Item, ...]], bool], most: int = 0
) -> tuple[Item, ...]:
    """A small part of `ordered`, not empty, for which `holds` is true as it is for the whole.

    This shrinks a long list in few steps if the items that matter come early. With `most`, it
    gives up once it has spent enough to find so many items.
    """
    first = tuple(ordered[:1])
    if len(ordered) < 2 or holds(first):
        return first

    def pick(kept: Iterable[Record]) -> tuple[Item, ...]:
        return tuple(ordered[int(each.id)] for each in kept)

    found = prune(
        map(_stand_in, range(len(ordered))),
        lambda kept: len(kept) == len(ordered) or (bool(kept) and holds(pick(kept))),
        "gallop",
        max_queries=2 * (most or len(ordered)) * (len(ordered).bit_length() + 2),
        k=1,
    )
    return pick(found.kept)


def likely_removals(count: int) -> Iterator[Places]:
    """Every removal in the end. It suits a long list, in which the top records matter most."""
    everything = frozenset(range(count))
    few_removed = _by_size(count, count)
    few_kept = map(everything.difference, itertools.chain([()], _by_size(count, count)))
    top_removed = (range(size) for size in range(2, count))
    among_top = (
        [bit for bit in range(mask.bit_length()) if mask >> bit & 1] for mask in range(1, 2**count)
    )
    for turn in itertools.zip_longest(few_removed, few_kept, top_removed, among_top):
        yield from (guess for guess in turn if guess is not None)


def single_removals_first(count: int) -> Iterator[Places]:
    """Every removal in the end. It suits a short list, in which any record may matter."""
    yield from ([place] for place in range(count))
    yield range(count)
    chance = random.Random(0)
    sizes = (itertools.combinations(range(count), size) for size in range(2, count))
    for turn, guess in enumerate(itertools.chain.from_iterable(sizes)):
        yield guess
        # Where many records are needed no draw works, and the budget should reach every pair.
        if turn < _DRAWS_PER_RECORD * count or len(guess) > 2:
            share = _DRAWN_SHARES[turn % len(_DRAWN_SHARES)]
            yield [place for place in range(count) if chance.random() < share]


def ids(records: Iterable[Record]) -> Ids:
    return frozenset(record.id for record in records)


def _by_size(count: int, largest: int) -> Iterator[Places]:
    """Sets by rising size. Within a size, a worse rank comes in as late as it can."""
    for size in range(1, largest + 1):
        for last in range(size - 1, count):
            for others in itertools.combinations(range(last), size - 1):
                yield (*others, last)


@cache
def _stand_in(place: int) -> Record:
    """`prune` orders by relevance and cost, and here the order is given."""
    return Record(str(place), "", 1, -place)
