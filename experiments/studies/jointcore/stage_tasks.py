"""The 432 tasks of JointCore's model stage, in an order whose every start is balanced."""

from dataclasses import dataclass
from typing import Any

from jc_envs import UsageError
from jc_envs.jointcore import DOMAINS, FAMILIES
from jc_envs.jointcore.tasks import PUBLISHED_HORIZONS, Condition, JointCoreTask

RECORDS = 16
BLOCK = 108
ALL_TASKS = BLOCK * len(PUBLISHED_HORIZONS)

Row = dict[str, Any]
"""All that a study found out about one task, as JSON values."""


@dataclass(frozen=True, slots=True)
class StageTask:
    """A task with its place in the grid.

    Attributes:
        execute_first: Whether the letter A stands for EXECUTE. It does in half of the tasks.
    """

    id: str
    task: JointCoreTask
    execute_first: bool


def stage_tasks(count: int, seed: int, most: int = ALL_TASKS) -> list[StageTask]:
    """The first `count` tasks. The first 108 are seed block 0."""
    if not 1 <= count <= most:
        raise UsageError(f"--tasks is {count}. This study has 1 to {most}.")
    return [_stage_task(number, seed) for number in range(count)]


def _stage_task(number: int, seed: int) -> StageTask:
    block, place = divmod(number, BLOCK)
    # Nine families and twelve pairs of domain and size turn like gears. They would meet again
    # after 36 steps, so the pairs then skip one.
    pair = (place + place // 36) % 12
    family, size = FAMILIES[place % 9], (2, 4)[pair % 2]
    domain = tuple(DOMAINS)[(pair + pair // 6) % 6]
    condition = Condition(family, domain, RECORDS, size, PUBLISHED_HORIZONS[block], block)
    return StageTask(f"{family}-{domain}-s{size}-b{block}", condition.task(seed), place % 4 < 2)
