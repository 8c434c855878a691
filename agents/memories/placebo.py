"""The control that tells the gain of relevance from the gain of any example."""

import random
from collections.abc import Sequence

from jc_envs import Episode, Model, Recall, Record, Task
from jc_envs._util.seeding import stable_seed

from ..transcript import trajectory_text
from .base import StoredMemory
from .settings import MemorySettings

SAME_SIZE = 0.15


class Placebo(StoredMemory):
    """For each record that ``trajectory`` would show, another task's with the same outcome.

    It is drawn from those within 15% of that record's length, or else is the closest in length.
    The records that ``trajectory`` shows are drawn only when no other is left.
    """

    name = "placebo"
    summary = "Control: as much as trajectory shows, drawn at random from other tasks."
    _reads = ("successes", "failures")

    def __init__(self, model: Model | None, settings: MemorySettings, seed: int) -> None:
        super().__init__(model, settings, seed)
        self._facts: list[tuple[str, bool, int]] = []

    def recall(self, task: Task) -> Recall:
        stored, settings = self._trajectories, self.settings
        won, lost = stored.nearest(task.text, settings.successes, settings.failures)
        relevant = {match.position for match in (*won, *lost)}
        taken: set[int] = set()
        chance = random.Random(stable_seed("placebo", self.seed, task.seed, task.text))
        records = []
        for match in (*won, *lost):
            _, success, length = self._facts[match.position]
            gaps = {
                place: abs(other_length - length)
                for place, (text, other_success, other_length) in enumerate(self._facts)
                if other_success == success and text != task.text and place not in taken
                if stored.ids[place] not in self._hidden
            }
            irrelevant = {place: gap for place, gap in gaps.items() if place not in relevant}
            gaps = irrelevant or gaps
            if not gaps:
                continue
            widest = max(SAME_SIZE * length, min(gaps.values()))
            drawn = chance.choice([place for place, gap in gaps.items() if gap <= widest])
            taken.add(drawn)
            text = trajectory_text(stored.episode(drawn), self._length)
            records.append(Record(stored.ids[drawn], text))
        return Recall(tuple(records))

    def _learn(self, episodes: Sequence[Episode]) -> None:
        for episode in episodes:
            self._enter_episode(episode, keep=True)

    def _apply_quarantine(self) -> None:
        """This follows every update and every load."""
        super()._apply_quarantine()
        for place in range(len(self._facts), len(self._trajectories)):
            episode = self._trajectories.episode(place)
            length = len(trajectory_text(episode, self._length))
            self._facts.append((episode.task, episode.success, length))
