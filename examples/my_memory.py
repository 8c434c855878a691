"""A memory of your own: the shortest solution of each task, shown for similar tasks.

jc-envs compare HiddenRule-v0 -p trajectory -p mine=py:examples.my_memory.ShortestSolutions
"""

from collections.abc import Sequence

from jc_envs import Episode, Record, Task
from jc_envs.agents import similarities, trajectory_text


class ShortestSolutions:
    """Add a `model` argument to get the run's language model, whose calls are counted."""

    def __init__(self, shown: int = 4) -> None:
        self.shown = shown
        self.best: dict[str, Episode] = {}

    def learn(self, episodes: Sequence[Episode]) -> None:
        for episode in episodes:
            known = self.best.get(episode.task_id)
            if episode.success and (known is None or len(episode.steps) < len(known.steps)):
                self.best[episode.task_id] = episode

    def recall(self, task: Task) -> list[Record]:
        episodes = list(self.best.values())
        scores = similarities(task.text, [episode.task for episode in episodes])
        ranked = sorted(zip(scores, episodes, strict=True), key=lambda pair: -pair[0])
        return [Record(e.id, trajectory_text(e), relevance=s) for s, e in ranked[: self.shown]]
