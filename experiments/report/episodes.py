"""The episode browser's data: a sample of transcripts that fits a page, with their ancestry."""

import json
from collections import Counter, defaultdict, deque
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from markupsafe import Markup

from jc_envs import Origin, Record
from jc_envs._util.seeding import stable_seed

from ..results.summary import totals
from ..running.store import Row, RunStore
from ..running.transcript import Transcript
from .page import Section, render

MOST_EPISODES = 3000
TRANSCRIPT_BYTES = 8_000_000
ANCESTRY_BYTES = 4_000_000
LONGEST_TEXT = 20_000
LONGEST_LIST = 200
# How many held-out tasks the sample takes for one of any other phase.
HELD_OUT_WEIGHT = 4

_JSON = json.JSONEncoder(ensure_ascii=False, check_circular=False, separators=(",", ":"))
_PHASES = ("test", "curve", "train")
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


def episode_section(store: RunStore) -> Section:
    labels = list(store.meta("policies"))
    total, rows = _sample(store, labels)
    shared = _Shared()
    kept: list[tuple[Row, int]] = []
    recalled: dict[tuple[str, int], dict[str, None]] = defaultdict(dict)
    for row in rows:
        transcript = store.transcript(row.policy, row.seed, row.id)
        if transcript is None:  # A run that is still going may have withdrawn it.
            continue
        before = len(shared.places)
        place = shared(_entry(row, transcript, shared))
        if shared.size > TRANSCRIPT_BYTES:
            shared.keep_first(before)
            break
        kept.append((row, place))
        recalled[row.policy, row.seed] |= dict.fromkeys(r.id for r in transcript.offered)
    if not total:
        return Section("Episodes", [])
    memories = [(memory, ids) for memory, ids in recalled.items() if ids]
    origins = [
        [*memory, _ancestry(store.origins(*memory), ids, shared, ANCESTRY_BYTES // len(memories))]
        for memory, ids in memories
    ]
    kept.sort(key=lambda pair: (_reading_order(pair[0]), labels.index(pair[0].policy)))
    index = {"policies": labels, "episodes": [place for _, place in kept], "origins": origins}
    data = Markup(f"[{_script_json(index)},[{','.join(shared.places)}]]")
    about = f"All {total:,} episodes."
    if len(kept) < total:
        about = (
            f"A sample of {len(kept):,} of the {total:,} episodes, drawn by task. It takes "
            "failures and successes of every policy alike, so its counts are no rates. "
            "episodes.csv lists every episode, and run.sqlite holds every transcript."
        )
    return Section("Episodes", [about, render("episodes.jinja", data=data)])


def _task(row: Row) -> _TaskKey:
    """What all policies, and all attempts, at one task of one seed have in common."""
    return row.phase, row.round, row.position, row.seed


def _reading_order(row: Row) -> tuple[int, ...]:
    return _PHASES.index(row.phase), row.round, row.position, row.seed, row.attempt


def _sample(store: RunStore, labels: Sequence[str]) -> tuple[int, list[Row]]:
    """The number of episodes, and those of the chosen tasks, with the most wanted first.

    Each policy's failures and successes of each task type take turns, so rare ones get in.
    """
    kinds: dict[tuple[Any, ...], int] = {}
    tasks: dict[_TaskKey, list[int]] = defaultdict(list)
    for row in _rows(store, labels):
        kind = row.phase, row.policy, row.task_type, row.success
        tasks[_task(row)].append(kinds.setdefault(kind, len(kinds)))
    seen: Counter[int] = Counter()
    turns = {}
    for task in sorted(tasks, key=lambda task: stable_seed(*task)):
        seen.update(tasks[task])
        turn = min(seen[kind] for kind in tasks[task])
        turns[task] = turn if task[0] == "test" else turn * HELD_OUT_WEIGHT
    chosen: dict[_TaskKey, list[Row]] = {}
    room = MOST_EPISODES
    for task in sorted(turns, key=turns.__getitem__):
        if (room := room - len(tasks[task])) < 0:
            break
        chosen[task] = []
    for row in _rows(store, labels):
        if _task(row) in chosen:
            chosen[_task(row)].append(row)
    return seen.total(), [row for rows in chosen.values() for row in rows]


def _rows(store: RunStore, labels: Sequence[str]) -> Iterator[Row]:
    return (row for label in labels for row in store.rows(label))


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
    origins: Mapping[str, Origin], ids: Mapping[str, None], shared: _Shared, size: int
) -> list[int]:
    """The origins of the records, then of their parents and so on, as far as `size` allows."""
    limit = shared.size + size
    waiting, seen, found = deque(ids), set(ids), []
    while waiting:
        if origin := origins.get(waiting.popleft()):
            before = len(shared.places)
            links = shared.some(origin.sources), shared.some(origin.shown)
            place = shared([origin.id, origin.kind, origin.round, shared(origin.text), *links])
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
