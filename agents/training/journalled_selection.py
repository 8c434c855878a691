"""The env of a mode training, which keeps its episodes so that the training can go on after a stop.

A memory grows during training, so the policy's weights are not enough to go on from. A resumed
training starts again and takes its episodes from the journal, which costs no calls.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from jc_envs import Episode, Observation
from jc_envs._util.seeding import stable_seed
from jc_envs.journal import Journal
from jc_envs.wrappers.mode_selection import Features, ModeSelection

from ..memories.shelves import EPISODE, slim


class JournalledSelection(ModeSelection):
    """Plays the tasks in turn, and takes each episode from the journal if it is there.

    Attributes:
        reused: Whether the latest episode came from the journal.
    """

    def __init__(
        self, journal: Journal, seed: int, tasks: Sequence[str], *arguments: Any, **options: Any
    ) -> None:
        super().__init__(*arguments, **options)
        self.reused = True
        self._journal, self._seed, self._tasks = journal, seed, tasks

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Features, dict[str, Any]]:
        if self._tasks:
            options = {"task_id": self._tasks[self._written % len(self._tasks)]}
        seed = stable_seed("mode task", self._seed, self._written)
        return super().reset(seed=seed, options=options)

    def _play(
        self, observation: Observation, info: dict[str, Any], mode: str, seed: int
    ) -> Episode:
        key = f"episode {self._written}"
        if self.reused and key in self._journal:
            stored = EPISODE.validate_python(self._journal[key])
            # Another machine's arithmetic may choose another mode. The rest is then played anew.
            if (stored.task_id, stored.mode) == (info["task_id"], mode):
                return stored
            self._forget_from(self._written)
        self.reused = False
        episode = super()._play(observation, info, mode, seed)
        self._journal[key] = EPISODE.dump_python(replace(slim(episode), recalled=episode.recalled))
        return episode

    def _forget_from(self, number: int) -> None:
        with self._journal.transaction():
            while self._journal.pop(f"episode {number}", None) is not None:
                number += 1
