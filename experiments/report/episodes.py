"""The episode browser's data: a sample of transcripts that fits a page, with their ancestry."""

import os
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from markupsafe import Markup

from jc_envs import Origin
from jc_envs._util.seeding import stable_seed
from jc_envs.agents.transcript import trajectory_text
from jc_envs.sections import Html, Section

from ..results.sources import Results, Source, stores_of
from ..results.wording import cost_unit, listed
from ..running.store import EpisodeRow
from .episode_entry import episode_entry
from .page import colour, render
from .page_data import SharedValues, script_json

MOST_EPISODES = 1000
TRANSCRIPT_BYTES = 3_000_000
ANCESTRY_BYTES = 1_200_000
# How many held-out tasks the sample takes for one of any other phase.
HELD_OUT_WEIGHT = 4


class _Stored(NamedTuple):
    """An episode, with the label that its policy has on the page."""

    label: str
    source: Source
    row: EpisodeRow


def episode_section(
    benchmarks: Mapping[str, Results], order: Sequence[str], folder: Path | None
) -> Section:
    """The browser over each benchmark's episodes. The benchmarks share the page's room equally.

    Args:
        folder: Where the page will be, if that is known.
    """
    played = {name: results for name, results in benchmarks.items() if _has_episodes(results)}

    def make() -> str:
        shared = SharedValues()
        indexes = [
            {"name": name, **_index(results, order, shared, len(played), folder)}
            for name, results in played.items()
        ]
        colours = [[label, colour(label, order)] for label in order]
        data = f"[{script_json(indexes)},{script_json(colours)},{shared.to_json()}]"
        return render("episodes.jinja", data=Markup(data))

    return Section("Episodes", [Html(make)] if played else [], page_only=True)


def _has_episodes(results: Results) -> bool:
    return any(row.episodes or row.rounds for row in results.summary.policies.values())


def _index(
    results: Results, order: Sequence[str], shared: SharedValues, ways: int, folder: Path | None
) -> dict[str, Any]:
    def reading_order(episode: _Stored) -> tuple[Any, ...]:
        row = episode.row
        return row.phase != "test", *_task(row), row.attempt, order.index(episode.label)

    stores = stores_of(results.sources)
    every = [
        _Stored(label, source, row)
        for label, sources in results.sources.items()
        for source in sources
        for row in source.rows()
    ]
    limit = shared.size + TRANSCRIPT_BYTES // ways
    kept: list[tuple[_Stored, int]] = []
    recalled: dict[tuple[str, int], dict[str, None]] = defaultdict(dict)
    for episode in _sample(sorted(every, key=reading_order), MOST_EPISODES // ways):
        label, source, row = episode
        transcript = source.store.transcript(source.label, row.seed, row.id)
        if transcript is None:  # A run that is still going may have withdrawn it.
            continue
        before = len(shared)
        entry = episode_entry(row, transcript, shared)
        entry |= {"policy": label, "stored": source.label, "run": stores.index(source.store)}
        entry["needs"] = shared.add(_explain_needs(source))
        place = shared.add(entry)
        if shared.size > limit:
            shared.keep_first(before)
            break
        kept.append((episode, place))
        recalled[label, row.seed] |= dict.fromkeys(record.id for record in transcript.offered)
    memories = {memory: ids for memory, ids in recalled.items() if ids}
    room = ANCESTRY_BYTES // ways // (len(memories) or 1)
    origins = []
    for (label, seed), ids in memories.items():
        [source] = (source for source in results.sources[label] if seed in source.seeds)
        origins.append([label, seed, _ancestry(source, seed, ids, shared, room)])
    return {
        "unit": cost_unit(results.summary),
        "runs": [_way_to(store.folder, folder) for store in stores],
        "total": len(every),
        "episodes": [place for _, place in sorted(kept, key=lambda pair: reading_order(pair[0]))],
        "origins": origins,
    }


def _way_to(run: Path, page_folder: Path | None) -> str:
    """The run's folder as seen from the page, so that a page holds none of the user's paths."""
    if page_folder is None or page_folder.absolute().anchor != run.absolute().anchor:
        return run.absolute().as_posix()
    return Path(os.path.relpath(run, page_folder)).as_posix()


def _explain_needs(source: Source) -> str:
    """What `jc-envs explain` must be told besides, because a run does not store it."""
    run, policy = source.store.description, source.policy
    needs = []
    served = str((run.about.model or {}).get("name")).startswith("openai:")
    if served and run.about.weights != "api.openai.com":
        needs.append("--base-url with the server's address")
    if run.setup.actor_source and not (run.given.get("actor_spec") or run.given.get("agent")):
        needs.append("--actor py:MODULE.NAME for the actor that was given in Python")
    if "py:" in (policy.pruner or "") and not policy.spec:
        needs.append("--pruner py:MODULE.NAME for the pruner that was given in Python")
    sentences = [f"Add {listed(needs)}."] if needs else []
    if run.doubt or policy.doubt or "path" in run.about.env_args:
        sentences.append("Run it in the folder in which the run was started.")
    return " ".join(sentences)


def _task(row: EpisodeRow) -> tuple[str, int, int, int]:
    """What all policies, and all attempts, at one task of one seed have in common."""
    return row.phase, row.round, row.position, row.seed


def _sample(episodes: Sequence[_Stored], room: int) -> list[_Stored]:
    """The episodes of the chosen tasks, with the most wanted first.

    Each policy's failures and successes of each task type take turns, so rare ones get in.
    """
    tasks: dict[tuple[str, int, int, int], list[_Stored]] = defaultdict(list)
    for episode in episodes:
        tasks[_task(episode.row)].append(episode)
    seen: Counter[tuple[Any, ...]] = Counter()
    turns = {}
    for task in sorted(tasks, key=lambda task: stable_seed(*task)):
        kinds = [(row.phase, label, row.task_type, row.success) for label, _, row in tasks[task]]
        seen.update(kinds)
        turn = min(seen[kind] for kind in kinds)
        turns[task] = turn if task[0] == "test" else turn * HELD_OUT_WEIGHT
    chosen: list[_Stored] = []
    for task in sorted(turns, key=turns.__getitem__):
        if chosen and len(chosen) + len(tasks[task]) > room:
            break
        chosen += tasks[task]
    return chosen


def _ancestry(
    source: Source, seed: int, ids: Iterable[str], shared: SharedValues, size: int
) -> list[int]:
    """The origins of the records, then of their parents and so on, as far as `size` allows."""
    store = source.store
    origins, demonstrations = store.origins(source.label, seed), store.demonstrations(seed)

    def text(origin: Origin) -> str:
        # A memory that keeps only what it made of an episode has no text for the episode.
        if origin.text or origin.kind != "trajectory":
            return origin.text
        found = demonstrations.get(origin.id) or store.transcript(source.label, seed, origin.id)
        return trajectory_text(found.episode) if found else ""

    limit = shared.size + size
    waiting, seen, places = deque(ids), set(ids), []
    while waiting:
        if origin := origins.get(waiting.popleft()):
            before = len(shared)
            links = shared.add_list(origin.sources), shared.add_list(origin.shown)
            entry = [origin.id, origin.kind, origin.round, shared.add(text(origin)), *links]
            place = shared.add(entry)
            if shared.size > limit:
                shared.keep_first(before)
                break
            places.append(place)
            parents = [id for id in dict.fromkeys(origin.sources + origin.shown) if id not in seen]
            seen.update(parents)
            waiting += parents
    return places
