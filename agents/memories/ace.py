"""Agentic Context Engineering (Zhang et al., 2025), adapted from its question-answering code."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from pydantic import BaseModel, Field

from jc_envs import Episode, Origin, Recall, Record, Task
from jc_envs._util.seeding import stable_seed

from ..language.advice import list_items, plain
from .base import shown_ids
from .published import PublishedMemory, PublishedSettings, State

SECTIONS = ("strategies", "formulas", "code", "mistakes", "heuristics", "clues", "others")
_SECTION = re.compile(rf"\W*({'|'.join(SECTIONS)})\s*[\]:]+\s*", re.IGNORECASE)
_TAGGED = re.compile(r"\W*(helpful|harmful|neutral)(?: bullets?)?\W*:(.*)", re.IGNORECASE)
_TAG = re.compile(r"\W*(?:bullet )?(\d{1,6})\W+(helpful|harmful|neutral)\b", re.IGNORECASE)
_DIAGNOSIS = "diagnosis-"


class AceSettings(PublishedSettings):
    """The settings of ``ace``.

    Attributes:
        retries: Further tries at a failed training task, each after a reflection. A memory that
            judges itself gets none, since a retry would tell it the outcome.
    """

    retries: int = Field(default=3, ge=0)


class Bullet(BaseModel):
    section: str
    helpful: int = 0
    harmful: int = 0


class Playbook(State):
    bullets: dict[str, Bullet] = Field(default_factory=dict)


class Reflection(NamedTuple):
    """A diagnosis, and ``+ID`` or ``-ID`` for each bullet that helped or harmed."""

    diagnosis: str
    tags: list[str]


class Ace(PublishedMemory):
    name = "ace"
    summary = "ACE: a reflector tags the bullets of a playbook, and a curator adds new ones."
    settings_class, state_class = AceSettings, Playbook
    settings: AceSettings
    state: Playbook

    @property
    def train_attempts(self) -> int:
        return 1 if self.judges_itself else 1 + self.settings.retries

    def recall(self, task: Task) -> Recall:
        playbook = self._playbook()
        if not task.failures:
            return Recall(playbook)
        failure = task.failures[-1]
        diagnosis, tags = self._reflect(failure)
        if not diagnosis:
            return Recall(playbook)
        # Recalling may leave no trace, so the id carries the tags back to `learn`.
        id = f"{_DIAGNOSIS}{stable_seed(failure.id, diagnosis) % 16**8:08x}:{','.join(tags)}"
        made = Origin(id, "diagnosis", diagnosis, (failure.id,), shown_ids(failure), failure.round)
        return Recall((Record(id, diagnosis, relevance=1.0), *playbook), made=(made,))

    def _playbook(self) -> tuple[Record, ...]:
        """All bullets. The most helpful come first, and then the newer, in case of a budget."""
        records = []
        for id, text in reversed(self._items().items()):
            bullet = self.state.bullets[id]
            line = f"[{bullet.section}] {text} (helpful {bullet.helpful}, harmful {bullet.harmful})"
            records.append(Record(id, line, relevance=bullet.helpful - bullet.harmful))
        return tuple(sorted(records, key=lambda record: -record.relevance))

    def _update(self, episodes: Sequence[Episode]) -> None:
        tries: list[list[Episode]] = []
        for episode in episodes:
            if not (episode.attempt and tries and tries[-1][-1].task_id == episode.task_id):
                tries.append([])
            tries[-1].append(episode)
        for attempts in tries:
            # The reflection on each failure was made for the retry. The last try gets none.
            retries: Sequence[Episode | None] = attempts[1:] or [None]
            reflections = [
                _brought_back(retry) or self._reflect(attempt)
                for attempt, retry in zip(attempts, retries, strict=False)
            ]
            for tag in (tag for reflection in reflections for tag in reflection.tags):
                if bullet := self.state.bullets.get(tag[1:]):
                    bullet.helpful += tag[0] == "+"
                    bullet.harmful += tag[0] == "-"
            self._curate(reflections[-1].diagnosis, attempts)

    def _reflect(self, episode: Episode) -> Reflection:
        shown = (record for record in episode.recalled if record.id in self.state.bullets)
        numbered = dict(enumerate(shown, 1))
        bullets = "\n".join(f"{n}. {record.text}" for n, record in numbered.items())
        reply = self._writer.ask("ace_reflector", attempt=self._text_of(episode), bullets=bullets)
        diagnosis = []
        verdicts: dict[int, str] = {}
        for line in filter(None, map(plain, reply.splitlines())):
            if tagged := _TAGGED.match(line):
                # Numbers in a remark after the list name no bullets.
                listed = re.split(r"[(.]|because", tagged[2])[0]
                verdicts |= dict.fromkeys(map(int, re.findall(r"\d{1,6}", listed)), tagged[1])
            elif tag := _TAG.match(line):
                verdicts[int(tag[1])] = tag[2]
            else:
                diagnosis.append(line)
        signs = {"helpful": "+", "harmful": "-"}
        tags = [
            signs[verdict.lower()] + numbered[number].id
            for number, verdict in verdicts.items()
            if number in numbered and verdict.lower() in signs
        ]
        return Reflection(" ".join(diagnosis), tags)

    def _curate(self, diagnosis: str, attempts: Sequence[Episode]) -> None:
        """New bullets are appended at 0 and 0. None is ever edited or deleted."""
        reply = self._writer.ask(
            "ace_curator",
            task=attempts[0].task,
            diagnosis=diagnosis,
            playbook="\n".join(record.text for record in self._playbook()),
            sections=", ".join(SECTIONS),
        )
        for item in self._read(reply, list_items):
            named = _SECTION.match(item)
            text = item[named.end() :] if named else item
            if text and text not in self._items().values():
                section = named[1].lower() if named else "others"
                self.state.bullets[self._add("bullet", text, attempts)] = Bullet(section=section)


def _brought_back(retry: Episode | None) -> Reflection | None:
    for record in retry.recalled if retry else ():
        if record.id.startswith(_DIAGNOSIS):
            return Reflection(record.text, record.id.partition(":")[2].split(","))
    return None
