"""One case's search: what its right answer needs, and what stands in its way.

A failing case first gets a *core*: a few records that give the right answer on their own. A
record is blamed if adding it to the core, alone or with one other, spoils that answer. This tells
a harmful record from one that only takes a place in the top k, and finds each of several that
harm alone. The blamed records are removed and retrieval runs again, until the case passes.
"""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache, cached_property, partial

from jc_envs import JcEnvsError, Record
from jc_envs.pruning import prune

from .asking import Asker, View, digest, without
from .cases import Case
from .findings import Cause, Harm
from .memory_file import StoredRecord
from .removal import likely_removals
from .store import Store
from .voting import confirmed, majority

MAX_TOGETHER = 2
"""A larger group is more likely to drown the core, as in an agent's own top k, than to mislead."""
_NEAR = 8
_LAST_GUESSES = 32


class _OutOfQueries(JcEnvsError):
    pass


@dataclass
class Diagnosis:
    """What was found for one case. Records are named by their ids.

    Attributes:
        missed: The helpful records that were not retrieved, each with its rank.
        suspects: Records that seemed to harm, where that could not be confirmed.
        complete: Whether the search ended within its budget.
    """

    cause: Cause | None = None
    needed: list[str] = field(default_factory=list)
    redundant: list[str] = field(default_factory=list)
    harms: list[Harm] = field(default_factory=list)
    missed: dict[str, int | None] = field(default_factory=dict)
    suspects: list[str] = field(default_factory=list)
    complete: bool = True


@dataclass
class Investigation:
    """Searches one case. Each step takes `step_votes`, which is 1 unless the agent is noisy."""

    case: Case
    store: Store
    asker: Asker
    votes: int
    step_votes: int
    max_queries: int

    def __post_init__(self) -> None:
        self._found = Diagnosis()
        self._tried: set[bytes] = set()
        self._right = f"{self.case.question} {self.case.expect.text}"
        self._view = self.store.shown(self.case.question)
        self._moved_up: dict[str, int] = {}

    def run(self, passed: bool) -> Diagnosis:
        try:
            if passed:
                self._find_helpers(())
            else:
                self._found.cause = "unsure"
                self._find_cause()
        except _OutOfQueries:
            self._found.complete = False
        return self._found

    def missing(self, removed: View) -> list[str]:
        """The fewest of `removed` that this passing case cannot do without."""
        shown = without(removed, without(removed, self._view))

        def fails(gone: View) -> bool:
            return not self._passes(without(self._view, gone))

        try:
            return _ids(self._smallest(shown, fails)) if shown and fails(shown) else []
        except _OutOfQueries:
            return _ids(shown)

    def _find_helpers(self, removed: View) -> None:
        def passes_without(gone: Iterable[StoredRecord]) -> bool:
            return self._passes(self._shown((*removed, *gone)))

        def core(gone: Iterable[StoredRecord]) -> View:
            return self._core(self._shown((*removed, *gone)))

        first = core(())
        spare = [record for record in first if passes_without([record])]
        self._found.needed = _ids(without(first, spare))
        if spare and self._passes(()):
            # The agent needs no memory here, unless one record outweighs another.
            likely = self.store.by_words(self._right, self._shown(removed))[:3]
            self._found.needed = _ids(r for r in likely if not passes_without([r]))
            return
        for record in spare:
            gone = [record]
            found: View = (record,)
            while found:
                self._found.redundant += _ids(found)
                others = core(gone) if passes_without(gone) else ()
                gone += (found := without(others, first))

    def _find_cause(self) -> None:
        passing = next((view for view in self._guesses() if self._passes(view)), None)
        if passing is None:
            self._found.cause = "nothing_helps"
            return
        core = self._core(passing)
        groups: list[View] = []
        removed: View = ()
        while group := self._next_group(core, removed, groups):
            if len(group) > MAX_TOGETHER:
                self._found.needed = _ids(core)
                return
            groups.append(group)
            removed += without(group, removed)
            self._found.suspects = _ids(removed)
        if not self._passes(self._shown(removed)):
            if self._confirmed(core, True):
                self._found.needed = _ids(core)
                missed = without(core, self._view)
                self._found.missed = {r.id: self.store.rank(self.case.question, r) for r in missed}
                self._found.cause = "not_retrieved" if missed else "unsure"
            return
        for group in groups:
            # A model may stumble over a record beside the bare core, and not in the whole view.
            differs = self._answer(self._arranged(core + group)) != self._answer(self._view)
            rest = without(removed, group)
            if differs and len(group) == 1 and rest and self._passes(self._shown(rest)):
                removed = rest
        self._found.suspects = _ids(removed)
        for record in removed:
            self._blame(record, core, next(group for group in groups if record in group))
        self._find_helpers(removed)

    def _next_group(self, core: View, removed: View, groups: list[View]) -> View:
        """The fewest records that spoil the core. One of a known pair may have another partner."""
        rest = without(self._shown(removed), core)
        partners = dict.fromkeys((r,) for group in groups if len(group) > 1 for r in group)
        for partner in ((), *partners) if rest else ():

            def spoil(added: View, base: View = core + partner) -> bool:
                return not self._passes(self._arranged(base + added))

            if spoil(rest):
                wrong = self.asker.answer(self.case, self._arranged(core + partner + rest))
                ordered = self.store.by_words(f"{self.case.question} {wrong}", rest)
                group = partner + self._smallest(ordered, spoil, MAX_TOGETHER)
                if not partner or len(group) <= MAX_TOGETHER:
                    return group
        return ()

    def _blame(self, record: StoredRecord, core: View, group: View) -> None:
        spoilt = self._arranged(core + group)
        sound = without(spoilt, [record])
        if self._confirmed(spoilt, False) and self._confirmed(sound, True):
            harm = Harm(
                record=record.id,
                case=self.case.id,
                together_with=tuple(_ids(without(group, [record]))),
                beside=tuple(_ids(core)),
                answer_with=self.asker.typical_answer(self.case, spoilt, False),
                answer_without=self.asker.typical_answer(self.case, sound, True),
            )
            self._found.harms.append(harm)
            self._found.suspects.remove(record.id)
            self._found.cause = "harmful"

    def _guesses(self) -> Iterator[View]:
        """Views that may give the right answer, the likeliest first."""
        view = self._view
        yield ()
        likely = self.store.by_words(self._right, view)
        yield from ((record,) for record in likely[:2])
        wrong = self.asker.answer(self.case, view)
        suspects = self.store.by_words(f"{self.case.question} {wrong}", view)
        yield without(view, suspects[:1])
        outside = self.store.nearest(self._right, _NEAR, view)
        yield from ((record,) for record in (*likely[2:_NEAR], *outside[:2]))
        yield from self._peeled(suspects)
        yield from (without(view, [record]) for record in suspects[1:_NEAR])
        for size in (2**power for power in range(1, (len(view) - 1).bit_length())):
            yield from (self._arranged(likely[:size]), without(view, suspects[:size]))
        if len(view) > 2 * _NEAR:
            yield from (view[start::step] for step in (2, 4, 8) for start in range(step))
        yield from (view + outside, outside)
        for page in itertools.islice(self.store.pages(self.case.question), 1, 3):
            yield from (page, view + page)
        # An answer that memory does not move is not worth more calls.
        if wrong != self.asker.answer(self.case, ()):
            for places in itertools.islice(likely_removals(len(view)), _LAST_GUESSES):
                yield without(view, (suspects[place] for place in places))

    def _peeled(self, suspects: View) -> Iterator[View]:
        """Take away the record that the wrong answer comes from, then that of the next answer."""
        for _ in range(_NEAR):
            wrong = self._answer(self._arranged(suspects))
            if wrong is None or wrong == self._answer(()):
                return

            def gives_it(part: View, wrong: str = wrong) -> bool:
                return self._answer(self._arranged(part)) == wrong

            source = self._smallest(suspects, gives_it, MAX_TOGETHER)
            if not 0 < len(source) <= MAX_TOGETHER:
                return
            yield from (self._arranged(without(suspects, [record])) for record in source)
            suspects = without(suspects, source[:1])

    def _core(self, passing: View) -> View:
        def passes(part: View) -> bool:
            return self._passes(
                part if len(part) == 1 else without(passing, without(passing, part))
            )

        return self._smallest(self.store.by_words(self._right, passing), passes)

    def _smallest(self, ordered: View, holds: Callable[[View], bool], most: int = 0) -> View:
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

    def _shown(self, removed: Iterable[StoredRecord]) -> View:
        view = self.store.shown(self.case.question, removed)
        if len(self._view) < len(self.store.records):
            for record in without(view, self._view):
                self._moved_up.setdefault(record.id, len(self._view) + len(self._moved_up))
        return view

    @cached_property
    def _places(self) -> dict[str, int]:
        return {record.id: place for place, record in enumerate(self._view)}

    def _arranged(self, records: View) -> View:
        """In the order of retrieval. Records that it never reached come last."""
        places = self._places | self._moved_up if self._moved_up else self._places
        return tuple(sorted(records, key=lambda record: places.get(record.id, math.inf)))

    def _count(self, view: View) -> None:
        self._tried.add(digest(view))
        if len(self._tried) > self.max_queries:
            raise _OutOfQueries

    def _passes(self, view: View) -> bool:
        self._count(view)
        return majority(partial(self.asker.passes, self.case, view), self.step_votes).winner

    def _answer(self, view: View) -> str | None:
        """The answer's text, or None if it varies."""
        self._count(view)
        turns = range(1 + (self.step_votes > 1 or (self.votes > 1 and view == self._view)))
        answers = {self.asker.answer(self.case, view, turn) for turn in turns}
        return answers.pop() if len(answers) == 1 else None

    def _confirmed(self, view: View, passes: bool) -> bool:
        if self.votes == 1:
            return self._passes(view) == passes
        return confirmed(
            lambda turn: self.asker.passes(self.case, view, ~turn) == passes,
            self.votes if self.step_votes > 1 else 1,
        )


@cache
def _stand_in(place: int) -> Record:
    """`prune` orders by relevance and cost, and here the order is given."""
    return Record(str(place), "", 1, -place)


def _ids(records: Iterable[Record]) -> list[str]:
    return [record.id for record in records]
