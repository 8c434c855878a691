"""A keeper as a stage of a policy: on a question env's records, or on a memory's."""

import threading
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, SupportsFloat, TypedDict

import gymnasium as gym

from jc_envs import Memory, Model, Observation, Record, UsageError
from jc_envs._util.seeding import stable_seed
from jc_envs.evidence import EvidenceEnv
from jc_envs.evidence.streams import Stream, streams_of
from jc_envs.keeping import BoundedStore
from jc_envs.keeping.gold import Evidence, all_kept
from jc_envs.keeping.memory import BoundedMemory
from jc_envs.keeping.naming import KeeperChoice
from jc_envs.keeping.store import capacity_in_tokens, check_capacity, check_some_record_fits
from jc_envs.usage import current_meter, metered

from .deciders import episode_seed

OTHER_CAPACITIES = (0.25, 0.5, 2, 4)
"""A keeper that costs nothing to ask is also measured at these multiples of its capacity."""


class DroppedRecord(TypedDict):
    """A gold record that was lost. Places in the stream count from 1.

    Attributes:
        arrived: Its own place, among `of` records.
        dropped: The place of the record, `by`, at whose arrival it was given up.
    """

    id: str
    text: str
    arrived: int
    dropped: int
    by: str
    of: int


@dataclass(frozen=True)
class Sifted:
    """What a keeper left of a stream.

    Attributes:
        room: The capacity in tokens.
        dropped_at: For each id that was given up, the place in the stream, from 1, at which it was.
    """

    room: int
    survivors: tuple[Record, ...]
    dropped_at: dict[str, int]


class KeeperStage:
    """A keeper with its capacity. It may be shared by threads, and sent to other processes.

    Args:
        keeper: As in `BoundedStore`, or ``"oracle"``.
        capacity: A share of the stream's tokens if it is under 1, and otherwise a number of tokens.
        model: The language model of the keeper ``"model"``.
    """

    def __init__(self, keeper: Any, capacity: float, model: Model | None = None) -> None:
        self.choice = choice = KeeperChoice.of(keeper)
        self.capacity = check_capacity(capacity)
        self.model = model
        self.needs_model = choice.needs("model")
        self.is_own_code = choice.is_own_code
        self.is_bound = choice.needs("gold")
        self.met_tasks = choice.policy.met_tasks if choice.policy else None
        self.draws = choice.needs("seed")
        if not self.is_bound:
            choice.make(seed=0, model=model)  # Refuses now what would fail in every episode.
        self._shared: dict[tuple[Any, ...], Sifted] = {}
        self._locks: dict[str, threading.Lock] = defaultdict(threading.Lock)

    def __reduce__(self) -> tuple[Any, ...]:
        return KeeperStage, (self.choice, self.capacity, self.model)

    def around_env(self, env: gym.Env[Observation, str]) -> "Keeping":
        return Keeping(env, self)

    def around_memory(self, memory: Memory, seed: int = 0) -> Memory:
        if self.is_bound or self.needs_model:
            raise UsageError(
                "keep:oracle and keep:model work on the records of questions, such as those of "
                "LoCoMo-v0. For stored episodes, choose another keeper, such as keep:lru."
            )
        return BoundedMemory(memory, self.capacity, self.choice, seed)

    def sift(self, stream: Stream, seed: int = 0, multiple: float = 1) -> Sifted:
        """Play a stream. One that several questions share is played once for all of them.

        In a run, a keeper that may vary plays it once for each of the run's seeds.
        """
        varies = self.draws or self.needs_model or self.is_own_code
        run_seed = current_meter().repetition.partition(":")[0] if varies else ""
        if len(stream.questions) == 1 or (self.draws and not run_seed):
            return self._play(stream, seed, multiple)
        key = stream.digests, stream.id, multiple, run_seed
        with self._locks[stream.id]:
            if key not in self._shared:
                self._shared[key] = self._play(stream, stable_seed(stream.id, run_seed), multiple)
            return self._shared[key]

    def _play(self, stream: Stream, seed: int, multiple: float) -> Sifted:
        records = stream.records
        room = int(capacity_in_tokens(self.capacity, records) * multiple)
        known = {"gold": stream.gold, "stream": records} if self.is_bound else {}
        store = BoundedStore(max(room, 1), self.choice, seed=seed, model=self.model, **known)
        dropped_at = {}
        with metered("learning"):
            for place, record in enumerate(records, 1):
                for given_up in store.add(record):
                    dropped_at[given_up.id] = place
        return Sifted(room, store.records, dropped_at)


class Keeping(gym.Wrapper[Observation, str, Observation, str], gym.utils.RecordConstructorArgs):
    """Lets a keeper choose among a question env's records, before the question is asked.

    ``obs["memory"]`` holds only what it kept. The last step's `info` has ``dropped_gold``, a list
    of `DroppedRecord`, and its ``figures`` has ``evidence_kept`` (1 or 0, if the question has gold
    records), ``capacity_tokens``, ``stored_tokens`` and ``stream_tokens``.

    Args:
        env: A question env.
        keeper: A rule's name such as ``"fifo"``, a trained keeper's file, a
            ``function(record, store)`` or a `KeeperStage`.
        capacity: A share of the stream's tokens if it is under 1, and otherwise a number of tokens.
        model: The language model of the keeper ``"model"``.
    """

    def __init__(
        self,
        env: gym.Env[Observation, str],
        keeper: Any,
        capacity: Any = None,
        model: Model | None = None,
    ) -> None:
        gym.utils.RecordConstructorArgs.__init__(
            self, keeper=keeper, capacity=capacity, model=model, _disable_deepcopy=True
        )
        gym.Wrapper.__init__(self, env)
        if not isinstance(env.unwrapped, EvidenceEnv):
            raise UsageError("Keeping needs questions over records. Give an env such as LoCoMo-v0.")
        is_stage = isinstance(keeper, KeeperStage)
        self._stage: KeeperStage = keeper if is_stage else KeeperStage(keeper, capacity, model)
        self._questions = env.unwrapped
        self._streams = streams_of(self._questions)
        streams = self._streams.values()
        self._stream_of = {question.id: each for each in streams for question in each.questions}
        check_some_record_fits(self._stage.capacity, (each.records for each in streams))
        if self._stage.is_bound and streams and not any(each.gold.questions for each in streams):
            raise UsageError("keep:oracle needs gold evidence, and these questions have none.")

    def corpus(self, corpus_id: str) -> Sequence[Record]:
        """What the keeper left of a shared corpus, for a memory to take in."""
        if self._stage.needs_model:
            raise UsageError(
                "keep:model and a memory that ingests records would both rewrite the corpus, and "
                "their costs could not be told apart. Compare them as two policies."
            )
        return self._stage.sift(self._streams[corpus_id]).survivors

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        self._stream = self._stream_of[info["task_id"]]
        self._seed = stable_seed("keeper", episode_seed(self, seed))
        self._sifted = self._stage.sift(self._stream, self._seed)
        return {**observation, "memory": self._sifted.survivors}, info

    def step(self, action: str) -> tuple[Observation, SupportsFloat, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        evidence = self._questions.question.evidence
        figures = {**info.get("figures", {}), **self._figures(evidence)}
        info = {**info, "figures": figures, "dropped_gold": self._dropped_gold(evidence)}
        observation = {**observation, "memory": self._sifted.survivors}
        return observation, reward, terminated, truncated, info

    def _figures(self, evidence: Evidence) -> dict[str, float]:
        figures = {
            "capacity_tokens": self._sifted.room,
            "stored_tokens": sum(record.cost for record in self._sifted.survivors),
            "stream_tokens": sum(record.cost for record in self._stream.records),
        }
        if not evidence:
            return figures
        figures["evidence_kept"] = _kept(evidence, self._sifted)
        if not (self._stage.needs_model or self._stage.is_own_code):
            for multiple in OTHER_CAPACITIES:
                sifted = self._stage.sift(self._stream, self._seed, multiple)
                figures[f"evidence_kept_x{multiple:g}"] = _kept(evidence, sifted)
        return figures

    def _dropped_gold(self, evidence: Evidence) -> list[DroppedRecord]:
        """The records of the pieces of evidence of which no copy is left."""
        records, dropped_at = self._stream.records, self._sifted.dropped_at
        lost = {id for piece in evidence if piece <= dropped_at.keys() for id in piece}
        return [
            DroppedRecord(
                id=record.id,
                text=record.text,
                arrived=place,
                dropped=dropped_at[record.id],
                by=records[dropped_at[record.id] - 1].id,
                of=len(records),
            )
            for place, record in enumerate(records, 1)
            if record.id in lost
        ]


def _kept(evidence: Evidence, sifted: Sifted) -> float:
    return float(all_kept(evidence, {record.id for record in sifted.survivors}))
