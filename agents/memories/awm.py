"""Agent Workflow Memory (Wang, Mao, Fried and Neubig, 2024), adapted from web tasks."""

import random
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

from pydantic import Field

from jc_envs import Episode, Recall, Task
from jc_envs._util.seeding import stable_seed
from jc_envs.chat.lists import titled_items, worth_keeping
from jc_envs.chat.structured import Structure

from .published import PublishedMemory, PublishedSettings, State

LEAST_STEPS = 2


class AwmSettings(PublishedSettings):
    """The settings of ``awm``.

    Attributes:
        update: ``append`` induces from each new success, as in the paper. ``rewrite`` induces all
            workflows anew from one success of each task type, as in its code.
        reply_tokens: The longest reply to an induction.
    """

    judges_itself: bool = True
    update: Literal["append", "rewrite"] = "append"
    reply_tokens: int = Field(default=1024, ge=1)


class Successes(State):
    by_type: dict[str, list[str]] = Field(default_factory=dict)


class Workflow(Structure):
    description: str
    steps: list[str]

    @property
    def is_usable(self) -> bool:
        return len(self.steps) >= LEAST_STEPS and bool(worth_keeping([self.description]))

    def __str__(self) -> str:
        steps = (f"{number}. {step}" for number, step in enumerate(self.steps, 1))
        return "\n".join([f"Workflow: {self.description}", *steps])


class Workflows(Structure):
    example = '{"workflows": [{"description": "...", "steps": ["why -> action", "why -> action"]}]}'
    list_field = "workflows"
    workflows: list[Workflow]

    @classmethod
    def from_plain(cls, text: str) -> dict[str, Any] | None:
        items = titled_items(text, "workflow")
        workflows = [{"description": title, "steps": steps} for title, *steps in items]
        return {"workflows": workflows} if any(len(item) > LEAST_STEPS for item in items) else None


def _without_invalid_steps(episode: Episode) -> Episode:
    """A step that the env refused goes, and so does the env's answer to it."""
    steps, seen = [], None
    for step in episode.steps:
        seen = step.observation if seen is None else seen
        if step.valid:
            steps.append(replace(step, observation=seen))
            seen = None
    return replace(episode, steps=tuple(steps))


class Awm(PublishedMemory):
    name = "awm"
    summary = "Agent Workflow Memory: induces reusable workflows from successes, and shows all."
    reconstructed = True
    settings_class, state_class = AwmSettings, Successes
    keeps_trajectories = True
    settings: AwmSettings
    state: Successes

    def recall(self, task: Task) -> Recall:
        return Recall(self._all_by_similarity(task.text))

    def _update(self, episodes: Sequence[Episode]) -> None:
        # Offline, one call reads all demonstrations. Online, one follows each success.
        offline = [e for e in episodes if e.success and e.demonstration]
        online = [[e] for e in episodes if e.success and not e.demonstration]
        for new in filter(None, [offline, *online]):
            for episode in new:
                self.state.by_type.setdefault(episode.task_type, []).append(episode.id)
            if self.settings.update == "append":
                for text in self._induce(new):
                    if text not in self._items().values():
                        self._add("workflow", text, new)
            else:
                examples = new if new is offline else self._one_of_each_type(new[0].id)
                if workflows := self._induce(examples):
                    self._rewrite("workflow", workflows, examples)

    def _one_of_each_type(self, occasion: str) -> list[Episode]:
        chance = random.Random(stable_seed("awm", self.seed, occasion))
        hidden, stored = self._lineage.hidden(), self._trajectories
        usable = ([id for id in ids if id not in hidden] for ids in self.state.by_type.values())
        return [stored.episode(stored.positions[chance.choice(ids)]) for ids in usable if ids]

    def _induce(self, examples: Sequence[Episode]) -> list[str]:
        valid = list(map(_without_invalid_steps, examples))
        found = self._writing(self.settings.reply_tokens).ask("awm", Workflows, valid)
        workflows = found.workflows if found else []
        return [str(each) for each in workflows if each.is_usable]
