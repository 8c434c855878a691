"""A reconstruction in the style of AutoRefine: skills that are scored, dropped and merged."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from pydantic import TypeAdapter

from jc_envs import Episode, Model, Recall, Task

from ..language.synthesis import AdviceList
from ..retrieval import similarities, words
from .base import StoredMemory
from .settings import MemorySettings

_WORDS_FOR_USE = 0.25
"""A skill was used if the episode's actions have this share of its words."""


@dataclass(slots=True)
class SkillUse:
    retrieved: int = 0
    used: int = 0
    succeeded: int = 0

    @property
    def score(self) -> float:
        """The share of retrievals that were used and won. An untried skill has one half."""
        return (self.succeeded + 1) / (self.used + 2) * (self.used + 1) / (self.retrieved + 1)


_TALLIES = TypeAdapter(dict[str, SkillUse])


class AutoRefine(StoredMemory):
    name = "autorefine"
    summary = "Baseline, reconstructed: extracts skills, scores them, and drops and merges them."
    reconstructed = True
    needs_model = True
    _reads = ("abstractions", "batch", "autorefine_interval", "autorefine_drop", "autorefine_merge")

    def __init__(self, model: Model | None, settings: MemorySettings, seed: int) -> None:
        super().__init__(model, settings, seed)
        self._tallies: dict[str, SkillUse] = {}
        self._since_maintenance = 0

    def recall(self, task: Task) -> Recall:
        return Recall(tuple(self._abstractions.nearest(task.text, self.settings.abstractions)))

    def _learn(self, episodes: Sequence[Episode]) -> None:
        usable = self._usable(episodes)
        for episode in episodes:
            self._enter_episode(episode, keep=False)
        for episode in usable:
            self._count(episode)
        for start in range(0, len(usable), self.settings.batch):
            self._extract(usable[start : start + self.settings.batch])
        self._since_maintenance += sum(not episode.demonstration for episode in usable)
        if self._since_maintenance >= self.settings.autorefine_interval:
            self._since_maintenance = 0
            self._drop_worst()
            self._merge_duplicates()

    def _count(self, episode: Episode) -> None:
        done = set(words(" ".join(step.action for step in episode.steps)))
        for record in episode.recalled:
            if tally := self._tallies.get(record.id):
                wanted = set(words(record.text))
                tally.retrieved += 1
                if len(wanted & done) >= _WORDS_FOR_USE * len(wanted):
                    tally.used += 1
                    if episode.success:
                        tally.succeeded += 1

    def _extract(self, batch: Sequence[Episode]) -> None:
        if successes := [episode for episode in batch if episode.success]:
            failures = [episode for episode in batch if not episode.success]
            skills = self._writer.ask("skills", AdviceList, successes, failures)
            for text in skills.advice if skills else ():
                origin = self._enter_abstraction("skill", text, batch)
                # A batch mixes kinds of task, so a skill is found by its own words.
                self._abstractions.add(origin, [text])
                self._tallies[origin.id] = SkillUse()

    def _in_use(self) -> list[str]:
        hidden = self._lineage.hidden()
        return [id for id in self._tallies if id not in hidden]

    def _drop_worst(self) -> None:
        ranked = sorted(self._in_use(), key=lambda id: self._tallies[id].score)
        for id in ranked[: int(len(ranked) * self.settings.autorefine_drop + 1e-9)]:
            del self._tallies[id]

    def _merge_duplicates(self) -> None:
        left = {id: self._lineage.origins[id].text for id in self._in_use()}
        while len(left) > 1:
            id, text = left.popitem()
            found = similarities(text, left.values(), self.settings.retrieval)
            if max(found) < self.settings.autorefine_merge:
                continue
            other = list(left)[found.index(max(found))]
            if (other_text := left.pop(other)) != text:
                merged = self._writer.ask("merge_skills", AdviceList, first=other_text, second=text)
                if not (merged and merged.advice):
                    continue
                text = " ".join(merged.advice)
            origin = self._enter_abstraction("skill", text, (), [other, id])
            self._abstractions.add(origin, [text])
            a, b = self._tallies.pop(other), self._tallies.pop(id)
            self._tallies[origin.id] = SkillUse(
                a.retrieved + b.retrieved, a.used + b.used, a.succeeded + b.succeeded
            )

    def _retired(self) -> set[str]:
        return self._abstractions.tasks.keys() - self._tallies.keys()

    def _state(self) -> dict[str, Any]:
        return {
            **super()._state(),
            "tallies": _TALLIES.dump_python(self._tallies),
            "since_maintenance": self._since_maintenance,
        }

    def _load(self, state: dict[str, Any]) -> None:
        super()._load(state)
        self._tallies = _TALLIES.validate_python(state["tallies"])
        self._since_maintenance = int(state["since_maintenance"])
