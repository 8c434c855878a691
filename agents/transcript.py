"""The one text form of a stored trajectory, for language models and model-free actors alike."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby

from jc_envs import Episode
from jc_envs._util.shortening import largest, opening_of
from jc_envs.tools import readable

COMPACT_LENGTH = 2000
_SHORTEST_OBSERVATION = 30
_REFUSED = "Action (not understood)"
_FIELD = re.compile(
    rf"^(Task|Record|Observation|Action|{re.escape(_REFUSED)}|Outcome): ?(.*(?:\n  .*)*)", re.M
)


@dataclass(frozen=True, slots=True)
class TakenAction:
    """An action and what came of it."""

    action: str
    result: str
    valid: bool = True


@dataclass(frozen=True, slots=True)
class Trajectory:
    """What the text of a trajectory says."""

    task: str
    records: tuple[str, ...]
    start: str
    turns: tuple[TakenAction, ...]
    success: bool


def trajectory_text(episode: Episode, length: int | None = None) -> str:
    """The task, the env's own records, every observation and action, and the outcome.

    Recalled records and thoughts, which may quote them, are left out, so that guidance does not
    live on inside a trajectory.

    Args:
        episode: The episode.
        length: The characters to aim at. The built-in memories give a language model 2,000. In a
            longer text, observations and records stop quoting the task, and lose their ends
            equally. If under 30 characters of each would be left they go, and repeated actions
            are counted. If the actions alone take twice `length`, the middle ones go.
    """
    task = ("Task", episode.task)
    body = [("Record", record.text) for record in episode.records]
    for step in episode.steps:
        body.append(("Observation", step.observation))
        body.append(("Action" if step.valid else _REFUSED, readable(step.action)))
    body.append(("Observation", episode.final_observation))
    outcome = "success" if episode.success else f"failure (score {episode.score:.2f})"

    def text(fields: Iterable[tuple[str, str]]) -> str:
        # Further lines are indented, so that no observation can pass for a field.
        lines = (task, *fields, ("Outcome", outcome))
        return "\n".join(f"{name}: " + value.replace("\n", "\n  ") for name, value in lines)

    def cut_to(most: int) -> str:
        return text(
            (name, value if name.startswith("Action") else opening_of(value, most, episode.task))
            for name, value in body
        )

    if length is None or len(text(body)) <= length:
        return text(body)
    most = largest(length, lambda most: len(cut_to(most)) <= length)
    if most >= _SHORTEST_OBSERVATION:
        return cut_to(most)
    actions = [
        (name if (times := len(list(run))) == 1 else f"{name} ({times} times)", action)
        for (name, action), run in groupby(field for field in body if field[0].startswith("Action"))
    ]

    def ends(count: int) -> str:
        gap = [("Left out", f"{len(actions) - count} actions")] if count < len(actions) else []
        return text([*actions[: count // 2], *gap, *actions[len(actions) - (count + 1) // 2 :]])

    return ends(largest(len(actions), lambda count: len(ends(count)) <= 2 * length))


def trajectory_of(episode: Episode) -> Trajectory:
    """All that the text of an episode would say."""
    seen = [*(step.observation for step in episode.steps), episode.final_observation]
    turns = tuple(
        TakenAction(step.action, result, step.valid)
        for step, result in zip(episode.steps, seen[1:], strict=True)
    )
    records = tuple(record.text for record in episode.records)
    return Trajectory(episode.task, records, seen[0], turns, episode.success)


def read_trajectory(text: str) -> Trajectory | None:
    """Read `trajectory_text` back. Any other text gives None."""
    fields = [(name, value.replace("\n  ", "\n")) for name, value in _FIELD.findall(text)]
    if not fields or fields[0][0] != "Task" or fields[-1][0] != "Outcome":
        return None
    seen = [value for name, value in fields if name == "Observation"]
    actions = [(value, name != _REFUSED) for name, value in fields if name.startswith("Action")]
    if len(seen) != len(actions) + 1:
        return None
    return Trajectory(
        task=fields[0][1],
        records=tuple(value for name, value in fields if name == "Record"),
        start=seen[0],
        turns=tuple(
            TakenAction(action, result, valid)
            for (action, valid), result in zip(actions, seen[1:], strict=True)
        ),
        success=fields[-1][1] == "success",
    )
