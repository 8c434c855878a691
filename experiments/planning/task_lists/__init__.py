"""The tasks that published work evaluates on, and lists of the user's own."""

from collections import Counter
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import gymnasium as gym
from pydantic import BaseModel, ConfigDict, ValidationError

from jc_envs import UsageError
from jc_envs.errors import unknown
from jc_envs.task_env import hook

BUILT_IN = {path.stem: path for path in sorted(Path(__file__).parent.glob("*.json"))}


class TaskList(BaseModel):
    """Task ids. A published list also has the env's arguments and step limits of its source."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    task_ids: list[str]
    env: str | None = None
    source: str | None = None
    env_args: dict[str, Any] = {}
    max_steps: int | dict[str, int] | None = None

    @property
    def step_limit(self) -> int | None:
        return max(self.max_steps.values()) if isinstance(self.max_steps, dict) else self.max_steps

    def limits(self, ids: Iterable[str], task_type: Callable[[str], str]) -> dict[str, int]:
        by_type = self.max_steps if isinstance(self.max_steps, dict) else {}
        return {id: by_type[task_type(id)] for id in ids if task_type(id) in by_type}

    def checked_ids(self, env: gym.Env[Any, Any]) -> list[str]:
        known = hook(env, "task_ids")
        if strays := sorted(set(self.task_ids) - set(known)):
            raise UsageError(
                f"The env lacks {len(strays):,} of the {len(self.task_ids):,} listed tasks, such "
                f"as {strays[0]!r}. Give one id a line, such as {known[0]!r}, and check the env's "
                "data and arguments. A published list needs the benchmark's full data."
            )
        return self.task_ids


def read_task_list(name: str, env_id: str) -> TaskList:
    """A built-in list, a JSON file like those, a JSON array, or a file with one task id a line."""
    path = BUILT_IN.get(name) or Path(name).expanduser()
    if not path.is_file():
        raise unknown("task list", name, [*BUILT_IN, "the path of a file"])
    try:
        text = path.read_text(encoding="utf-8-sig")
        if text.lstrip().startswith("{"):
            found = TaskList.model_validate_json(text)
        elif text.lstrip().startswith("[") or path.suffix == ".json":
            found = TaskList.model_validate_json(f'{{"task_ids": {text}}}')
        else:
            lines = (line.strip().strip('"') for line in text.splitlines())
            found = TaskList(task_ids=[line for line in lines if line and line[0] != "#"])
    except (OSError, UnicodeDecodeError, ValidationError):
        raise UsageError(
            f"Cannot read {path} as a task list. Save it as UTF-8: one task id a line, or in a "
            ".json file a valid array of ids."
        ) from None
    if found.env not in (None, env_id):
        raise UsageError(f"{name} lists tasks of {found.env}. Run it on that env.")
    if not found.task_ids:
        raise UsageError(f"{path} lists no task. Give one task id a line.")
    [(commonest, times)] = Counter(found.task_ids).most_common(1)
    if times > 1:
        raise UsageError(f"{path} lists {commonest!r} {times} times. Give each task once.")
    return found
