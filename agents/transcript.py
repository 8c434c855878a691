"""The one text form of a stored trajectory, for language models and model-free actors alike."""

import re
from dataclasses import dataclass

from jc_envs import Episode

_REFUSED = "Action (not understood)"
_FIELD = re.compile(
    rf"^(Task|Record|Observation|Action|{re.escape(_REFUSED)}|Outcome): ?(.*(?:\n  .*)*)", re.M
)


@dataclass(frozen=True, slots=True)
class Turn:
    """An action and what came of it."""

    action: str
    result: str
    valid: bool = True


@dataclass(frozen=True, slots=True)
class Transcript:
    """What the text of a trajectory says."""

    task: str
    records: tuple[str, ...]
    start: str
    turns: tuple[Turn, ...]
    success: bool


def trajectory_text(episode: Episode) -> str:
    """The task, the env's own records, every observation and action, and the outcome.

    Recalled records and thoughts, which may quote them, are left out, so that guidance does not
    live on inside a trajectory.
    """
    fields = [("Task", episode.task), *(("Record", record.text) for record in episode.records)]
    for step in episode.steps:
        fields.append(("Observation", step.observation))
        fields.append(("Action" if step.valid else _REFUSED, step.action))
    fields.append(("Observation", episode.final_observation))
    outcome = "success" if episode.success else f"failure (score {episode.score:.2f})"
    fields.append(("Outcome", outcome))
    # Further lines are indented, so that no observation can pass for a field.
    return "\n".join(f"{name}: " + text.replace("\n", "\n  ") for name, text in fields)


def transcript_of(episode: Episode) -> Transcript:
    """All that the text of an episode would say."""
    seen = [*(step.observation for step in episode.steps), episode.final_observation]
    turns = tuple(
        Turn(step.action, result, step.valid)
        for step, result in zip(episode.steps, seen[1:], strict=True)
    )
    records = tuple(record.text for record in episode.records)
    return Transcript(episode.task, records, seen[0], turns, episode.success)


def read_trajectory(text: str) -> Transcript | None:
    """Read `trajectory_text` back. Any other text gives None."""
    fields = [(name, value.replace("\n  ", "\n")) for name, value in _FIELD.findall(text)]
    if not fields or fields[0][0] != "Task" or fields[-1][0] != "Outcome":
        return None
    seen = [value for name, value in fields if name == "Observation"]
    actions = [(value, name != _REFUSED) for name, value in fields if name.startswith("Action")]
    if len(seen) != len(actions) + 1:
        return None
    return Transcript(
        task=fields[0][1],
        records=tuple(value for name, value in fields if name == "Record"),
        start=seen[0],
        turns=tuple(
            Turn(action, result, valid)
            for (action, valid), result in zip(actions, seen[1:], strict=True)
        ),
        success=fields[-1][1] == "success",
    )
