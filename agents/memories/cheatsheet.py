"""Dynamic Cheatsheet (Suzgun et al., 2025), adapted from puzzles and questions."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from typing import Literal

from pydantic import Field

from jc_envs import Episode, Origin, Recall, Record, Task
from jc_envs._util.seeding import stable_seed

from ..language.advice import joined, titled_items
from .published import PublishedMemory, PublishedSettings, State

_SHEET = re.compile(r"<cheatsheet>((?:(?!<cheatsheet>).)*?)</cheatsheet>", re.I | re.DOTALL)
_FOR_ONE_TASK = "sheet-"


class CheatsheetSettings(PublishedSettings):
    """The settings of ``cheatsheet``. If it judges itself, it does so while it writes.

    Attributes:
        update: ``cumulative`` rewrites the sheet after each task. ``retrieval`` rewrites it before
            each, from the most similar past attempts.
        shown: Those attempts.
        reply_tokens: The longest sheet.
    """

    judges_itself: bool = True
    update: Literal["cumulative", "retrieval"] = "cumulative"
    shown: int = Field(default=3, ge=1)
    reply_tokens: int = Field(default=2048, ge=1)


class Sheet(State):
    order: list[str] = Field(default_factory=list)


def _entries(reply: str) -> list[str]:
    """A sheet that was broken off has no closing tag, and so no entries."""
    sheet = max(_SHEET.findall(reply), key=len, default="")
    return list(dict.fromkeys(joined(lines) for lines in titled_items(sheet, "entry") if lines))


class Cheatsheet(PublishedMemory):
    name = "cheatsheet"
    summary = "Dynamic Cheatsheet: the model rewrites one sheet of notes for each task."
    settings_class, state_class = CheatsheetSettings, Sheet
    keeps_trajectories = True
    settings: CheatsheetSettings
    state: Sheet

    def recall(self, task: Task) -> Recall:
        sheet = self._sheet()
        if self.settings.update == "cumulative":
            return Recall(sheet)
        nearest = islice(self._trajectories.ranked(task.text), self.settings.shown)
        past = [self._trajectories.episode(place) for place, _ in nearest]
        if not past:
            return Recall(sheet)
        if not (entries := self._write("cheatsheet_retrieval", past, task=task.text)):
            return Recall(tuple(Record(episode.id, self._attempt(episode)) for episode in past))
        sources = (*(record.id for record in sheet), *(episode.id for episode in past))
        made = tuple(
            Origin(f"{_FOR_ONE_TASK}{stable_seed(text, *sources):x}", "entry", text, sources)
            for text in entries
        )
        return Recall(tuple(Record(origin.id, origin.text) for origin in made), made=made)

    def _update(self, episodes: Sequence[Episode]) -> None:
        for episode in episodes:
            if self.settings.update == "cumulative":
                entries = self._write("cheatsheet", [episode])
            else:
                entries = [r.text for r in episode.recalled if r.id.startswith(_FOR_ONE_TASK)]
            if entries:
                self.state.order = self._rewrite("entry", entries, [episode])

    def _sheet(self) -> tuple[Record, ...]:
        """One record for each entry, so that a budget can take a part of the sheet."""
        items = self._items()
        return tuple(Record(id, items[id]) for id in self.state.order if id in items)

    def _write(self, prompt: str, episodes: Sequence[Episode], task: str = "") -> list[str]:
        writer = self._writing(self.settings.reply_tokens)
        reply = writer.ask(
            prompt,
            sheet="\n".join(f"- {record.text}" for record in self._sheet()),
            attempts="\n\n".join(map(self._attempt, episodes)),
            words=str(writer.max_tokens // 2),
            task=task,
        )
        return self._read(reply, _entries)

    def _attempt(self, episode: Episode) -> str:
        return self._without_outcome(episode) if self.judges_itself else self._text_of(episode)

    def _judged(self, episode: Episode) -> Episode:
        return replace(episode, success=False, score=0.0) if self.judges_itself else episode
