"""The baselines that learn nothing across tasks: ReAct, plain retries and Reflexion."""

from collections.abc import Sequence
from typing import ClassVar

from jc_envs import Episode, Origin, Recall, Record, Task
from jc_envs._util.seeding import stable_seed

from .base import StoredMemory, shown_ids

_LESSON = "lesson-"


class React(StoredMemory):
    name = "react"
    summary = "Baseline: thoughts and actions, with fixed worked examples and one attempt."
    reconstructed = True
    needs_model = True
    trains = False
    thoughts = True
    _reads: ClassVar[tuple[str, ...]] = ("examples",)

    def recall(self, task: Task) -> Recall:
        # ReAct's examples are fixed for each kind of task. The nearest demonstrations stand in.
        examples, _ = self._trajectories.nearest(task.text, self.settings.examples, 0)
        return Recall(tuple(match.record(self._length) for match in examples))

    def _learn(self, episodes: Sequence[Episode]) -> None:
        for episode in episodes:
            if episode.demonstration:
                self._enter_episode(episode, keep=True)

    def _with_lessons(self, recalled: Recall, task: Task) -> Recall:
        """Add a lesson from the latest failure to those that the failures were shown."""
        if not task.failures:
            return recalled
        shown = (record for failure in task.failures for record in failure.recalled)
        lessons = list({r.id: r for r in shown if r.id.startswith(_LESSON)}.values())
        latest, most = task.failures[-1], self.settings.lessons
        earlier = "\n".join(lesson.text for lesson in lessons[-most:])
        made: tuple[Origin, ...] = ()
        if text := self._writer.write("reflection", [], [latest], lessons=earlier):
            id = f"{_LESSON}{latest.id}-{stable_seed(text, len(task.failures)) % 16**8:08x}"
            made = (Origin(id, "lesson", text, (latest.id,), shown_ids(latest), latest.round),)
            lessons.append(Record(id, text, relevance=1.0))
        return Recall((*lessons[-most:], *recalled.records), made=made)


class Retry(React):
    name = "retry"
    summary = "Baseline: react that tries a failed test task again, with no lessons."
    needs_model = False
    _reads: ClassVar[tuple[str, ...]] = ("examples", "attempts")

    @property
    def test_attempts(self) -> int:
        return self.settings.attempts


class Reflexion(Retry):
    name = "reflexion"
    summary = "Baseline: retry, with a lesson written after each failure at that task."
    reconstructed = True
    needs_model = True
    _reads = ("examples", "attempts", "lessons")

    def recall(self, task: Task) -> Recall:
        return self._with_lessons(super().recall(task), task)
