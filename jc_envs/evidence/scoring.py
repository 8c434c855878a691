"""The benchmarks' official scores of an answer."""

import re
import string
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from typing import NamedTuple

from .._util.words import spaced
from ..errors import UsageError, unknown

Gold = str | int | float | Sequence[str | int | float] | None
MULTI_HOP, TEMPORAL, OPEN_DOMAIN, ADVERSARIAL = 1, 2, 3, 5
LOCOMO_CATEGORIES = {
    MULTI_HOP: "multi-hop",
    TEMPORAL: "temporal",
    OPEN_DOMAIN: "open-domain",
    4: "single-hop",
    ADVERSARIAL: "adversarial",
}
REFUSALS = ("not mentioned", "no information available")

_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)
_ARTICLES = re.compile(r"\b(a|an|the)\b")
_DECLINING = re.compile(
    r"(\bnot|n['’]t|\bnever) (\w+ )?(mention|say|said|tell|told|know|state|specif|provide|enough)"
    r"|\b(no|insufficient|any) (information|mention|record)|\b(unknown|unanswerable)\b",
    re.IGNORECASE,
)
_CLOSED_ANSWERS = {"yes", "no", "noanswer"}


class Marks(NamedTuple):
    """All that a benchmark says of one answer. `exact` is None where it has no exact match."""

    score: float
    f1: float
    exact: bool | None

    @property
    def success(self) -> bool:
        return self.score == 1 if self.exact is None else self.exact


def score_answer(benchmark: str, prediction: str, gold: Gold, category: int | None = None) -> float:
    """The official F1 of an answer, from 0 to 1.

    Args:
        benchmark: ``locomo``, ``hotpotqa``, ``musique``, ``2wiki`` or ``factconsolidation``.
            ``longmemeval`` and ``questions`` (your own) have no official F1, and use `answer_f1`.
        prediction: The answer given.
        gold: The data file's answer, or a list of accepted answers, of which the best counts.
        category: LoCoMo's number, 1 to 5, which changes the rule. Without it, the rule is that
            of its single-hop questions.
    """
    return mark_answer(benchmark, prediction, gold, category).f1


def mark_answer(benchmark: str, prediction: str, gold: Gold, category: int | None = None) -> Marks:
    """As `score_answer`, with the exact match and the benchmark's headline score."""
    if benchmark not in ("locomo", *_MARKERS):
        raise unknown("benchmark", benchmark, ("locomo", *_MARKERS))
    if not isinstance(prediction, str):
        raise UsageError(f"The prediction is {prediction!r:.80}. Give a string.")
    if benchmark == "locomo" and category not in (None, *LOCOMO_CATEGORIES):
        raise UsageError(f"The category is {category!r}. Give LoCoMo's number, 1 to 5.")
    if benchmark == "locomo" and category == ADVERSARIAL:
        refused = float(any(refusal in prediction.lower() for refusal in REFUSALS))
        return Marks(refused, refused, None)
    accepted = [gold] if isinstance(gold, str | int | float) else list(gold or ())
    if not accepted:
        raise UsageError(f"The gold answer is {gold!r}. Give an answer, or a list of answers.")
    if benchmark == "locomo":
        f1 = max(_locomo_f1(prediction, str(answer), category) for answer in accepted)
        return Marks(f1, f1, None)
    marks = [_MARKERS[benchmark](prediction, str(answer)) for answer in accepted]
    return Marks(*map(max, zip(*marks, strict=True)))


def normalise_answer(answer: str) -> str:
    """An answer in lower case, without ASCII punctuation, articles or extra white space."""
    return " ".join(_ARTICLES.sub(" ", answer.lower().translate(_NO_PUNCTUATION)).split())


def answer_f1(first: str, second: str) -> float:
    """How far two answers agree: the F1 of their `answer_words`, and 1 if both have none."""
    ours, theirs = answer_words(first), answer_words(second)
    return 1.0 if ours == theirs else _overlap(ours, theirs)


def answer_words(answer: str) -> list[str]:
    """The words of `normalise_answer`, for any language.

    Every punctuation mark goes, and each Chinese or Japanese character is a word.
    """
    plain = unicodedata.normalize("NFKC", answer)
    unmarked = "".join(c for c in plain if not unicodedata.category(c).startswith("P"))
    return spaced(normalise_answer(unmarked)).split()


def declines(answer: str) -> bool:
    """Whether an English answer says that the records do not tell."""
    return _DECLINING.search(answer) is not None


def _overlap(predicted: Sequence[str], gold: Sequence[str]) -> float:
    shared = (Counter(predicted) & Counter(gold)).total()
    return 2 * shared / (len(predicted) + len(gold)) if shared else 0.0


def _hotpot(prediction: str, gold: str) -> Marks:
    ours, theirs = normalise_answer(prediction), normalise_answer(gold)
    closed = ours != theirs and {ours, theirs} & _CLOSED_ANSWERS
    f1 = 0.0 if closed else _overlap(ours.split(), theirs.split())
    return Marks(f1, f1, ours == theirs)


def _musique(prediction: str, gold: str) -> Marks:
    ours, theirs = normalise_answer(prediction), normalise_answer(gold)
    f1 = 1.0 if ours == theirs else _overlap(ours.split(), theirs.split())
    return Marks(f1, f1, ours == theirs)


def _any_language(prediction: str, gold: str) -> Marks:
    if not prediction.strip():  # The answer "A" is normalised to nothing, like a blank reply.
        return Marks(0.0, 0.0, False)
    f1 = answer_f1(prediction, gold)
    return Marks(f1, f1, answer_words(prediction) == answer_words(gold))


def _fact_consolidation(prediction: str, gold: str) -> Marks:
    labelled = re.search(r"answer:(?:[^\S\n]*answer:)?(.*)", prediction, re.IGNORECASE)
    readings = prediction, labelled[1] if labelled else prediction.partition("\n")[0]
    marks = [_hotpot(reading, gold) for reading in readings]
    named = any(normalise_answer(gold) in normalise_answer(reading) for reading in readings)
    return Marks(float(named), max(m.f1 for m in marks), any(m.exact for m in marks))


_MARKERS: dict[str, Callable[[str, str], Marks]] = {
    "hotpotqa": _hotpot,
    "musique": _musique,
    "2wiki": _hotpot,
    "factconsolidation": _fact_consolidation,
    "longmemeval": _any_language,
    "questions": _any_language,
}


def _locomo_f1(prediction: str, gold: str, category: int | None) -> float:
    if category == MULTI_HOP:
        given = [_stems(part) for part in prediction.split(",")]
        best = [max(_overlap(ours, _stems(part)) for ours in given) for part in gold.split(",")]
        return sum(best) / len(best)
    if category == OPEN_DOMAIN:
        gold = gold.partition(";")[0]
    return _overlap(_stems(prediction), _stems(gold))


def _stems(answer: str) -> list[str]:
    return list(map(_stemmer(), re.sub(r"\band\b", " ", normalise_answer(answer)).split()))


@cache
def _stemmer() -> Callable[[str], str]:
    # NLTK's default differs from Porter's own algorithm, and is the one that LoCoMo uses.
    from nltk.stem.porter import PorterStemmer

    return lru_cache(2**14)(PorterStemmer().stem)
