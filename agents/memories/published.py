"""What the memories from other papers share: a verdict, items that can retire, and a state."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, ClassVar, Literal

from pydantic import BaseModel, field_validator

from jc_envs import Episode, Model, Record, UsageError
from jc_envs.chat.structured import Structure
from jc_envs.chat.wording import stated_option
from jc_envs.usage import count_event

from ..language.synthesis import LanguageSynthesizer
from ..transcript import trajectory_text
from .base import StoredMemory
from .settings import MemorySettings

_OUTCOMES = ("success", "failure")
_OTHER_WORDS = re.compile(r"\b(?:(successful|succeeded)|unsuccessful|failed)\b", re.IGNORECASE)
_VERDICT_LINE = re.compile(r"\W*\bverdict\b.*", re.IGNORECASE)


class Judgement(Structure):
    """A memory's own verdict on an episode."""

    example = '{"reason": "one or two sentences", "verdict": "success or failure"}'
    reason: str = ""
    verdict: Literal["success", "failure"]

    @field_validator("verdict", mode="before")
    @classmethod
    def _in_any_case(cls, verdict: object) -> str:
        return _in_our_words(str(verdict)).casefold()

    @classmethod
    def from_plain(cls, text: str, *, cut: bool = False) -> dict[str, Any]:
        # The reason may speak of both outcomes, so only a stated verdict counts.
        verdict = stated_option("\n" + _in_our_words(text), _OUTCOMES, cut=cut)
        return {"reason": _VERDICT_LINE.sub("", text), "verdict": verdict}

    @classmethod
    def from_cut(cls, text: str) -> dict[str, Any]:
        return cls.from_plain(text, cut=True)


def _in_our_words(text: str) -> str:
    return _OTHER_WORDS.sub(lambda found: "success" if found[1] else "failure", text)


class PublishedSettings(MemorySettings):
    """The settings that all of these memories add.

    Attributes:
        judges_itself: Whether the memory judges each episode, and is not told the true outcome.
    """

    judges_itself: bool = False


class State(BaseModel):
    """What a memory stores beside texts and episodes. A subclass's fields are saved as JSON.

    Attributes:
        retired: The ids of items that were deleted or rewritten. Provenance keeps them.
    """

    retired: list[str] = []


class PublishedMemory(StoredMemory):
    """A subclass writes `recall` and `_update`, and may have its own settings and state."""

    needs_model = True
    settings_class = PublishedSettings
    state_class: ClassVar[type[State]] = State
    keeps_trajectories: ClassVar[bool] = False
    settings: PublishedSettings

    def __init__(self, model: Model | None, settings: MemorySettings, seed: int) -> None:
        super().__init__(model, settings, seed)
        self.state = self.state_class()
        self._reasons: dict[str, str] = {}

    @property
    def judges_itself(self) -> bool:
        return self.settings.judges_itself

    def _check(self) -> None:
        if self.judges_itself and self.model is None:
            raise UsageError(f"{self.name!r} needs a language model to judge itself. Give --model.")

    def _update(self, episodes: Sequence[Episode]) -> None:
        """The paper's rule. The episodes have the outcome that the memory believes."""
        raise NotImplementedError

    def _learn(self, episodes: Sequence[Episode]) -> None:
        self._reasons = {}
        verdicts = map(self._judged, self._usable(episodes))
        judged = [episode for episode in verdicts if episode is not None]
        believed_by_id = {episode.id: episode for episode in judged}
        for episode in episodes:
            keep = self.keeps_trajectories and episode.id in believed_by_id
            self._enter_episode(believed_by_id.get(episode.id, episode), keep=keep)
        self._update(judged)

    def _judged(self, episode: Episode) -> Episode | None:
        """A demonstration is known to be a success. Without a verdict, nothing is learned."""
        if episode.demonstration or not self.judges_itself:
            return episode
        attempt = self._without_outcome(episode)
        judgement = self._writer.ask("judge", Judgement, event="unread_verdicts", attempt=attempt)
        if judgement is None:
            return None
        won = judgement.verdict == "success"
        if won != episode.success:
            count_event("wrong_verdicts")
        self._reasons[episode.id] = judgement.reason
        return replace(episode, success=won, score=float(won))

    def _writing(self, tokens: int) -> LanguageSynthesizer:
        """A writer of long replies, which leave two thirds of the context to their prompt."""
        writer = self._writer
        writer.max_tokens = min(tokens, writer.model.context_size // 3)
        return writer

    def _text_of(self, episode: Episode) -> str:
        return trajectory_text(episode, self._length)

    def _without_outcome(self, episode: Episode) -> str:
        # Even the length of the outcome's line would change where observations are cut.
        return self._text_of(replace(episode, success=True)).rpartition("\nOutcome: ")[0]

    def _add(
        self,
        kind: str,
        text: str,
        episodes: Sequence[Episode],
        parents: Sequence[str] = (),
        tasks: Iterable[str] = (),
    ) -> str:
        """Store an item, to be found by `tasks` or else by those of its episodes."""
        origin = self._enter_abstraction(kind, text, episodes, parents)
        self._abstractions.add(origin, tasks or [episode.task for episode in episodes])
        return origin.id

    def _items(self) -> dict[str, str]:
        """The text of each item in use, oldest first."""
        gone = self._lineage.hidden().union(self.state.retired)
        origins = self._lineage.origins
        return {id: origins[id].text for id in self._abstractions.tasks if id not in gone}

    def _rewrite(self, kind: str, texts: Sequence[str], episodes: Sequence[Episode]) -> list[str]:
        """Put these texts in the place of all items. One that stays the same keeps its id."""
        old = {text: id for id, text in self._items().items()}
        self.state.retired += [id for text, id in old.items() if text not in texts]
        parents = list(old.values())
        return [old.get(t) or self._add(kind, t, episodes, parents) for t in dict.fromkeys(texts)]

    def _all_by_similarity(self, task: str) -> tuple[Record, ...]:
        """Every item. The order matters only where a budget leaves some out."""
        return tuple(self._abstractions.nearest(task, len(self._abstractions.tasks)))

    def _retired(self) -> set[str]:
        return set(self.state.retired)

    def _state(self) -> dict[str, Any]:
        return {**super()._state(), "own": self.state.model_dump()}

    def _load(self, state: dict[str, Any]) -> None:
        super()._load(state)
        self.state = self.state_class.model_validate(state["own"])
