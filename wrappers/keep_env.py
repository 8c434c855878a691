"""Keeping as a flat env, for Stable-Baselines3 and its like."""

import math
from typing import Any, cast
from weakref import WeakKeyDictionary

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from jc_envs import Record, UsageError
from jc_envs.errors import unknown
from jc_envs.evidence.questions import Passages
from jc_envs.keeping import BoundedStore
from jc_envs.keeping.features import FEATURES, Arrival, Features, StoreView, StreamReader
from jc_envs.keeping.gold import all_kept
from jc_envs.keeping.trained import act

from .stream_source import StreamSource

# Reading a record takes longer than a step, so each stream is read once in a process.
_read: WeakKeyDictionary[Passages, list[Arrival]] = WeakKeyDictionary()


class Priority(gym.spaces.Box):
    """One number from −1 to 1. It is a `Box` whose `sample` takes less time than a step."""

    def __init__(self) -> None:
        super().__init__(-1.0, 1.0, (1,), np.float32)

    def sample(self, mask: None = None, probability: None = None) -> NDArray[np.float32]:
        return np.array([2 * self.np_random.random() - 1], np.float32)


class KeepEnv(gym.Env[Features, NDArray[np.float32]]):
    """Records arrive one at a time at a store with a capacity. The questions come afterwards.

    Observation: `feature_names`, each from 0 to 1. They describe the arriving record, how it
    relates to earlier and to stored records, and the store. None holds a question or the gold.

    Action: the record's priority, from −1 to 1. It is stored if there is room, or if records of no
    higher priority can be evicted to make room. At −1 it is refused in any case.

    Reward: the change in clip(y − λκ, −1, 1), so an episode's rewards add up to that score. y is
    the share of the questions whose gold records are all in the store, and κ the share of the
    capacity in use.

    Info: the first step has ``task_id``, the stream's id, and the last has ``evidence_kept``
    (y). `reset` takes the option ``task_id``.

    Args:
        questions: A question env with gold evidence, or its id.
        capacity: A share of each stream's tokens if it is under 1, and otherwise a number of
            tokens. By default 0.02 for LongMemEval, 0.15 for JointCore and 0.25 for the others.
        cost_weight: λ.
        render_mode: ``"ansi"`` returns the store and the arriving record as text. ``"rgb_array"``
            draws the stream as a strip, with the stored records in blue.
        **arguments: Those of the question env, such as ``split``, ``data_dir`` or ``path``.

    Attributes:
        task_ids: The ids of the streams.
        met_tasks: The digests of the questions of the streams that were played.
    """

    metadata = {"render_modes": ["ansi", "rgb_array"], "render_fps": 1}  # noqa: RUF012
    feature_names = FEATURES

    def __init__(
        self,
        questions: str | gym.Env[Any, Any] = "JointCore-Stream-v0",
        capacity: float | None = None,
        cost_weight: float = 0.01,
        render_mode: str | None = None,
        **arguments: Any,
    ) -> None:
        self.source = StreamSource(questions, capacity, cost_weight, arguments)
        self.render_mode = render_mode
        self.observation_space = gym.spaces.Box(0.0, 1.0, (len(FEATURES),), np.float32)
        self.action_space = cast("gym.Space[NDArray[np.float32]]", Priority())
        self.task_ids = tuple(sorted(self.source.streams))
        self.met_tasks: set[str] = set()
        self._arrivals_of = {id: _arrivals(s.passages) for id, s in self.source.streams.items()}
        self._arrivals: list[Arrival] = []
        self._place = 0

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Features, dict[str, Any]]:
        super().reset(seed=seed)
        self.stream = self.source.streams[self._choose_stream(options or {})]
        self.store = BoundedStore(self.source.room_for(self.stream))
        self.met_tasks |= self.stream.digests
        self._arrivals, self._place = self._arrivals_of[self.stream.id], 0
        self._view = StoreView()
        self._answerable: set[int] = set()
        self._score = 0.0
        return self._view.features(self._arrivals[0], self.store), {"task_id": self.stream.id}

    def step(self, action: Any) -> tuple[Features, float, bool, bool, dict[str, Any]]:
        if self._place == len(self._arrivals):
            raise gym.error.ResetNeeded("No stream is under way. Call reset() first.")
        arrival, store = self._arrivals[self._place], self.store
        given_up = act(store, arrival.record, _priority(action))
        self._view.update(arrival, given_up)
        quality = self._quality_after([arrival.record, *given_up])
        score = self.source.score(quality, store.used / store.capacity)
        reward, self._score = score - self._score, score
        self._place += 1
        if self._place == len(self._arrivals):
            nothing = np.zeros(len(FEATURES), np.float32)
            return nothing, reward, True, False, {"evidence_kept": quality}
        return self._view.features(self._arrivals[self._place], store), reward, False, False, {}

    def render(self) -> Any:
        if not (self.render_mode and self._arrivals):
            return None
        if self.render_mode == "rgb_array":
            strip = np.full((40, 1000, 3), 255, np.uint8)
            places = np.arange(1000) * len(self._arrivals) // 1000
            stored = np.array([record.id in self.store for record in self.stream.records])
            strip[:, places < self._place] = (210, 210, 210)
            strip[:, stored[places]] = (0, 114, 178)
            return strip
        lines = [f"Store: {self.store.used:g} of {self.store.capacity:g} tokens"]
        lines += [f"  {self.store.priority(r.id):+.2f} {r.text}" for r in self.store.records]
        if self._place < len(self._arrivals):
            lines.append(f"Arriving: {self._arrivals[self._place].record.text}")
        return "\n".join(lines)

    def _choose_stream(self, options: dict[str, Any]) -> str:
        if strays := options.keys() - {"task_id"}:
            raise unknown("reset option", strays.pop(), ["task_id"])
        if options.get("task_id") is None:
            return self.task_ids[int(self.np_random.integers(len(self.task_ids)))]
        if options["task_id"] not in self.task_ids:
            raise UsageError(
                f"There is no stream {options['task_id']!r} in this split. Take an id from "
                f"env.unwrapped.task_ids, such as {self.task_ids[0]!r}."
            )
        return str(options["task_id"])

    def _quality_after(self, changed: list[Record]) -> float:
        """y. Only the questions that need a changed record are looked at again."""
        gold = self.stream.gold
        for record in changed:
            for number in gold.needed_by.get(record.id, ()):
                if all_kept(gold.questions[number], self.store):
                    self._answerable.add(number)
                else:
                    self._answerable.discard(number)
        return len(self._answerable) / len(gold.questions)


def _arrivals(passages: Passages) -> list[Arrival]:
    if passages not in _read:
        _read[passages] = list(map(StreamReader().read, passages.records))
    return _read[passages]


def _priority(action: Any) -> float:
    try:
        priority = float(np.asarray(action).item())
    except (TypeError, ValueError):
        priority = math.nan
    if math.isnan(priority):
        raise UsageError(f"The action is {action!r:.80}. Give one priority from -1 to 1.")
    return priority
