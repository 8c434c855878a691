"""One episode, as the page's script reads it."""

from collections.abc import Sequence
from typing import Any

from jc_envs import Record
from jc_envs.tools import readable

from ..results.outcomes import totals
from ..running.store import EpisodeRow
from ..running.transcript import Transcript
from .page_data import LONGEST_LIST, SharedValues


def episode_entry(row: EpisodeRow, transcript: Transcript, shared: SharedValues) -> dict[str, Any]:
    episode, figures = transcript.episode, totals(row.figures)
    entry = {
        **{name: getattr(row, name) for name in ("seed", "id", "phase", "round", "mode")},
        "type": row.task_type,
        "taskId": shared.add(row.task_id),
        "task": shared.add(episode.task),
        "success": row.success,
        "score": row.score,
        "calls": figures["model_calls"],
        "cost": figures.get("memory_cost", 0),
        "steps": shared.add(_steps(transcript, shared)),
        "end": shared.add(episode.final_observation),
    }
    if figures.get("policy_errors"):
        entry["raised"] = True
    if transcript.dropped_gold:
        dropped = [gold | {"text": shared.add(gold["text"])} for gold in transcript.dropped_gold]
        entry["dropped"] = shared.add_list(dropped)
    return entry


def _steps(transcript: Transcript, shared: SharedValues) -> list[list[int | None]]:
    """For each step: its texts, whether it was valid, and the records shown and left out.

    The last is how many of those left out the task needed. The list is None where nothing was left
    out, or where an earlier release did not record it.
    """
    episode, search = transcript.episode, transcript.search
    recalled = {record.id for record in transcript.offered}
    searched = search.records if search else ()
    known = {record.id: record for record in (*searched, *episode.records, *transcript.offered)}
    left_out = {found.step: found for found in transcript.left_out or ()}
    shown_lists: dict[tuple[str, ...], int] = {}

    def described(record: Record) -> list[Any]:
        return [record.id, shared.add(record.text), record.cost, record.id in recalled]

    def shown_list(ids: tuple[str, ...]) -> int:
        if ids not in shown_lists:
            # The text of an env's own record is stored only if a decision was made with it.
            first = [described(known[id]) if id in known else [id] for id in ids[:LONGEST_LIST]]
            shown_lists[ids] = shared.add_list(first, len(ids))
        return shown_lists[ids]

    def hidden_list(records: Sequence[Record], total: int) -> int:
        return shared.add_list([described(record) for record in records[:LONGEST_LIST]], total)

    steps: list[list[int | None]] = []
    for number, (step, shown) in enumerate(zip(episode.steps, transcript.shown, strict=True)):
        texts = map(shared.add, (step.observation, step.thought, readable(step.action)))
        found = left_out.get(number)
        hidden = hidden_list(found.records, found.total) if found else None
        needed = found.needed if found else 0
        steps.append([*texts, int(step.valid), shown_list(shown), hidden, needed])
    return steps
