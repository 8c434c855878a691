"""The episode browser's data: a sample of transcripts that fits a page, with their ancestry."""

import json
from collections import Counter, defaultdict, deque
from collections.abc import Mapping, Sequence
from typing import Any

from markupsafe import Markup

from jc_envs import Origin, Record
from jc_envs._util.seeding import stable_seed
from jc_envs.agents.transcript import trajectory_text

from ..results.model import Summary
from ..results.outcomes import totals
from ..results.wording import cost_unit
from ..running.store import Row, RunStore
from ..running.transcript import Transcript
from .page import Section, colour, render

MOST_EPISODES = 1000
TRANSCRIPT_BYTES = 3_000_000
ANCESTRY_BYTES = 1_200_000
LONGEST_TEXT = 20_000
LONGEST_LIST = 200
# How many held-out tasks the sample takes for one of any other phase.
HELD_OUT_WEIGHT = 4

_JSON = json.JSONEncoder(ensure_ascii=False, check_circular=False, separators=(",", ":"))
_TaskKey = tuple[str, int, int, int]


class _Shared:
    """Values that the page holds once and names by their place, with a count of their bytes."""

    def __init__(self) -> None:
        self.places: dict[str, int] = {}
        self.size = 0

    def __call__(self, value: Any) -> int:
        if isinstance(value, str) and len(value) > LONGEST_TEXT:
            value = f"{value[:LONGEST_TEXT]}… [{len(value) - LONGEST_TEXT:,} more characters]"
        text = _script_json(value)
        if text not in self.places:
            self.places[text] = len(self.places)
            self.size += _bytes(text)
        return self.places[text]

    def some(self, values: Sequence[Any]) -> int:
        """A list's length, and its first values."""
        return self([len(values), [self(value) for value in values[:LONGEST_LIST]]])

    def keep_first(self, count: int) -> None:
        while len(self.places) > count:
            self.size -= _bytes(self.places.popitem()[0])


def episode_section(
    benchmarks: Mapping[str, tuple[Summary, Sequence[RunStore]]], order: Sequence[str]
) -> Section:
    """The browser over each benchmark's stores. The benchmarks share the page's room equally."""
    shared = _Shared()
    indexes = [
        {"name": name, "unit": cost_unit(summary), **index}
        for name, (summary, stores) in benchmarks.items()
        if (index := _index(stores, order, shared, len(benchmarks)))
    ]
    colours = [[label, colour(label, order)] for label in order]
    data = Markup(f"[{_script_json(indexes)},{_script_json(colours)},[{','.join(shared.places)}]]")
    return Section("Episodes", [render("episodes.jinja", data=data)] if indexes else [])


def _index(
    stores: Sequence[RunStore], order: Sequence[str], shared: _Shared, ways: int
) -> dict[str, Any] | None:
    holders = {
        (label, seed): store
        for store in stores
        for label, seeds in store.meta("seeds").items()
        for seed in seeds
    }
    every = [row for own in stores for label in own.meta("policies") for row in own.rows(label)]
    if not every:
        return None
    every.sort(key=lambda row: (_reading_order(row), order.index(row.policy)))
    limit = shared.size + TRANSCRIPT_BYTES // ways
    kept: list[tuple[Row, int]] = []
    recalled: dict[tuple[str, int], dict[str, None]] = defaultdict(dict)
    for row in _sample(every, MOST_EPISODES // ways):
        transcript = holders[row.policy, row.seed].transcript(row.policy, row.seed, row.id)
        if transcript is None:  # A run that is still going may have withdrawn it.
            continue
        before = len(shared.places)
        place = shared(_entry(row, transcript, shared))
        if shared.size > limit:
            shared.keep_first(before)
            break
        kept.append((row, place))
        recalled[row.policy, row.seed] |= dict.fromkeys(r.id for r in transcript.offered)
    memories = [(memory, ids) for memory, ids in recalled.items() if ids]
    room = ANCESTRY_BYTES // ways // (len(memories) or 1)
    kept.sort(key=lambda pair: (_reading_order(pair[0]), order.index(pair[0].policy)))
    return {
        "total": len(every),
        "episodes": [place for _, place in kept],
        "origins": [
            [*memory, _ancestry(holders[memory], *memory, ids, shared, room)]
            for memory, ids in memories
        ],
    }


def _task(row: Row) -> _TaskKey:
    """What all policies, and all attempts, at one task of one seed have in common."""
    return row.phase, row.round, row.position, row.seed


def _reading_order(row: Row) -> tuple[Any, ...]:
    return row.phase != "test", row.phase, row.round, row.position, row.seed, row.attempt


def _sample(rows: Sequence[Row], room: int) -> list[Row]:
    """The episodes of the chosen tasks, with the most wanted first.

    Each policy's failures and successes of each task type take turns, so rare ones get in.
    """
    tasks: dict[_TaskKey, list[Row]] = defaultdict(list)
    for row in rows:
        tasks[_task(row)].append(row)
    seen: Counter[tuple[Any, ...]] = Counter()
    turns = {}
    for task in sorted(tasks, key=lambda task: stable_seed(*task)):
        kinds = [(row.phase, row.policy, row.task_type, row.success) for row in tasks[task]]
        seen.update(kinds)
        turn = min(seen[kind] for kind in kinds)
        turns[task] = turn if task[0] == "test" else turn * HELD_OUT_WEIGHT
    chosen: list[Row] = []
    for task in sorted(turns, key=turns.__getitem__):
        if chosen and len(chosen) + len(tasks[task]) > room:
            break
        chosen += tasks[task]
    return chosen


def _entry(row: Row, transcript: Transcript, shared: _Shared) -> dict[str, Any]:
    episode, search = transcript.episode, transcript.search
    searched = search.records if search else ()
    recalled = {record.id for record in transcript.offered}
    known: dict[str, Record] = {r.id: r for r in (*searched, *episode.records, *transcript.offered)}
    lists: dict[tuple[str, ...], int] = {}

    def described(id: str) -> list[Any]:
        # The text of an env's own record is stored only if a decision was made with it.
        record = known.get(id)
        return [id, shared(record.text), record.cost, id in recalled] if record else [id]

    def records(ids: tuple[str, ...]) -> int:
        if ids not in lists:
            lists[ids] = shared([len(ids), [shared(described(id)) for id in ids[:LONGEST_LIST]]])
        return lists[ids]

    steps = []
    for number, (step, shown) in enumerate(zip(episode.steps, transcript.shown, strict=True)):
        full = searched if search and search.step == number else transcript.offered
        visible = set(shown)
        hidden = tuple(record.id for record in full if record.id not in visible)
        texts = map(shared, (step.observation, step.thought, step.action))
        steps.append([*texts, int(step.valid), records(shown), records(hidden)])
    figures = totals(row.figures)
    return {
        **{name: getattr(row, name) for name in ("policy", "seed", "id", "phase", "round", "mode")},
        "type": row.task_type,
        "taskId": shared(row.task_id),
        "task": shared(episode.task),
        "success": row.success,
        "score": row.score,
        "calls": figures["model_calls"],
        "cost": figures.get("memory_cost", 0),
        "steps": shared(steps),
        "end": shared(episode.final_observation),
    }


def _ancestry(
    store: RunStore, label: str, seed: int, ids: Mapping[str, None], shared: _Shared, size: int
) -> list[int]:
    """The origins of the records, then of their parents and so on, as far as `size` allows."""
    origins, demonstrations = store.origins(label, seed), store.demonstrations(seed)

    def text(origin: Origin) -> str:
        # A memory that keeps only what it made of an episode has no text for the episode.
        if origin.text or origin.kind != "trajectory":
            return origin.text
        found = demonstrations.get(origin.id) or store.transcript(label, seed, origin.id)
        return trajectory_text(found.episode) if found else ""

    limit = shared.size + size
    waiting, seen, found = deque(ids), set(ids), []
    while waiting:
        if origin := origins.get(waiting.popleft()):
            before = len(shared.places)
            links = shared.some(origin.sources), shared.some(origin.shown)
            place = shared([origin.id, origin.kind, origin.round, shared(text(origin)), *links])
            if shared.size > limit:
                shared.keep_first(before)
                break
            found.append(place)
            parents = [id for id in dict.fromkeys(origin.sources + origin.shown) if id not in seen]
            seen.update(parents)
            waiting += parents
    return found


def _script_json(value: Any) -> str:
    """JSON that cannot end the script element that holds it."""
    return _JSON.encode(value).replace("<", "\\u003c")


def _bytes(text: str) -> int:
    return len(text.encode(errors="replace")) + 1
