"""The steps of one case's search: which records to show, and whether the case then passes."""

import math
from collections.abc import Iterable
from functools import cached_property, partial

from jc_envs import JcEnvsError

from ..store import StoredRecord
from .asking import confirmed, majority
from .cases import Case
from .examiner import Examiner
from .removal import fewest
from .views import View, fingerprint, without

MAX_TOGETHER = 2
"""A larger group is more likely to drown the core, as in an agent's own top k, than to mislead."""


class OutOfRoom(JcEnvsError):
    """The search has spent its queries, or needs a view that the model's context cannot hold."""


class Trials:
    """Asks about views for one case. Each step takes `step_votes` if the agent is noisy.

    The search never sees a pinned record. Those that the case retrieves are added to every view.

    Attributes:
        view: What the agent is shown from the whole memory.
        right: The question with its right answer, as words to look for.
    """

    def __init__(self, case: Case, examiner: Examiner, step_votes: int = 3) -> None:
        self.case, self._examiner = case, examiner
        self.retrieval = examiner.memory.of(case)
        self.right = f"{case.question} {case.expect.text}"
        self._votes = examiner.settings.votes
        self._step_votes = min(step_votes, self._votes) if examiner.noisy else 1
        self._whole = self.retrieval.shown(case.question)
        self.view = self._unpinned(self._whole)
        self._pinned = without(self._whole, self.view) if examiner.pinned else ()
        self._tried: set[str] = set()
        self._moved_up: dict[str, int] = {}

    def shown(self, removed: Iterable[StoredRecord]) -> View:
        view = self.retrieval.shown(self.case.question, removed)
        if len(self._whole) < len(self.retrieval.records):
            for record in without(view, self._whole):
                self._moved_up.setdefault(record.id, len(self._whole) + len(self._moved_up))
        return self._unpinned(view)

    def not_shown(self, records: View) -> View:
        """Those of these records that were not retrieved, and that the search may still try."""
        return self.retrieval.within_reach(self.case.question, without(records, self._whole))

    def arranged(self, records: View) -> View:
        """In the order of retrieval. Records that it never reached come last."""
        places = self._places | self._moved_up if self._moved_up else self._places
        return tuple(sorted(records, key=lambda record: places.get(record.id, math.inf)))

    def likeliest(self, records: View) -> View:
        """With those first that are most like the right answer."""
        return self.retrieval.by_words(self.right, records)

    def suspects(self, records: View, failing: View) -> View:
        """With those first that are most like the wrong answer to the `failing` view."""
        wrong = self.any_answer(failing)
        return self.retrieval.by_words(f"{self.case.question} {wrong}", records)

    def strangers(self, records: View) -> View:
        """The two that have least to do with the case."""
        return self.likeliest(records)[:-3:-1]

    def with_parents(self, record: StoredRecord) -> View:
        """The bullets above a record from the top down, and then itself."""
        places, records = self.retrieval.places, self.retrieval.records
        parents = tuple(records[places[id]] for id in record.parents if id in places)
        return (*self._unpinned(parents), record)

    def fits(self, view: View) -> bool:
        return self._examiner.judges[self.case].fits(self._with_pins(view))

    def passes(self, view: View) -> bool:
        ask = partial(self._examiner.passes, self.case, self._counted(view))
        return majority(ask, self._step_votes).winner

    def answer(self, view: View) -> str | None:
        """The answer's text, or None if it varies."""
        twice = self._step_votes > 1 or (self._votes > 1 and view == self.view)
        view = self._counted(view)
        answers = {
            self._examiner.answer(self.case, view, turn) for turn in range(2 if twice else 1)
        }
        return answers.pop() if len(answers) == 1 else None

    def any_answer(self, view: View) -> str:
        return self._examiner.answer(self.case, self._with_pins(view))

    def typical_answer(self, view: View, passed: bool) -> str:
        return self._examiner.typical_answer(self.case, self._with_pins(view), passed)

    def confirmed(self, view: View, passes: bool) -> bool:
        if self._votes == 1:
            return self.passes(view) == passes
        view = self._counted(view)
        return confirmed(
            lambda turn: self._examiner.passes(self.case, view, -1 - turn) == passes,
            self._votes if self._step_votes > 1 else 1,
        )

    def core(self, passing: View) -> View:
        """A few of these records that give the right answer on their own."""

        def passes(part: View) -> bool:
            return self.passes(part if len(part) == 1 else without(passing, without(passing, part)))

        return fewest(self.likeliest(passing), passes)

    @cached_property
    def _places(self) -> dict[str, int]:
        if self._whole is self.retrieval.records:
            return self.retrieval.places
        return {record.id: place for place, record in enumerate(self._whole)}

    def _unpinned(self, view: View) -> View:
        pinned = self._examiner.pinned
        return tuple(record for record in view if record.id not in pinned) if pinned else view

    def _with_pins(self, view: View) -> View:
        return self.arranged(without(view, self._pinned) + self._pinned) if self._pinned else view

    def _counted(self, view: View) -> View:
        """The view as the agent gets it, once it is charged to the budget."""
        whole = self._with_pins(view)
        self._tried.add(fingerprint(whole))
        if len(self._tried) > self._examiner.settings.max_queries or not self.fits(view):
            raise OutOfRoom
        return whole
