"""Generated streams of an office's notes, in which records pay only together."""

import random
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from .._util.seeding import stable_seed
from ..errors import UsageError
from .env import Categories, EvidenceEnv, Folder
from .questions import Passages, Question

VERSION = "1"
STREAMS = {"train": 200, "dev": 20, "test": 50}
MOST_RECORDS = 5000
# The chance that a note on each subject is asked for. A keeper has to find these out.
_ASKED = {
    "door code": 0.9,
    "invoice": 0.75,
    "shelf": 0.5,
    "lunch order": 0.2,
    "desk fan": 0.1,
    "pen count": 0.05,
    "poster size": 0.05,
    "mug count": 0.05,
}
_FAMILIES = ("singleton", "singleton", "and", "or", "stale")
_OPENINGS = ("", "", "", "I checked, and ", "As far as anyone here can tell, ", "My notes say ")
_SYLLABLES = [first + second for first in "bdfgklmnprstvz" for second in "aeiou"]


class _Asking(NamedTuple):
    """A question. Each piece of its evidence lists the places, in its case, of equal notes."""

    text: str
    answer: str
    evidence: tuple[tuple[int, ...], ...]
    chance: float


class JointCoreStreamEnv(EvidenceEnv):
    """Generated notes and questions on them. It needs no download. See `EvidenceEnv`.

    Each note belongs to a case of one of four families, which are the categories:

    - ``singleton``: one note answers the question.
    - ``and``: one note names a clerk and a later one the clerk's number. Half is worth nothing.
    - ``or``: the same note comes two or three times, and one copy is enough.
    - ``stale``: a later note corrects an earlier one, which is then seldom asked for.

    Whether a case is asked about is a matter of chance, which depends on its subject. The first
    note of an ``or`` or ``stale`` case reads like a singleton.

    Splits: 200 streams for train, 20 for dev and 50 for test.

    Args:
        length: The notes in a stream, from 20 to 5,000.
    """

    benchmark = "questions"
    usual_capacity = 0.15

    def __init__(
        self,
        length: int = 100,
        categories: Categories = None,
        split: str = "train",
        render_mode: str | None = None,
    ) -> None:
        if not (isinstance(length, int) and 20 <= length <= MOST_RECORDS):
            raise UsageError(
                f"length is {length!r}. Give a whole number from 20 to {MOST_RECORDS}."
            )
        self._length = length
        super().__init__(None, categories, split, render_mode)

    def _load(self, data_dir: Folder) -> tuple[Mapping[str, Question], str]:
        splits = STREAMS if self.split == "all" else [self.split]
        questions = {id: q for split in splits for id, q in _split(split, self._length).items()}
        return questions, f"generated {VERSION}, {self._length} records"


@lru_cache(6)
def _split(split: str, length: int) -> dict[str, Question]:
    streams = (_stream(f"{split}-{number:03}", split, length) for number in range(STREAMS[split]))
    return {question.id: question for questions in streams for question in questions}


def _stream(name: str, split: str, length: int) -> list[Question]:
    chance = random.Random(stable_seed("stream", name))
    cases: list[tuple[str, list[str], list[_Asking]]] = []
    room = length
    while room:
        family = chance.choice(_FAMILIES) if room > 2 else "singleton"
        notes, askings = _case(family, chance)
        cases.append((family, notes, askings))
        room -= len(notes)
    # The cases are mixed, and each one's notes keep their order.
    order = [number for number, (_, notes, _) in enumerate(cases) for _ in notes]
    chance.shuffle(order)
    texts: dict[str, str] = {}
    ids: list[list[str]] = [[] for _ in cases]
    for place, number in enumerate(order):
        id = f"n{place:04}"
        texts[id] = cases[number][1][len(ids[number])]
        ids[number].append(id)
    passages = Passages(texts, name)
    questions: list[Question] = []
    for (family, _, askings), case_ids in zip(cases, ids, strict=True):
        for text, answer, evidence, asked in askings:
            if chance.random() < asked:
                gold = tuple(frozenset(case_ids[place] for place in piece) for piece in evidence)
                id = f"{name}-q{len(questions):03}"
                questions.append(Question(id, text, (answer,), family, split, passages, gold))
    return questions


def _case(family: str, chance: random.Random) -> tuple[list[str], list[_Asking]]:
    """A case's notes in order, and the questions that may be asked about it."""
    subject = chance.choice(list(_ASKED))
    asked = _ASKED[subject]
    client, clerk = ("".join(chance.choices(_SYLLABLES, k=4)).title() for _ in range(2))
    first, second = map(str, chance.sample(range(100_000, 1_000_000), 2))

    def note(statement: str) -> str:
        text = chance.choice(_OPENINGS) + statement
        return f"{text[0].upper()}{text[1:]}."

    fact, question = (
        note(f"the {subject} of {client} is {first}"),
        f"What is the {subject} of {client}?",
    )
    if family == "singleton":
        return [fact], [_Asking(question, first, ((0,),), asked)]
    if family == "or":
        copies = chance.choice((2, 3))
        return [fact] * copies, [_Asking(question, first, (tuple(range(copies)),), asked)]
    if family == "and":
        notes = [
            note(f"the {subject} of {client} is with {clerk}"),
            note(f"the {subject} that {clerk} holds is {first}"),
        ]
        return notes, [_Asking(question, first, ((0,), (1,)), asked)]
    earlier = f"What was the {subject} of {client} at first?"
    return [fact, note(f"the {subject} of {client} is now {second}")], [
        _Asking(question, second, ((1,),), asked),
        _Asking(earlier, first, ((0,),), asked / 5),
    ]
