"""For a failing case, the views that may give the right answer, the likeliest first."""

import itertools
from collections.abc import Iterator

from .removal import fewest, likely_removals
from .trials import MAX_TOGETHER, Trials
from .views import View, without

_NEAR = 8
_LAST_GUESSES = 32


def guesses(trials: Trials) -> Iterator[View]:
    view = trials.view
    yield ()
    if not trials.retrieval.records:
        return
    likely = trials.likeliest(view)
    yield from ((record,) for record in likely[:2])
    suspects = trials.suspects(view, view)
    yield without(view, suspects[:1])
    outside = trials.not_shown(trials.retrieval.nearest(trials.right, _NEAR, view))
    yield from ((record,) for record in (*likely[2:_NEAR], *outside[:2]))
    yield from _peeled(trials, suspects)
    yield from (without(view, [record]) for record in suspects[1:_NEAR])
    for size in (2**power for power in range(1, (len(view) - 1).bit_length())):
        yield from (trials.arranged(likely[:size]), without(view, suspects[:size]))
    if len(view) > 2 * _NEAR:
        yield from (view[start::step] for step in (2, 4, 8) for start in range(step))
    yield from (view + outside, outside)
    for page in itertools.islice(trials.retrieval.pages(trials.case.question), 1, 3):
        yield from (page, view + page)
    # An answer that memory does not move is not worth more calls.
    if trials.any_answer(view) != trials.any_answer(()):
        for places in itertools.islice(likely_removals(len(view)), _LAST_GUESSES):
            yield without(view, (suspects[place] for place in places))


def _peeled(trials: Trials, suspects: View) -> Iterator[View]:
    """Take away the record that the wrong answer comes from, then that of the next answer."""
    for _ in range(_NEAR):
        wrong = trials.answer(trials.arranged(suspects))
        if wrong is None or wrong == trials.answer(()):
            return

        def gives_it(part: View, wrong: str = wrong) -> bool:
            return trials.answer(trials.arranged(part)) == wrong

        source = fewest(suspects, gives_it, MAX_TOGETHER)
        if not 0 < len(source) <= MAX_TOGETHER:
            return
        yield from (trials.arranged(without(suspects, [record])) for record in source)
        suspects = without(suspects, source[:1])
