"""The study on labelled messages: its parts, and playing them one after another."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from jc_envs.errors import unknown
from jc_envs.experiments.comparison import run_plan
from jc_envs.experiments.planning.spec import RunSpec

from ..findings import Findings
from .comparison import comparison, first_look, other_memories
from .mode_choice import mode_choice
from .runs import Planner, Run, StudyPart
from .wrong_feedback import wrong_feedback

PARTS: Mapping[str, Callable[[Planner], StudyPart]] = {
    "first": first_look,
    "comparison": comparison,
    "errors": wrong_feedback,
    "modes": mode_choice,
    "others": other_memories,
}


def plan_parts(names: Sequence[str], given: RunSpec) -> dict[str, StudyPart]:
    """The named parts, checked before any work. With no names, all that can be played."""
    for name in names:
        if name not in PARTS:
            raise unknown("part", name, PARTS)
    possible = [name for name in PARTS if given.model_spec or name != "others"]
    planner = Planner(given)
    return {name: PARTS[name](planner) for name in names or possible}


def play_part(part: StudyPart, folder: Path, progress: bool = True) -> tuple[Findings, list[Run]]:
    """Play what the part's folder lacks, and save its findings there."""
    runs = {
        name: Run(folder / name, run_plan(plan, folder / name, progress=progress))
        for name, plan in part.plans.items()
    }
    findings = part.conclude(runs)
    findings.save(folder)
    return findings, list(runs.values())
