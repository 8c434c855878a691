"""One case's search: what its right answer needs, and what stands in its way.

A failing case first gets a *core*: a few records that give the right answer on their own. A
record is blamed if adding it to the core, alone or with one other, spoils that answer. This tells
a harmful record from one that only takes a place in the top k, and finds each of several that
harm alone. The blamed records are removed and retrieval runs again, until the case passes. A record
that keeps the core from being retrieved is blamed only if the wrong answer also comes from it.

A model at temperature 0 has quirks that no repeat reveals, and a search is drawn to them. So what
it found must also hold beside a *stranger*, a record that has little to do with the case.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from jc_envs.model import PromptError

from ..store import StoredRecord
from .findings import Cause, Harm
from .grading import NoVerdictError
from .guesses import guesses
from .mending import Mend, find_mend
from .removal import fewest
from .trials import MAX_TOGETHER, OutOfRoom, Trials
from .views import View, ids_of, without

_MAX_USURPERS = 4


@dataclass
class Diagnosis:
    """What was found for one case. Records are named by their ids.

    Attributes:
        missed: The helpful records that were not retrieved, each with its rank.
        suspects: Records that seemed to harm, where that could not be confirmed.
        in_context: The blamed records whose harm seems to lie in the heading or lead-in above them.
        mend: The record that gives the wrong answer, where no other gives the right one.
        complete: Whether the search ended within its budget.
    """

    cause: Cause | None = None
    needed: list[str] = field(default_factory=list)
    redundant: list[str] = field(default_factory=list)
    harms: list[Harm] = field(default_factory=list)
    missed: dict[str, int | None] = field(default_factory=dict)
    suspects: list[str] = field(default_factory=list)
    in_context: list[str] = field(default_factory=list)
    mend: Mend | None = None
    complete: bool = True


class Investigation:
    """Searches one case. `spot_checks` records beyond the core are each left out once."""

    def __init__(self, trials: Trials, spot_checks: int) -> None:
        self._trials, self._spot_checks = trials, spot_checks
        self._found = Diagnosis()
        self._blamed_under = defaultdict[str, list[str]](list)

    def run(self, passed: bool) -> Diagnosis:
        try:
            if passed:
                self._find_helpers(())
            else:
                self._found.cause = "unsure"
                self._find_cause()
        except (OutOfRoom, NoVerdictError, PromptError):
            self._found.complete = False
        return self._found

    def _find_helpers(self, removed: View) -> None:
        trials = self._trials
        view = trials.shown(removed)
        core = trials.core(view)
        spare = tuple(r for r in core if trials.passes(trials.shown((*removed, r))))
        self._found.needed = ids_of(without(core, spare))
        if spare and not trials.passes(()):
            for record in spare:
                self._find_stand_ins(record, core, removed)
        # A correction is needed only while what it corrects is there, so no core holds it.
        for record in trials.likeliest(without(view, core))[: self._spot_checks]:
            rest = without(view, [record])
            if not trials.passes(rest) and trials.confirmed(rest, False):
                self._found.needed.append(record.id)

    def _find_stand_ins(self, record: StoredRecord, core: View, removed: View) -> None:
        """Mark a part of the core that can be spared, and the records that do its work."""
        trials = self._trials

        def with_strangers(records: View, gone: View) -> list[bool]:
            views = (trials.arranged((*records, r)) for r in trials.strangers(trials.shown(gone)))
            return [trials.passes(view) for view in views if trials.fits(view)]

        rest = without(core, [record])
        if rest and with_strangers(rest, removed + core) == [True, True]:
            return  # Any record would do in its place.
        gone, found = removed, tuple[StoredRecord, ...]([record])
        while found:
            self._found.redundant += ids_of(found)
            view = trials.shown(gone := gone + found)
            others = trials.core(view) if trials.passes(view) else ()
            found = without(others, core)
            if found and with_strangers(others, gone + others) == [False, False]:
                return  # They gave the right answer by luck.

    def _find_cause(self) -> None:
        trials = self._trials
        passing = next(filter(trials.passes, filter(trials.fits, guesses(trials))), None)
        if passing is None:
            self._found.cause = "nothing_helps"
            if mend := find_mend(trials):
                self._found.cause, self._found.mend = "wrong_record", mend
            return
        core = trials.core(passing)
        groups: list[View] = []
        while group := self._next_group(core, groups):
            if len(group) > MAX_TOGETHER:
                self._found.needed = ids_of(core)
                return
            groups.append(group)
            self._found.suspects = ids_of(_members(groups))
        if trials.passes(trials.shown(_members(groups))):
            self._find_helpers(self._convict(core, groups))
        elif not groups and (usurpers := self._usurpers(core)):
            self._find_helpers(usurpers)
        elif trials.confirmed(core, True):
            self._found.needed = ids_of(core)
            missed = without(core, trials.view)
            self._found.missed = {
                r.id: trials.retrieval.rank(trials.case.question, r) for r in missed
            }
            self._found.cause = "not_retrieved" if missed else "unsure"

    def _usurpers(self, core: View) -> View:
        """Blame the records that each give a wrong answer, if the core moves up without them.

        An agent may prefer a new fact to a stale one, and be shown only the stale one.
        """
        trials = self._trials
        if not without(core, trials.view) or (silent := trials.answer(())) is None:
            return ()
        gone: View = ()
        while not trials.passes(view := trials.shown(gone)):
            if len(gone) == _MAX_USURPERS or (wrong := trials.answer(view)) in (None, silent):
                return ()
            likely = trials.suspects(view, view)[:_MAX_USURPERS]
            suspects = (each for record in likely for each in trials.with_parents(record))
            if not (source := next((r for r in suspects if trials.answer((r,)) == wrong), None)):
                return ()
            gone += (source,)
        # An agent that makes an answer of any record shows nothing about these.
        others = _apart_from(trials.view, gone) or trials.strangers(
            trials.not_shown(_apart_from(without(trials.retrieval.records, view), gone))
        )
        if not others or trials.answer(others) != silent or not trials.confirmed(view, True):
            return ()
        if not all(trials.confirmed((record,), False) for record in gone):
            return ()
        for record in gone:
            self._record_harm(record, (), (), (record,), view)
        return gone

    def _next_group(self, core: View, groups: list[View]) -> View:
        """The fewest records that spoil the core. One of a known pair may have another partner."""
        trials = self._trials
        rest = without(trials.shown(_members(groups)), core)
        partners = dict.fromkeys((r,) for group in groups if len(group) > 1 for r in group)
        for partner in ((), *partners) if rest else ():

            def spoil(added: View, base: View = core + partner) -> bool:
                view = trials.arranged(base + added)
                return trials.fits(view) and not trials.passes(view)

            if spoil(rest):
                ordered = trials.suspects(rest, trials.arranged(core + partner + rest))
                found = fewest(ordered, spoil, MAX_TOGETHER)
                if len(found) == 1:
                    # A sub-bullet reads with its parents, and the harm may lie in one of them.
                    *parents, _ = trials.with_parents(found[0])
                    found = next(((each,) for each in parents if spoil((each,))), found)
                group = partner + found
                if len(group) == 2:
                    return self._culprits(group, core, trials.strangers(without(rest, group)))
                if not partner:
                    return group
        return ()

    def _culprits(self, pair: View, core: View, strangers: View) -> View:
        """One of the pair that needs just any partner harms alone."""
        trials = self._trials
        for record in pair if len(strangers) == 2 else ():
            if not any(trials.passes(trials.arranged((*core, record, s))) for s in strangers):
                return (record,)
        return pair

    def _convict(self, core: View, groups: list[View]) -> View:
        """Blame what holds up among the suspects, whose removal mends the case. Gives them."""
        trials = self._trials
        removed = _members(groups)
        company = self._company(core, removed) if groups else core
        for group in groups:
            # A model may stumble over a record beside the bare core, and not in the whole view.
            differs = trials.answer(trials.arranged(core + group)) != trials.answer(trials.view)
            rest = without(removed, group)
            if differs and len(group) == 1 and rest and trials.passes(trials.shown(rest)):
                removed = rest

        def spoils(record: StoredRecord) -> bool:
            return not trials.passes(trials.arranged((*company, record)))

        # Now that a harmless stranger is known, a pair may turn out to need only one.
        groups = [
            next(((r,) for r in group if len(group) > 1 and spoils(r)), group)
            for group in groups
            if group[0] in removed
        ]
        self._found.suspects = ids_of(_members(groups))
        for record in _members(groups):
            self._blame(record, company, next(group for group in groups if record in group))
        return removed

    def _company(self, core: View, removed: View) -> View:
        """The core and a stranger that neither helps nor harms, if there is one."""
        trials = self._trials
        for stranger in trials.strangers(without(trials.shown(removed), core)):
            both = trials.arranged((*core, stranger))
            if trials.passes(both) and not (core and trials.passes((stranger,))):
                return both
        return core

    def _blame(self, record: StoredRecord, company: View, group: View) -> None:
        trials = self._trials
        spoilt = trials.arranged(company + group)
        sound = without(spoilt, [record])
        if trials.confirmed(spoilt, False) and trials.confirmed(sound, True):
            self._record_harm(record, without(group, [record]), company, spoilt, sound)
            self._found.suspects.remove(record.id)

    def _record_harm(
        self, record: StoredRecord, partners: View, company: View, spoilt: View, sound: View
    ) -> None:
        trials = self._trials
        harm = Harm(
            record=record.id,
            case=trials.case.id,
            together_with=tuple(ids_of(partners)),
            beside=tuple(ids_of(company)),
            answer_with=trials.typical_answer(spoilt, False),
            answer_without=trials.typical_answer(sound, True),
        )
        self._found.harms.append(harm)
        self._found.cause = "harmful"
        if isinstance(record.original, str) and record.text != record.body:
            self._check_context(record, spoilt, harm.answer_with)

    def _check_context(self, record: StoredRecord, spoilt: View, wrong: str) -> None:
        """A true bullet reads as harmful if a false heading stands in front of it."""
        bare = record.rewritten("…")
        view = tuple(bare if each.id == record.id else each for each in spoilt)
        if not self._trials.passes(view):
            siblings = self._blamed_under[bare.text]
            siblings.append(record.id)
            if len(siblings) > 1 or self._trials.any_answer(view) == wrong:
                self._found.in_context += siblings


def _apart_from(records: View, gone: View) -> View:
    """The records less `gone`, and less the sub-bullets that repeat the words of those."""
    ids = set(ids_of(gone))
    return tuple(record for record in without(records, gone) if ids.isdisjoint(record.parents))


def _members(groups: Iterable[View]) -> View:
    return tuple(dict.fromkeys(record for group in groups for record in group))
