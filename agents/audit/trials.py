"""The steps of one case's search: which records to show, and whether the case then passes."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache, cached_property, partial

from jc_envs import JcEnvsError, Record
from jc_envs.pruning import prune

from .asking import Asker, View, digest, without
from .cases import Case
from .memory_file import StoredRecord
from .store import Store
from .voting import confirmed, majority

MAX_TOGETHER = 2
"""A larger group is more likely to drown the core, as in an agent's own top k, than to mislead."""


class OutOfRoom(JcEnvsError):
    """The search has spent its queries, or needs a view that the model's context cannot hold."""


@dataclass
class Trials:
    """Each step takes `step_votes`, which is 1 unless the agent is noisy.

    Attributes:
        view: What the agent is shown from the whole memory.
        right: The question with its right answer, as words to look for.
    """

    case: Case
    store: Store
    asker: Asker
    votes: int
    step_votes: int
    max_queries: int

    def __post_init__(self) -> None:
        self.view = self.store.shown(self.case.question)
        self.right = f"{self.case.question} {self.case.expect.text}"
        self._tried: set[bytes] = set()
        self._moved_up: dict[str, int] = {}

    def shown(self, removed: Iterable[StoredRecord]) -> View:
        view = self.store.shown(self.case.question, removed)
        if len(self.view) < len(self.store.records):
            for record in without(view, self.view):
                self._moved_up.setdefault(record.id, len(self.view) + len(self._moved_up))
        return view

    def arranged(self, records: View) -> View:
        """In the order of retrieval. Records that it never reached come last."""
        places = self._places | self._moved_up if self._moved_up else self._places
        return tuple(sorted(records, key=lambda record: places.get(record.id, math.inf)))

    def likeliest(self, records: View) -> View:
        """With those first that are most like the right answer."""
        return self.store.by_words(self.right, records)

    def suspects(self, records: View, failing: View) -> View:
        """With those first that are most like the wrong answer to the `failing` view."""
        wrong = self.asker.answer(self.case, failing)
        return self.store.by_words(f"{self.case.question} {wrong}", records)

    def strangers(self, records: View) -> View:
        """The two that have least to do with the case."""
        return self.likeliest(records)[:-3:-1]

    def fits(self, view: View) -> bool:
        return self.asker.fits(self.case, view)

    def passes(self, view: View) -> bool:
        self._count(view)
        return majority(partial(self.asker.passes, self.case, view), self.step_votes).winner

    def answer(self, view: View) -> str | None:
        """The answer's text, or None if it varies."""
        self._count(view)
        turns = range(1 + (self.step_votes > 1 or (self.votes > 1 and view == self.view)))
        answers = {self.asker.answer(self.case, view, turn) for turn in turns}
        return answers.pop() if len(answers) == 1 else None

    def confirmed(self, view: View, passes: bool) -> bool:
        if self.votes == 1:
            return self.passes(view) == passes
        self._count(view)
        return confirmed(
            lambda turn: self.asker.passes(self.case, view, ~turn) == passes,
            self.votes if self.step_votes > 1 else 1,
        )

    def core(self, passing: View) -> View:
        """A few of these records that give the right answer on their own."""

        def passes(part: View) -> bool:
            return self.passes(part if len(part) == 1 else without(passing, without(passing, part)))

        return smallest(self.likeliest(passing), passes)

    @cached_property
    def _places(self) -> dict[str, int]:
        if self.view is self.store.records:
            return self.store.places
        return {record.id: place for place, record in enumerate(self.view)}

    def _count(self, view: View) -> None:
        self._tried.add(digest(view))
        if len(self._tried) > self.max_queries or not self.fits(view):
            raise OutOfRoom


def smallest(ordered: View, holds: Callable[[View], bool], most: int = 0) -> View:
    """A part of `ordered`, not empty, for which `holds` as it does for the whole.

    With `most`, the search gives up once it has spent enough to find so many records.
    """
    if len(ordered) < 2 or holds(ordered[:1]):
        return ordered[:1]

    def pick(kept: tuple[Record, ...]) -> View:
        return tuple(ordered[int(each.id)] for each in kept)

    found = prune(
        map(_stand_in, range(len(ordered))),
        lambda kept: len(kept) == len(ordered) or (bool(kept) and holds(pick(kept))),
        "gallop",
        max_queries=2 * (most or len(ordered)) * (len(ordered).bit_length() + 2),
        k=1,
    )
    return pick(found.kept)


@cache
def _stand_in(place: int) -> Record:
    """`prune` orders by relevance and cost, and here the order is given."""
    return Record(str(place), "", 1, -place)
