"""What the text of one record says, in counts that a keeper can learn from."""

import re
import zlib
from collections import Counter
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from .._util.words import tokens

SLOTS = 2**16
"""Words are hashed to this many slots, so that counting them takes a fixed amount of memory."""
Slots = NDArray[np.uint16]

_WORDS_BY_KIND = {
    "first_person": "i me my mine myself",
    "we": "we us our ours",
    "you": "you your yours",
    "past": "was were had did got went made took bought came saw found met gave began won lost "
    "left spent paid ran told felt been",
    "time": "yesterday today tonight tomorrow ago last next recently lately just since currently "
    "now already week weeks weekend month months year years day days hour hours minutes morning "
    "evening night",
    "calendar": "monday tuesday wednesday thursday friday saturday sunday january february march "
    "april june july august september october november december",
    "number": "one two three four five six seven eight nine ten eleven twelve twenty thirty "
    "hundred thousand first second third fourth fifth half twice once",
    "request": "can could would please what how why which any help suggest recommend",
    "plan": "will ll going might maybe should think thinking planning considering",
    "courtesy": "thanks thank great wow awesome cool nice sounds sure yeah yes definitely glad "
    "helpful amazing",
    "liking": "love like enjoy prefer favorite favourite hate",
    "family": "mom mother dad father sister brother wife husband son daughter kids friend friends "
    "family cousin partner dog cat",
    "joining": "and but because so",
    "question_mark": "? ？",
    "exclamation": "! ！",
    "quote_or_unit": '" $ %',
}
KINDS = (*_WORDS_BY_KIND, "digits", "ends_in_ed", "name")
_KIND_OF = {word: kind for kind, words in _WORDS_BY_KIND.items() for word in words.split()}
SELF = frozenset({"first_person", "we"})
PAST = frozenset({"past", "ends_in_ed"})
TIME = frozenset({"time", "calendar"})
NUMBER = frozenset({"number", "digits"})

_HEADING = re.compile(r"(?:(?:\((?P<date>[^\n]{1,40}?)\) )?(?P<speaker>[^\s:]{1,20}): )?")
_SENTENCE = re.compile(r"[^.!?。！？\n]*[.!?。！？\n]*")
_NAME = re.compile(r"[\w,;:] [A-Z][a-z]")


@dataclass(frozen=True, slots=True)
class Wording:
    """One record's text, taken apart. A chat's turn reads ``(DATE) SPEAKER: BODY``.

    Attributes:
        date: Turns that follow one another with the same date are one session. It may be empty,
            as may `speaker`.
        length: The tokens of the whole text.
        words: The body's distinct words and marks, in lower case.
        slots: The distinct hashes of those.
        kinds: How many of the body's words are of each of the `KINDS`.
        told: The kinds of word in each sentence in which the speaker states something about
            themselves.
        told_words: The words of those of these sentences that have a time, a number or a past
            tense.
    """

    date: str
    speaker: str
    body: str
    length: int
    words: frozenset[str]
    slots: Slots
    kinds: Counter[str]
    told: tuple[frozenset[str], ...]
    told_words: tuple[str, ...]


@lru_cache(2048)
def read_wording(text: str) -> Wording:
    heading = _HEADING.match(text)
    assert heading is not None, "every part of it is optional"
    body = text[heading.end() :]
    every_word: list[str] = []
    told, told_words = [], []
    for sentence in _SENTENCE.findall(body.lower()):
        words = tokens(sentence)
        every_word += words
        kinds = frozenset(map(kind_of, words))
        if kinds & SELF and "question_mark" not in kinds:
            told.append(kinds)
            if kinds & (PAST | TIME | NUMBER):
                told_words += words
    counts = Counter(map(kind_of, every_word))
    counts["name"] = len(_NAME.findall(body))
    distinct = frozenset(every_word)
    return Wording(
        heading["date"] or "",
        (heading["speaker"] or "").lower(),
        body,
        len(tokens(heading[0])) + len(every_word),
        distinct,
        np.array(sorted(set(map(slot_of, distinct))), np.uint16),
        counts,
        tuple(told),
        tuple(told_words),
    )


@lru_cache(2**16)
def kind_of(word: str) -> str:
    """One of the `KINDS`, or ``other``."""
    if word in _KIND_OF:
        return _KIND_OF[word]
    if word[0].isdigit():
        return "digits"
    return "ends_in_ed" if len(word) > 4 and word.endswith("ed") else "other"


@lru_cache(2**16)
def slot_of(word: str) -> int:
    return zlib.crc32(word.encode("utf-8", "replace")) % SLOTS
