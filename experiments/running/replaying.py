"""Playing a stored episode again, and saying where it goes another way."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import takewhile

from jc_envs import Recall, Record

from ..planning.description import PolicyDescription
from ..planning.jobs import Job, Player
from ..planning.plan import Plan
from .store import EpisodeRow
from .transcript import Transcript

_COMPARED = ("memory_cost", "acting_calls", "selection_calls")


def stored_job(plan: Plan, row: EpisodeRow, stored: Transcript, policy: PolicyDescription) -> Job:
    """The job of a stored episode, with what was recalled for it."""
    episode, in_training = stored.episode, row.phase == "train"
    return Job(
        row.id,
        "train" if in_training else plan.spec.eval_split,
        row.task_id,
        stored.reset_seed,
        row.seed,
        row.round,
        row.position,
        None if in_training else plan.samples.step_limits.get(row.task_id),
        attempt=row.attempt,
        failures=(episode,) * row.attempt,  # Only their number is read, for the seeds.
        hidden=policy.ingests,
        recalled=Recall(stored.offered, row.mode),
        replies=dict(stored.replies or {}),
    )


def stored_player(
    plan: Plan, player: Player, policy: PolicyDescription, stored: Transcript
) -> Player:
    """The player, with the actor that the stored policy's memory asked for."""
    thinks = policy.thoughts or any(step.thought for step in stored.episode.steps)
    return replace(player, actor=plan.actors[bool(thinks)])


def course(played: Transcript, figures: Mapping[str, float]) -> list[tuple[str, object]]:
    """All that an episode's results rest on, in the order in which it happened."""
    episode = played.episode
    found: list[tuple[str, object]] = [("the task", episode.task), *recall_course(played.offered)]
    for number, step in enumerate(episode.steps, 1):
        found.append((f"the observation at step {number}", step.observation))
        found.append((f"the action at step {number}", step.action))
    return [
        *found,
        ("the last observation", episode.final_observation),
        ("success", episode.success),
        ("the score", episode.score),
        *((f"the records shown at step {n}", ids) for n, ids in enumerate(played.shown, 1)),
        *((f"the env's record {record.id}", record.text) for record in episode.records),
        *((name, float(f"{figures.get(name, 0):.9g}")) for name in _COMPARED),
    ]


def recall_course(records: Sequence[Record]) -> Iterator[tuple[str, object]]:
    yield "what the memory recalled", [record.id for record in records]
    for record in records:
        yield f"the recalled record {record.id}", record.text
        yield f"the cost of {record.id}", float(record.cost)


def departure(then: Sequence[tuple[str, object]], now: Sequence[tuple[str, object]]) -> str | None:
    """The first difference, in words."""
    for (name, old), (_, new) in zip(then, now, strict=False):
        if old != new:
            if isinstance(old, str) and isinstance(new, str):
                same = sum(1 for _ in takewhile(bool, map(str.__eq__, old, new)))
                old, new = (text if same < 80 else f"…{text[same - 40 :]}" for text in (old, new))
            return f"{name} was {old!r:.120} and is now {new!r:.120}"
    return None
