"""ReasoningBank (Ouyang et al., 2025), adapted from web and software tasks."""

from collections.abc import Sequence

from pydantic import Field

from jc_envs import Episode, Recall, Record, Task

from ..language.advice import joined, titled_items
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


def _items(reply: str) -> list[str]:
    return [joined(lines) for lines in titled_items(reply, "title") if lines]


class ReasoningBank(PublishedMemory):
    name = "reasoning-bank"
    summary = "ReasoningBank: draws strategies from each episode, and shows the nearest task's."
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
            reply = self._writing(self.settings.reply_tokens).ask(
                "reasoning_bank_success" if episode.success else "reasoning_bank_failure",
                attempt=self._text_of(episode),
                reason=self._reasons.get(episode.id, ""),
                items=str(self.settings.items),
            )
            for text in self._read(reply, _items)[: self.settings.items]:
                self._add("strategy", text, [episode])
