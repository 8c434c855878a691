"""All that happened in one episode, and its stored form."""

import json
import zlib
from dataclasses import dataclass, fields
from typing import Any

from jc_envs import Episode, Record, Step


@dataclass(frozen=True, slots=True)
class Search:
    """One pruning search.

    Attributes:
        step: The step at which it ran.
        records: The full memory at that step.
        queries: For each evaluation, the positions in `records` kept, and whether they sufficed.
        kept: The positions finally kept.
    """

    step: int
    records: tuple[Record, ...]
    queries: tuple[tuple[tuple[int, ...], bool], ...]
    kept: tuple[int, ...]


@dataclass(frozen=True, slots=True)
class Transcript:
    """An episode, with what it takes to read and replay it.

    Attributes:
        reset_seed: The seed of the env's reset.
        offered: All that the memory recalled, before any pruning.
        shown: For each step, the ids of the records that the actor saw.
        search: The episode's first pruning search, if it had one of a size to draw.
    """

    episode: Episode
    reset_seed: int
    offered: tuple[Record, ...] = ()
    shown: tuple[tuple[str, ...], ...] = ()
    search: Search | None = None

    def pack(self) -> bytes:
        """Compressed JSON. A step or record is a list of its fields, and the rest are objects."""
        return zlib.compress(json.dumps(self, default=_plain, separators=(",", ":")).encode(), 1)

    @classmethod
    def unpack(cls, packed: bytes) -> "Transcript":
        data = json.loads(zlib.decompress(packed))
        episode, search = data["episode"], data["search"]
        episode["steps"] = tuple(
            Step(observation, tuple(actions), *rest)
            for observation, actions, *rest in episode["steps"]
        )
        for key in ("records", "recalled"):
            episode[key] = _records(episode[key])
        if search:
            queries = tuple((tuple(kept), sufficient) for kept, sufficient in search["queries"])
            search = Search(
                search["step"], _records(search["records"]), queries, tuple(search["kept"])
            )
        shown = tuple(map(tuple, data["shown"]))
        return cls(Episode(**episode), data["reset_seed"], _records(data["offered"]), shown, search)


def _plain(value: Any) -> Any:
    if isinstance(value, Record):
        return value.id, value.text, float(value.cost), float(value.relevance)
    if isinstance(value, Step):
        return value.observation, value.actions, value.action, value.thought, value.valid
    return {field.name: getattr(value, field.name) for field in fields(value)}


def _records(rows: list[list[Any]]) -> tuple[Record, ...]:
    return tuple(Record(*row) for row in rows)
