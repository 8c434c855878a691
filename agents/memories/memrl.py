"""MemRL (Zhang et al., 2026): experiences are chosen by similarity and by a learned value."""

from collections.abc import Sequence

import numpy as np
from pydantic import BaseModel, Field

from jc_envs import Episode, Recall, Record, Task

from ..retrieval import make_index
from .published import PublishedMemory, PublishedSettings, State

TASKS_FOR_SCALE = 100


class MemRLSettings(PublishedSettings):
    """The settings of ``memrl``.

    Attributes:
        candidates: The most similar distinct tasks whose experiences are candidates.
        shown: The candidates that are shown.
        value_weight: The weight of z(Q). That of z(similarity) is the rest.
        learning_rate: α in Q ← Q + α(r − Q).
        threshold: δ, the least similarity of a candidate. By default that of the top 20% of the
            pairs of stored tasks, once there are more tasks than `candidates`.
        similarity_mean: The mean in z(similarity). By default that of those pairs.
        similarity_sd: Its standard deviation, likewise.
    """

    candidates: int = Field(default=5, ge=1)
    shown: int = Field(default=3, ge=0)
    value_weight: float = Field(default=0.5, ge=0, le=1)
    learning_rate: float = Field(default=0.3, ge=0, le=1)
    threshold: float | None = Field(default=None, ge=0, le=1)
    similarity_mean: float | None = None
    similarity_sd: float | None = Field(default=None, gt=0)


class ValuedExperience(BaseModel):
    record: str
    """The id of its script or reflection, or with no model that of its episode."""
    task: str
    q: float = 0.0


class Experiences(State):
    entries: dict[str, ValuedExperience] = Field(default_factory=dict)
    threshold: float = 0.0
    similarity_mean: float = 0.0
    similarity_sd: float = 1.0


class MemRL(PublishedMemory):
    name = "memrl"
    summary = "MemRL: shows the experiences that are similar and have led to success before."
    reconstructed = True
    needs_model = False
    settings_class, state_class = MemRLSettings, Experiences
    keeps_trajectories = True
    settings: MemRLSettings
    state: Experiences

    def recall(self, task: Task) -> Recall:
        similarity = self._candidates(task.text)
        if not similarity:
            return Recall(())
        places, weight = list(similarity), self.settings.value_weight
        q = np.array([self._entry(place).q for place in places])
        z_q = ((q - q.mean()) / (q.std().round(12) or 1)).clip(-3, 3)
        z_similarity = np.array([*similarity.values()]) - self._scale("similarity_mean")
        scores = (1 - weight) * z_similarity / self._scale("similarity_sd") + weight * z_q
        best = np.argsort(-scores.round(9), kind="stable")[: self.settings.shown]
        chosen = [(self._trajectories.episode(places[n]), places[n], scores[n]) for n in best]
        chosen.sort(key=lambda found: not found[0].success)
        return Recall(tuple(self._record(*found) for found in chosen))

    def _candidates(self, task: str) -> dict[int, float]:
        """The similarity of each experience of the nearest tasks, by its place."""
        tasks: set[str] = set()
        found = {}
        for place, similarity in self._trajectories.ranked(task):
            entry = self._entry(place)
            if similarity < self._scale("threshold"):
                break
            if entry.record in self._hidden:
                continue
            if entry.task in tasks or len(tasks) < self.settings.candidates:
                tasks.add(entry.task)
                found[place] = similarity
        return found

    def _entry(self, place: int) -> ValuedExperience:
        return self.state.entries[self._trajectories.ids[place]]

    def _scale(self, name: str) -> float:
        given = getattr(self.settings, name)
        return float(getattr(self.state, name) if given is None else given)

    def _record(self, episode: Episode, place: int, score: float) -> Record:
        origin = self._lineage.origins[self._entry(place).record]
        note = f"{origin.kind.capitalize()}: {origin.text}\n" if origin.text else ""
        return Record(origin.id, note + self._text_of(episode), relevance=float(score))

    def _update(self, episodes: Sequence[Episode]) -> None:
        by_record = {entry.record: entry for entry in self.state.entries.values()}
        for episode in episodes:
            reward = 1 if episode.success else -1
            for record in episode.recalled:
                if entry := by_record.get(record.id):
                    entry.q += self.settings.learning_rate * (reward - entry.q)
            self.state.entries[episode.id] = ValuedExperience(
                record=self._note(episode), task=episode.task
            )
        self._measure_pairs()

    def _note(self, episode: Episode) -> str:
        if self.model is None:
            return episode.id
        kind = "script" if episode.success else "reflection"
        text = self._writer.write(f"memrl_{kind}", attempt=self._text_of(episode))
        return self._enter_abstraction(kind, text, [episode]).id if text else episode.id

    def _measure_pairs(self) -> None:
        """The source fixes these for one embedder and benchmark, from its training tasks."""
        tasks = list({entry.task: None for entry in self.state.entries.values()})[-TASKS_FOR_SCALE:]
        index = make_index(self.settings.retrieval)
        for task in tasks:
            index.add(task)
        pairs = [s for n, task in enumerate(tasks) for s in index.similarities(task)[:n].tolist()]
        if len(tasks) > self.settings.candidates:
            self.state.threshold = float(np.quantile(pairs, 0.8))
        if pairs:
            self.state.similarity_mean = float(np.mean(pairs))
            self.state.similarity_sd = float(np.std(pairs).round(12)) or 1.0
