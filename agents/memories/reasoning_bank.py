"""ReasoningBank (Ouyang et al., 2025), adapted from web and software tasks."""

from collections.abc import Sequence
from typing import Any

from pydantic import Field

from jc_envs import Episode, Recall, Record, Task
from jc_envs.chat.lists import joined, titled_items, worth_keeping
from jc_envs.chat.structured import Structure

from .published import PublishedMemory, PublishedSettings


class ReasoningBankSettings(PublishedSettings):
    """The settings of ``reasoning-bank``.

    Attributes:
        items: The most items drawn from one episode.
        shown: The most similar past episodes whose items are shown.
        reply_tokens: The longest reply to an extraction.
    """

    judges_itself: bool = True
    items: int = Field(default=3, ge=1)
    shown: int = Field(default=1, ge=0)
    reply_tokens: int = Field(default=512, ge=1)


class Strategy(Structure):
    title: str
    when: str = ""
    advice: str

    def __str__(self) -> str:
        when = [f"When: {self.when}"] if self.when else []
        advice = f"Advice: {self.advice}" if self.when else self.advice
        return joined([part for part in (self.title, *when, advice) if part])


class Strategies(Structure):
    example = '{"items": [{"title": "...", "when": "...", "advice": "..."}]}'
    list_field = "items"
    items: list[Strategy]

    @classmethod
    def from_plain(cls, text: str) -> dict[str, Any] | None:
        items = []
        for lines in titled_items(text, "title"):
            title, advice = (lines[0], lines[1:]) if lines[1:] else ("", lines)
            items.append({"title": title, "advice": " ".join(advice)})
        return {"items": items} if items else None


class ReasoningBank(PublishedMemory):
    name = "reasoning-bank"
    summary = "ReasoningBank: draws strategies from each episode, and shows the nearest task's."
    reconstructed = True
    settings_class = ReasoningBankSettings
    settings: ReasoningBankSettings

    def recall(self, task: Task) -> Recall:
        shelf, origins = self._abstractions, self._lineage.origins
        by_episode: dict[tuple[str, ...], list[Record]] = {}
        for place, similarity in shelf.ranked(task.text):
            item = origins[shelf.ids[place]]
            if item.sources not in by_episode and len(by_episode) == self.settings.shown:
                break
            records = by_episode.setdefault(item.sources, [])
            records.insert(0, Record(item.id, item.text, relevance=similarity))
        return Recall(tuple(record for records in by_episode.values() for record in records))

    def _update(self, episodes: Sequence[Episode]) -> None:
        # Nothing is ever merged or removed.
        for episode in episodes:
            found = self._writing(self.settings.reply_tokens).ask(
                "reasoning_bank_success" if episode.success else "reasoning_bank_failure",
                Strategies,
                attempt=self._text_of(episode),
                reason=self._reasons.get(episode.id, ""),
                items=str(self.settings.items),
            )
            lessons = (
                [item for item in found.items if worth_keeping([item.advice])] if found else []
            )
            for lesson in lessons[: self.settings.items]:
                self._add("strategy", str(lesson), [episode])
