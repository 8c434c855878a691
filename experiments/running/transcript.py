"""All that happened in one episode, and its stored form."""

import json
import zlib
from dataclasses import dataclass
from typing import Any

from jc_envs import Episode, Record, Step
from jc_envs.pruning.selection import Selection
from jc_envs.wrappers import Played
from jc_envs.wrappers.account import LeftOut

from ..planning.jobs import Job

LARGEST_DRAWN_SEARCH = 64
_ENCODER = json.JSONEncoder(separators=(",", ":"), check_circular=False)
_Row = tuple[str, str, float, float]


@dataclass(frozen=True, slots=True)
class SearchTrace:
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
        replies: The model's replies by the hash of their request, so that a replay costs nothing.
        left_out: As in `Played`, like `dropped_gold`. None in a run of an earlier release.
    """

    episode: Episode
    reset_seed: int
    offered: tuple[Record, ...] = ()
    shown: tuple[tuple[str, ...], ...] = ()
    search: SearchTrace | None = None
    replies: dict[str, str] | None = None
    left_out: tuple[LeftOut, ...] | None = None
    dropped_gold: tuple[dict[str, Any], ...] = ()

    @classmethod
    def of(cls, played: Played, job: Job) -> "Transcript":
        drawn = (
            _search(step, records, selection)
            for step, records, selection in played.searches
            if selection.trace and len(records) <= LARGEST_DRAWN_SEARCH
        )
        return cls(
            played.episode,
            job.reset_seed,
            played.offered,
            played.shown,
            next(drawn, None),
            job.replies or None,
            played.left_out,
            played.dropped_gold,
        )

    def pack(self) -> bytes:
        """Compressed JSON. A step or record is a list of its fields, and the rest are objects.

        A record that comes again is the number of its first place, in the order of `unpack`.
        """
        episode, search = self.episode, self.search
        places: dict[_Row, int] = {}
        by_identity: dict[int, int] = {}  # Far quicker, and most records are the same objects.

        def rows(records: tuple[Record, ...]) -> list[int | _Row]:
            packed: list[int | _Row] = []
            for record in records:
                if (place := by_identity.get(id(record))) is not None:
                    packed.append(place)
                    continue
                row = record.id, record.text, float(record.cost), float(record.relevance)
                packed.append(places.get(row, row))
                by_identity[id(record)] = places.setdefault(row, len(places))
            return packed

        steps = [(s.observation, s.actions, s.action, s.thought, s.valid) for s in episode.steps]
        seen = {"records": rows(episode.records), "recalled": rows(episode.recalled)}
        data = _fields(self) | {
            "episode": _fields(episode) | seen | {"steps": steps},
            "offered": rows(self.offered),
            "search": search and _fields(search) | {"records": rows(search.records)},
            "left_out": self.left_out
            and [(x.step, x.total, rows(x.records), x.needed) for x in self.left_out],
        }
        return zlib.compress(_ENCODER.encode(data).encode(), 1)

    @classmethod
    def unpack(cls, packed: bytes) -> "Transcript":
        data = json.loads(zlib.decompress(packed))
        episode, search = data["episode"], data["search"]
        known: list[Record] = []

        def record(row: int | list[Any]) -> Record:
            if isinstance(row, int):
                return known[row]
            known.append(Record(*row))
            return known[-1]

        episode["steps"] = tuple(
            Step(observation, tuple(actions), *rest)
            for observation, actions, *rest in episode["steps"]
        )
        for key in ("records", "recalled"):
            episode[key] = tuple(map(record, episode[key]))
        offered = tuple(map(record, data["offered"]))
        if search:
            queries = tuple((tuple(kept), sufficient) for kept, sufficient in search["queries"])
            records = tuple(map(record, search["records"]))
            search = SearchTrace(search["step"], records, queries, tuple(search["kept"]))
        shown, replies = tuple(map(tuple, data["shown"])), data.get("replies")
        if (left_out := data.get("left_out")) is not None:
            left_out = tuple(
                LeftOut(step, total, tuple(map(record, rows)), needed)
                for step, total, rows, needed in left_out
            )
        dropped_gold = tuple(data.get("dropped_gold", ()))
        return cls(
            Episode(**episode),
            data["reset_seed"],
            offered,
            shown,
            search,
            replies,
            left_out,
            dropped_gold,
        )


def _search(step: int, records: tuple[Record, ...], selection: Selection) -> SearchTrace:
    position = {record.id: index for index, record in enumerate(records)}.__getitem__
    queries = tuple((tuple(map(position, q.kept)), bool(q.sufficient)) for q in selection.trace)
    return SearchTrace(
        step, records, queries, tuple(position(record.id) for record in selection.kept)
    )


def _fields(value: Any) -> dict[str, Any]:
    return {name: getattr(value, name) for name in value.__slots__}
