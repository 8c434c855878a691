"""A question with its passages, in the one shape that every file is read into."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

from .._util.seeding import stable_seed
from .._util.words import count_tokens
from ..pruning import Passage
from ..records import Record
from .scoring import normalise_answer

# The benchmarks' public sets are their dev sets, so most of each is kept for testing.
_TENTHS = ("train",) * 3 + ("dev",) + ("test",) * 6
_LETTER = re.compile(r"\W*([ab])\W*", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Passages:
    """Texts by id, in order. `name` is given where several questions share them."""

    texts: Mapping[str, str]
    name: str | None = None

    @cached_property
    def records(self) -> tuple[Record, ...]:
        return tuple(Passage(id, text, count_tokens(text)) for id, text in self.texts.items())


@dataclass(frozen=True, slots=True)
class Question:
    """One task.

    Attributes:
        answers: Those accepted. An adversarial question of LoCoMo has a refusal.
        evidence: The gold. Each piece is the ids of the passages that hold it, nearly always one.
        rule: LoCoMo's category number, by which its scorer goes.
        hint: What the benchmark tells the reader with this question, such as today's date.
        choices: The options (a) and (b), where the question is asked as a choice.
        unanswerable: Whether the right reply is that the records do not tell.
        judging: The benchmark's rule for a model that judges an answer to this question.
    """

    id: str
    text: str
    answers: tuple[str, ...]
    category: str
    split: str
    passages: Passages
    evidence: tuple[frozenset[str], ...] = ()
    rule: int | None = None
    hint: str = ""
    choices: tuple[str, ...] = ()
    unanswerable: bool = False
    judging: str = ""

    def spell_out(self, answer: str) -> str:
        """The option that an answer such as ``(b)`` stands for, or else the answer itself."""
        letter = _LETTER.fullmatch(answer) if self.choices else None
        return self.choices["ab".index(letter[1].lower())] if letter else answer


def split_of(text: str) -> str:
    """The split of a question's text or a conversation's name, whatever else the file holds."""
    return _TENTHS[stable_seed("split", normalise_answer(text)) % len(_TENTHS)]


def pieces(ids: Iterable[str]) -> tuple[frozenset[str], ...]:
    """Evidence of which each passage is a piece of its own."""
    return tuple(frozenset([id]) for id in dict.fromkeys(ids))
