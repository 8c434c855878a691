"""Memp (Fang et al., 2025): a script for each task, which failures correct."""

from collections.abc import Sequence
from itertools import islice
from typing import Literal

from pydantic import BaseModel, Field

from jc_envs import Episode, Recall, Record, Task

from .published import PublishedMemory, PublishedSettings, State


class MempSettings(PublishedSettings):
    """The settings of ``memp``. A script is retrieved from `similarity_threshold` up.

    Attributes:
        update: ``vanilla`` adds every episode, and ``validation`` only successes. ``reflect`` also
            rewrites the top script after a failure.
        shown: The most scripts retrieved.
        with_trajectory: Whether a script is shown with its trajectory.
        least_uses: The uses from which a script that wins under half is deleted.
    """

    update: Literal["vanilla", "validation", "reflect"] = "reflect"
    shown: int = Field(default=10, ge=0)
    with_trajectory: bool = True
    least_uses: int = Field(default=3, ge=1)


class ScriptUse(BaseModel):
    episode: str
    uses: int = 0
    wins: int = 0
    rewritten_as: str | None = None


class Scripts(State):
    entries: dict[str, ScriptUse] = Field(default_factory=dict)


class Memp(PublishedMemory):
    name = "memp"
    summary = "Memp: stores a script for each task, and rewrites or deletes those that fail."
    reconstructed = True
    settings_class, state_class = MempSettings, Scripts
    keeps_trajectories = True
    _reads = ("similarity_threshold",)
    settings: MempSettings
    state: Scripts

    def recall(self, task: Task) -> Recall:
        records = []
        for place, similarity in islice(self._abstractions.ranked(task.text), self.settings.shown):
            if similarity >= self.settings.similarity_threshold:
                id = self._abstractions.ids[place]
                records.append(Record(id, self._shown(id), relevance=similarity))
        return Recall(tuple(records))

    def _shown(self, id: str) -> str:
        stored, source = self._trajectories, self.state.entries[id].episode
        episode, script = stored.episode(stored.positions[source]), self._lineage.origins[id].text
        if self.settings.with_trajectory and source not in self._hidden:
            return f"Script: {script}\n{self._text_of(episode)}"
        return f"Task: {episode.task}\nScript: {script}"

    def _update(self, episodes: Sequence[Episode]) -> None:
        for episode in episodes:
            if top := self._top_script(episode):
                entry = self.state.entries[top]
                entry.uses += 1
                if episode.success:
                    entry.wins += 1
                if entry.uses >= self.settings.least_uses and 2 * entry.wins < entry.uses:
                    self.state.retired.append(top)
                elif not episode.success and self.settings.update == "reflect":
                    self._adjust(top, episode)
            wanted = episode.success or self.settings.update == "vanilla"
            known = {task for id in self._items() for task in self._abstractions.tasks[id]}
            if episode.task in known or not wanted:
                continue
            if script := self._writer.write("memp_script", attempt=self._text_of(episode)):
                id = self._add("script", script, [episode])
                self.state.entries[id] = ScriptUse(episode=episode.id)

    def _top_script(self, episode: Episode) -> str | None:
        """The first that reached the actor, as it stands after this round's earlier rewrites."""
        id = next((r.id for r in episode.recalled if r.id in self.state.entries), None)
        while id and self.state.entries[id].rewritten_as:
            id = self.state.entries[id].rewritten_as
        return id if id in self._items() else None

    def _adjust(self, id: str, failure: Episode) -> None:
        old = self._lineage.origins[id].text
        if script := self._writer.write("memp_adjust", script=old, attempt=self._text_of(failure)):
            new = self._add("script", script, [failure], [id], self._abstractions.tasks[id])
            self.state.entries[new] = self.state.entries[id].model_copy()
            self.state.entries[id].rewritten_as = new
            self.state.retired.append(id)
