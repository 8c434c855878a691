"""Stored trajectories and abstractions, found by the tasks that they came from."""

import json
import zlib
from array import array
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import TypeAdapter

from jc_envs import Episode, Origin, Record

from ..retrieval import Floats, make_index
from ..transcript import trajectory_text

EPISODE = TypeAdapter(Episode)
_OUT_OF_REACH = -1.0


class Shelf:
    """Entries with an id and a task, some of which are hidden."""

    def __init__(self, retrieval: str) -> None:
        self.ids: list[str] = []
        self._index = make_index(retrieval)
        self._hidden = np.zeros(0, dtype=np.intp)

    def __len__(self) -> int:
        return len(self.ids)

    def hide(self, ids: set[str]) -> None:
        """Hide exactly these."""
        self._hidden = np.flatnonzero([id in ids for id in self.ids] if ids else [])

    def similarities(self, task: str) -> Floats:
        """Each entry's similarity to the task, or a negative number if it is hidden."""
        found = self._index.similarities(task)
        found[self._hidden] = _OUT_OF_REACH
        return found

    def ranked(self, task: str) -> Iterator[tuple[int, float]]:
        """The place and similarity of each entry in use, the most similar and newest first."""
        found = self.similarities(task)
        for place in np.argsort(found, kind="stable")[::-1].tolist():
            if found[place] >= 0:
                yield place, float(found[place])

    def _enter(self, id: str, task: str) -> None:
        self._index.add(task)
        self.ids.append(id)


class Match(NamedTuple):
    """A retrieved trajectory."""

    position: int
    packed: bytes
    similarity: float

    @property
    def episode(self) -> Episode:
        return unpack(self.packed)

    def record(self, length: int | None = None) -> Record:
        return Record(self.episode.id, _text(self.packed, length), relevance=self.similarity)


@lru_cache(maxsize=1024)
def _text(packed: bytes, length: int | None) -> str:
    return trajectory_text(unpack(packed), length)


def slim(episode: Episode) -> Episode:
    """An episode without listed actions, which are large, and without the text of what was shown.

    Thoughts go too: they may quote guidance that is to be discarded.
    """
    steps = tuple(replace(step, actions=(), thought="") for step in episode.steps)
    return replace(episode, steps=steps, recalled=(), right_answer=None)


def pack(fields: dict[str, Any]) -> bytes:
    """An episode's fields as compressed JSON, which takes a tenth of the objects' room."""
    return zlib.compress(json.dumps(fields).encode())


class Trajectories(Shelf):
    """Episodes. Among equally similar ones, a shorter success comes first, and then the newer."""

    def __init__(self, retrieval: str) -> None:
        super().__init__(retrieval)
        self.packed: list[bytes] = []
        self.positions: dict[str, int] = {}
        self._won, self._lost = array("q"), array("q")
        self._tie_breaks = array("q")

    def add(self, episode: Episode) -> None:
        position = self.positions[episode.id] = len(self)
        self._enter(episode.id, episode.task)
        self.packed.append(pack(EPISODE.dump_python(slim(episode), exclude_defaults=True)))
        (self._won if episode.success else self._lost).append(position)
        brevity = max(4095 - len(episode.steps), 0) if episode.success else 0
        self._tie_breaks.append(brevity << 30 | position)

    def episode(self, position: int) -> Episode:
        return unpack(self.packed[position])

    def text(self, position: int) -> str:
        return _text(self.packed[position], None)

    def nearest(self, task: str, successes: int, failures: int) -> tuple[list[Match], list[Match]]:
        """The most similar successes and failures, most similar first."""
        found = self.similarities(task)

        def best(positions: Sequence[int], count: int) -> list[Match]:
            places = np.asarray(positions)
            places = places[_reaching_top(found[places], count)]
            # One integer holds the whole order, so that ties cost no sort.
            rank = np.rint(found[places] * 1e6).astype(np.int64) << 42
            rank |= np.asarray(self._tie_breaks)[places]
            top = _reaching_top(rank, count)
            places = places[top[np.argsort(-rank[top])]]
            return [Match(p, self.packed[p], float(found[p])) for p in places.tolist()]

        return best(self._won, successes), best(self._lost, failures)


def _reaching_top(values: NDArray[Any], count: int) -> NDArray[np.intp]:
    """The places of the `count` highest values and of their ties, without negative ones."""
    if count == 0:
        return np.zeros(0, dtype=np.intp)
    least = np.partition(values, -count)[-count] if count < len(values) else 0
    return np.flatnonzero(values >= max(least, 0))


@lru_cache(maxsize=1024)
def unpack(packed: bytes) -> Episode:
    return EPISODE.validate_python(json.loads(zlib.decompress(packed)))


class Abstractions(Shelf):
    """Texts, each as similar to a task as the closest task that it was made from."""

    def __init__(self, retrieval: str) -> None:
        super().__init__(retrieval)
        self.tasks: dict[str, tuple[str, ...]] = {}
        self._texts: list[str] = []
        self._number_of: dict[str, int] = {}
        self._text_numbers = array("q")

    def add(self, origin: Origin, tasks: Iterable[str]) -> None:
        self.tasks[origin.id] = tuple(dict.fromkeys(tasks))
        number = self._number_of.setdefault(origin.text, len(self._number_of))
        for task in self.tasks[origin.id]:
            self._enter(origin.id, task)
            self._texts.append(origin.text)
            self._text_numbers.append(number)

    def nearest(self, task: str, count: int) -> list[Record]:
        """The most similar distinct texts. Among equally similar ones, the newer comes first."""
        found = self.similarities(task)
        numbers = np.array(self._text_numbers)
        records: list[Record] = []
        while len(records) < count and found.max(initial=_OUT_OF_REACH) >= 0:
            best = len(found) - 1 - int(found[::-1].argmax())
            records.append(Record(self.ids[best], self._texts[best], relevance=float(found[best])))
            found[numbers == numbers[best]] = _OUT_OF_REACH
        return records


def similar_groups(
    episodes: Sequence[Episode], size: int, threshold: float, retrieval: str
) -> list[list[Episode]]:
    """Split episodes into groups: the first that is left, and its nearest neighbours."""
    index = make_index(retrieval)
    for episode in episodes:
        index.add(episode.task)
    left = np.ones(len(episodes), dtype=bool)
    groups = []
    for first, episode in enumerate(episodes):
        if left[first]:
            left[first] = False
            found = index.similarities(episode.task)
            near = np.flatnonzero(left & (found >= threshold))
            near = near[np.argsort(-found[near], kind="stable")][: max(size - 1, 0)]
            left[near] = False
            groups.append([episode, *(episodes[place] for place in near.tolist())])
    return groups
