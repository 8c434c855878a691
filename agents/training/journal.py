"""The episodes of a mode training, from which it goes on after a stop.

A memory grows during training, so weights alone cannot resume it. A resumed training starts again
on the journal's episodes, which takes seconds.
"""

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from itertools import accumulate
from pathlib import Path
from typing import Any

from jc_envs import Episode, Observation, UsageError
from jc_envs._util.resuming import check_format, reading, refuse_changes, sealed, unsealed
from jc_envs._util.seeding import stable_seed
from jc_envs.errors import UnpaidCallError
from jc_envs.usage import metered
from jc_envs.wrappers.mode_selection import Features, ModeSelection

from ..memories.shelves import EPISODE, slim

FORMAT = 1
CHECKED_EPISODES = 3
REPEATS_OF_A_DIFFERENCE = 8
_LEFT_TO_BEHAVIOUR = {"env_source": None, "actor_source": None}


class Journal:
    """A line with the settings, and then a line for each episode, with the model's replies."""

    def __init__(
        self, path: Path, training: Mapping[str, Any], named: Collection[str] | None
    ) -> None:
        self.path = path
        # What follows the last line break was cut off by a stop.
        lines = path.read_bytes().split(b"\n")[:-1] if path.exists() else []
        self._ends = [0, *accumulate(len(line) + 1 for line in lines)]
        self.entries: list[tuple[Episode, dict[str, str]]] = []
        if not lines:
            self._write(0, {"format": FORMAT, "training": training})
            return
        with reading(path):
            header = unsealed(lines[0])
            check_format(path, header["format"], FORMAT)
            then, now = ({**own, **_LEFT_TO_BEHAVIOUR} for own in (header["training"], training))
            refuse_changes(then, now, path.parent, named=named)
            rows = map(unsealed, lines[1:])
            self.entries = [(EPISODE.validate_python(r), r.get("replies", {})) for r in rows]

    def put(self, number: int, episode: Episode, replies: Mapping[str, str]) -> None:
        """Record an episode in place of any from that number on."""
        del self.entries[number:]
        stored = replace(slim(episode), recalled=episode.recalled)
        self._write(1 + number, {**EPISODE.dump_python(stored), "replies": replies})

    def _write(self, line: int, values: Mapping[str, Any]) -> None:
        with self.path.open("ab") as file:
            file.truncate(self._ends[line])
            written = file.write(json.dumps(sealed(values)).encode() + b"\n")
        self._ends[line + 1 :] = [self._ends[line] + written]


class JournalledSelection(ModeSelection):
    """Takes each episode from the journal where it is there, and plays the tasks in turn."""

    def __init__(
        self, journal: Journal, seed: int, tasks: Sequence[str], *arguments: Any, **options: Any
    ) -> None:
        super().__init__(*arguments, **options)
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
        checked = self._written < CHECKED_EPISODES
        # Another machine's arithmetic may choose another mode, and the rest is then played anew.
        for known, replies in self._journal.entries[self._written : self._written + 1]:
            if (known.task_id, known.mode) == (info["task_id"], mode):
                if checked:
                    self._check(known, replies, mode, seed)
                return known
        replies = {}
        with metered("acting", replies=replies):
            episode = super()._play(observation, info, mode, seed)
        self._journal.put(self._written, episode, replies if checked else {})
        return episode

    def _check(self, known: Episode, replies: dict[str, str], mode: str, seed: int) -> None:
        """Refuse to mix episodes with those of an env, actor or prompt that has changed."""

        def again() -> dict[str, object]:
            start = self.env.reset(
                seed=seed, options={"task_id": known.task_id} if self._tasks else None
            )
            try:
                with metered("acting", replies=dict(replies), offline=True):
                    played = ModeSelection._play(self, *start, mode, seed)
            except UnpaidCallError:
                return {"the model's prompt": "new"}
            # The first release gave the actor other seeds, and the episode another id with them.
            parts = None if played.id == known.id else 2
            then, now = _course(known)[:parts], _course(played)
            return {
                name: new for (name, old), (_, new) in zip(then, now, strict=False) if old != new
            }

        changed = again()
        # What does not even repeat itself cannot be checked.
        if changed and all(again() == changed for _ in range(REPEATS_OF_A_DIFFERENCE)):
            raise UsageError(
                f"{self._journal.path.parent} cannot go on: {next(iter(changed))} in its episode "
                f"{self._written + 1} is no longer what it was. Go back to the earlier release, "
                "code and data, or start anew with another --out."
            )


def _course(episode: Episode) -> list[tuple[str, object]]:
    return [
        ("the task", episode.task),
        ("the recalled memory", [record.text for record in episode.recalled]),
        ("an action or its result", [(step.observation, step.action) for step in episode.steps]),
        ("the score", episode.score),
    ]
