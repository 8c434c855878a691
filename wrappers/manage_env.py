"""Keeping as a text env, for a language model that manages the store."""

from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean
from typing import Any

import gymnasium as gym

from jc_envs import Actor, Observation, Scene, TaskEnv, UsageError
from jc_envs.chat.structured import read_reply
from jc_envs.keeping import BoundedStore
from jc_envs.keeping.managing import Manager, StoreEdit
from jc_envs.registry import load_plug_in

from .deciders import as_decision
from .stream_source import StreamSource


class ManageEnv(TaskEnv):
    """Manage a store in words, while records arrive. The questions come afterwards.

    Observation: ``task`` explains the edits, and ``observation`` shows the numbered entries, the
    free room and the arriving record. No actions are listed.

    Action: one edit, as ``{"op": "add" | "update" | "delete" | "noop", "id": N, "text": ...}``.
    After a delete the same record is still waiting. An edit that cannot be read, or that would
    overfill the store, is invalid and passes the record over.

    Reward: clip(y − λκ, −1, 1), at the last step. κ is the share of the capacity in use, plus the
    steps taken for each record. With a `reader`, y is its mean score on the questions. Without
    one, y is the share of the questions whose gold records are all stored word for word, so
    rewritten text earns nothing.

    Info: as in `TaskEnv`, with y as ``score``. The last step's ``figures`` has ``evidence_kept``.

    Args:
        questions: A question env or its id.
        capacity: As in `KeepEnv`, like `cost_weight`.
        reader: An actor that answers each question from the store, such as
            ``Reader(load_model("hf:google/flan-t5-base"))``, or ``"py:MODULE.FUNCTION"``.
        **arguments: Those of the question env, such as ``data_dir`` or ``path``.
    """

    action_syntax = "Reply with one edit as JSON."
    headline = "score"

    def __init__(
        self,
        questions: str | gym.Env[Any, Any] = "JointCore-Stream-v0",
        capacity: float | None = None,
        cost_weight: float = 0.01,
        reader: Actor | str | None = None,
        split: str = "train",
        render_mode: str | None = None,
        **arguments: Any,
    ) -> None:
        self._reader = load_plug_in(reader)
        if not (reader is None or callable(self._reader)):
            raise UsageError(
                f"The reader {reader!r:.80} is no function of (observation, history, seed)."
            )
        if isinstance(questions, str):
            arguments["split"] = split
        self.source = StreamSource(questions, capacity, cost_weight, arguments, reader is None)
        super().__init__(self.source.env.split, render_mode)
        self._manager = Manager()

    def list_tasks(self, split: str) -> Iterable[str]:
        """Only the streams of the env's own split are loaded."""
        streams = self.source.streams.values()
        return [s.id for s in streams if any(question.split == split for question in s.questions)]

    def data_identity(self) -> Mapping[str, str]:
        return self.source.env.data_identity()

    def sample_actions(self) -> Sequence[str]:
        edits = ['{"op": "noop"}']
        if self.scene and not self.scene.done:
            if self.store.used + self.stream.records[self._place].cost <= self.store.capacity:
                edits.append('{"op": "add"}')
            elif len(self.store):
                edits.append('{"op": "delete", "id": 1}')
        return edits

    def start(self, task_id: str) -> tuple[str, Scene]:
        self.stream = self.source.streams[task_id]
        self.store = BoundedStore(self.source.room_for(self.stream))
        self._place = self._steps = 0
        shown = self._manager.show(self.stream.records[0], self.store)
        return self._manager.instructions, Scene(shown)

    def act(self, action: str) -> Scene:
        records = self.stream.records
        edit = read_reply(action, StoreEdit)
        outcome = self._manager.carry_out(edit, records[self._place], self.store)
        self._steps += 1
        if not outcome.waiting:
            self._place += 1
        if self._place < len(records):
            shown = self._manager.show(records[self._place], self.store)
            return Scene(f"{outcome.told}\n\n{shown}", valid=outcome.valid)
        gold = self.stream.gold
        figures = {"evidence_kept": gold.share_kept(self.store)} if gold.questions else {}
        quality = self._readers_score() if self._reader else figures["evidence_kept"]
        return Scene(
            f"{outcome.told} The stream has ended.",
            success=quality == 1,
            done=True,
            score=quality,
            valid=outcome.valid,
            info={"figures": figures, **figures},
        )

    def step(self, action: str) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        observation, reward, done, truncated, info = super().step(action)
        if done:
            cost = self.store.used / self.store.capacity + self._steps / len(self.stream.records)
            reward = self.source.score(info["score"], cost)
        return observation, reward, done, truncated, info

    def _readers_score(self) -> float:
        scores = []
        for question in self.stream.questions:
            asked, _ = self.source.env.reset(options={"task_id": question.id})
            answer = self._reader({**asked, "memory": self.store.records}, (), 0)
            scores.append(self.source.env.step(as_decision(answer).action)[4]["score"])
        return fmean(scores)
