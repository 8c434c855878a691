"""What a trained keeper sees: numbers from 0 to 1 about the arriving record and the store.

They come from the records' texts alone, so that a keeper trained in one env runs anywhere.
"""

import math
from collections import Counter
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..records import Record
from .wording import KINDS, NUMBER, PAST, SLOTS, TIME, Slots, Wording, kind_of, read_wording

if TYPE_CHECKING:
    from .store import BoundedStore

Features = NDArray[np.float32]
WORD_BUCKETS = 1024
LONGEST = 4096
"""Records of this many tokens and more have a ``length`` of 1."""
RARE = 2
"""A word that came in this many earlier records or fewer links a record to them."""

GROUPS = {
    "speaker": ("by_user", "by_assistant"),
    "length": ("length", "length_squared"),
    "place": ("opens_session", "early_in_session", "place_in_session", "follows_question"),
    "kinds of word": (*(f"{kind}_count" for kind in KINDS), *(f"{kind}_rate" for kind in KINDS)),
    "about the speaker": (
        "tells",
        "tells_past",
        "tells_time",
        "tells_number",
        "tells_past_and_time",
        "told_words",
        "told_words_new",
    ),
    "news": (
        "new_in_stream",
        "new_in_session",
        "new_in_session_count",
        "new_numbers",
        "new_times",
        "new_pasts",
        "rarity",
        "rarity_sum",
        "repeats_previous",
    ),
    "links to the store": ("new_in_store", "copy_stored", "links_stored", "links_lost"),
    "state of the store": ("fill", "size", "lowest_priority", "arrivals"),
    "words": tuple(f"word_{bucket}" for bucket in range(WORD_BUCKETS)),
}
FEATURES = tuple(name for names in GROUPS.values() for name in names)
_STORE_START = FEATURES.index(GROUPS["links to the store"][0])
_WORDS_START = FEATURES.index(GROUPS["words"][0])


def columns(*groups: str) -> list[int]:
    """The places in `FEATURES` of these groups."""
    names = {name for group in groups for name in GROUPS[group]}
    return [place for place, name in enumerate(FEATURES) if name in names]


class Arrival(NamedTuple):
    """A record with all that is known of it before the store is looked at.

    Attributes:
        values: The features that depend on the stream alone.
        body: A hash of its text without date and speaker.
        slots: Its hashed words, and `buckets` their places in `FEATURES`.
        links: Those of its words that a few earlier records have too.
    """

    record: Record
    values: Features
    body: int
    slots: Slots
    buckets: Slots
    links: Slots


class StreamReader:
    """Reads a stream's records in order. It keeps counts of their words, and no record."""

    def __init__(self) -> None:
        self._records_with = np.zeros(SLOTS, np.int32)
        self._previous: Wording | None = None
        self._session_words: set[str] = set()
        self._place = 0

    def read(self, record: Record) -> Arrival:
        wording = read_wording(record.text)
        if self._previous and self._previous.date != wording.date:
            self._previous, self._session_words, self._place = None, set(), 0
        earlier = self._records_with[wording.slots]
        values = [
            wording.speaker == "user",
            wording.speaker == "assistant",
            *_length(wording),
            self._place < 1,
            self._place < 2,
            _some(self._place / 2),
            bool(self._previous and self._previous.kinds["question_mark"]),
            *(_some(wording.kinds[kind]) for kind in KINDS),
            *(min(10 * wording.kinds[kind] / (wording.length + 1), 1) for kind in KINDS),
            *self._about_the_speaker(wording),
            *self._news(wording, earlier),
        ]
        self._records_with[wording.slots] = earlier + 1
        self._session_words |= wording.words
        self._previous = wording
        self._place += 1
        return Arrival(
            record,
            np.array(values, np.float32),
            hash(wording.body),
            wording.slots,
            wording.slots % WORD_BUCKETS + _WORDS_START,
            wording.slots[(earlier > 0) & (earlier <= RARE)],
        )

    def _about_the_speaker(self, wording: Wording) -> list[float]:
        told = wording.told
        return [
            bool(told),
            any(kinds & PAST for kinds in told),
            any(kinds & TIME for kinds in told),
            any(kinds & NUMBER for kinds in told),
            any(kinds & PAST and kinds & TIME for kinds in told),
            _some(len(wording.told_words) / 8),
            _some(len(set(wording.told_words) - self._session_words) / 4),
        ]

    def _news(self, wording: Wording, earlier: NDArray[np.int32]) -> list[float]:
        size = len(wording.words) + 1
        new = wording.words - self._session_words
        new_kinds = Counter(map(kind_of, new))
        rarity = float((1 / (1 + earlier)).sum())
        repeated = wording.words & self._previous.words if self._previous else ()
        return [
            (len(earlier) - np.count_nonzero(earlier)) / size,
            len(new) / size,
            _some(len(new) / 8),
            *(_some(sum(new_kinds[kind] for kind in kinds)) for kinds in (NUMBER, TIME, PAST)),
            rarity / size,
            _some(rarity / 4),
            len(repeated) / size,
        ]


class StoreView:
    """Counts the words in a store, so that a record is set against it at a fixed cost."""

    def __init__(self) -> None:
        self._records_with = np.zeros(SLOTS, np.int32)
        self._bodies: Counter[int] = Counter()
        self._stored: dict[str, Arrival] = {}
        self._arrivals = 0

    def features(self, arrival: Arrival, store: "BoundedStore") -> Features:
        """All of `FEATURES` for an arriving record."""
        words = len(arrival.slots)
        known = np.count_nonzero(self._records_with.take(arrival.slots))
        linked = int(np.count_nonzero(self._records_with.take(arrival.links)))
        lowest = store.lowest_priority()
        features = np.zeros(len(FEATURES), np.float32)
        features[:_STORE_START] = arrival.values
        features[_STORE_START:_WORDS_START] = (
            (words - known) / (words + 1),
            self._bodies.get(arrival.body, 0) > 0,
            _some(2 * linked),
            _some(2 * (len(arrival.links) - linked)),
            store.used / store.capacity,
            min(arrival.record.cost / store.capacity, 1),
            0 if lowest is None else (lowest + 1) / 2,
            _some(self._arrivals / 50),
        )
        features.put(arrival.buckets, 1 / math.sqrt(words or 1))
        return features

    def update(self, arrival: Arrival, given_up: list[Record]) -> None:
        """Follow the store's decision on a record."""
        self._arrivals += 1
        if given_up and given_up[0] is arrival.record:
            return
        self._stored[arrival.record.id] = arrival
        self._count(arrival, 1)
        for record in given_up:
            self._count(self._stored.pop(record.id), -1)

    def follow(self, store: "BoundedStore") -> None:
        """Catch up with records that the store's owner has removed."""
        if len(self._stored) != len(store):
            for id in [id for id in self._stored if id not in store]:
                self._count(self._stored.pop(id), -1)

    def _count(self, arrival: Arrival, change: int) -> None:
        self._records_with.put(arrival.slots, self._records_with.take(arrival.slots) + change)
        self._bodies[arrival.body] += change
        if not self._bodies[arrival.body]:
            del self._bodies[arrival.body]


def _length(wording: Wording) -> tuple[float, float]:
    length = min(math.log(wording.length or 1) / math.log(LONGEST), 1)
    return length, length**2


def _some(count: float) -> float:
    """A count on a scale from 0 to 1, on which the first few matter most."""
    return count / (count + 2)
