"""The file in which earlier releases kept the tasks of a model-stage study."""

from pathlib import Path
from typing import Any

from . import migrate
from ._checksums import reading, unsealed

FORMAT = 2
EARLIER_FILE = "study.json"


def _count_answers(study: dict[str, Any]) -> dict[str, Any]:
    """Of a task's answers, format 1 says only whether the one on the full memory had a label."""
    tasks = {
        task_id: {**row, "answers": 1, "unread_answers": int(row["full"] is None)}
        for task_id, row in study["tasks"].items()
    }
    return {**study, "tasks": tasks}


UPGRADES = {1: _count_answers}


def read_study(path: Path) -> tuple[dict[str, Any], dict[str, Any]]:
    """The study's settings, and the row of each finished task."""
    with reading(path):
        study = migrate("studies", unsealed(path.read_bytes()), path)
        return dict(study["settings"]), dict(study["tasks"])
