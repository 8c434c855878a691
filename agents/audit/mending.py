"""Where no removal can mend a case: the record behind its wrong answer, and new words for it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from ..store import StoredRecord
from .removal import fewest
from .trials import MAX_TOGETHER, Trials
from .wording import FILLERS, subject_words

_MOST_TRIES = 4
_WORD = re.compile(r"\w+(?:[-'’.,:/]\w+)*")


@dataclass(frozen=True)
class Mend:
    """A record that gives a case's wrong answer on its own.

    Attributes:
        text: New words for the record with which the case passes, if any were found.
        is_certain: Whether the record is plainly about the question, and it is plain which of its
            words are wrong. An agent can also be led to the right answer by a false record.
    """

    record: str
    answer: str
    text: str | None
    is_certain: bool


def find_mend(trials: Trials) -> Mend | None:
    view = trials.view
    wrong, silent = trials.answer(view), trials.answer(())
    if wrong is None or wrong == silent:
        return None

    def gives_it(part: tuple[StoredRecord, ...]) -> bool:
        return trials.answer(trials.arranged(part)) == wrong

    source = fewest(trials.suspects(view, view), gives_it, MAX_TOGETHER)
    if len(source) != 1:
        return None
    record = next((each for each in trials.with_parents(source[0]) if gives_it((each,))), source[0])
    asked, said = subject_words(trials.case.question), subject_words(record.text)
    others = trials.shown([record])
    # An agent that makes an answer of any record shows nothing about this one.
    is_singled_out = bool(others or asked & said) and trials.answer(others) == silent
    if not is_singled_out and 2 * len(asked & said) <= len(asked):
        return None
    names = " ".join(word for word in _WORD.findall(trials.case.question) if not word.islower())
    for text, is_plain in list(_rewrites(record.body, wrong, trials))[:_MOST_TRIES]:
        mended = tuple(_rewritten(each, record, text) for each in view)
        if trials.fits(mended) and trials.passes(mended) and trials.confirmed(mended, True):
            return Mend(record.id, wrong, text, is_plain and subject_words(names) <= said)
    return Mend(record.id, wrong, None, False)


def _rewritten(shown: StoredRecord, record: StoredRecord, text: str) -> StoredRecord:
    """A record of the view as it reads once `record`, which may be its parent, has these words."""
    if shown.id == record.id:
        return shown.rewritten(text)
    if record.id in shown.parents:
        return replace(shown, text=shown.text.replace(record.body, text, 1))
    return shown


def _rewrites(body: str, wrong: str, trials: Trials) -> Iterator[tuple[str, bool]]:
    """The words with the right answer in the place of the wrong one, and whether that is plain."""
    if not (right := trials.case.expect.example):
        return
    asked = subject_words(trials.case.question)
    if 2 * len(asked & subject_words(right)) > len(asked):
        # The right answer is a whole statement. The record may say more than it does.
        yield right, len(_values(body, asked, right)) <= 1
        return
    right = right.removesuffix(".")
    stated = wrong.strip().removesuffix(".")
    quoted = list(re.finditer(rf"(?<!\w){re.escape(stated)}(?!\w)", body, re.IGNORECASE))
    spans = [found.span() for found in quoted if stated and not asked & subject_words(stated)]
    spans = spans or _values(body, asked, right)
    for start, end in spans:
        yield body[:start] + right + body[end:], len(spans) == 1


def _values(body: str, asked: set[str], right: str) -> list[tuple[int, int]]:
    """The runs of words that the question lacks. Numbers or names, if the answer is one."""
    words = [
        word
        for word in _WORD.finditer(body)
        if word[0].casefold() not in FILLERS and not subject_words(word[0]) & asked
    ]
    if re.fullmatch(r"\W*\d\S*", right):
        words = [word for word in words if re.search(r"\d", word[0])] or words
    elif right[0].isupper():
        words = [word for word in words if word[0][0].isupper() and word.start()] or words
    runs: list[tuple[int, int]] = []
    for word in words:
        start = runs.pop()[0] if runs and body[runs[-1][1] : word.start()] == " " else word.start()
        runs.append((start, word.end()))
    return runs[::-1]
