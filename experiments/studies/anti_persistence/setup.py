"""Where and how a study on top of a comparison runs."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jc_envs import JcEnvsError, UsageError
from jc_envs.experiments.comparison import run_plan
from jc_envs.experiments.planning.plan import Plan
from jc_envs.experiments.planning.spec import RunSpec
from jc_envs.experiments.results.model import Summary

from .findings import Findings


@dataclass(frozen=True)
class Study:
    """A checked study. `run` plays what its folder lacks."""

    plan: Plan
    folder: Path
    run: Callable[[], Findings]


@dataclass(frozen=True)
class Setup:
    """What the user asked of a study, and its folder if they named one."""

    spec: RunSpec
    out: Path | None = None
    progress: bool = True

    def settings(self, defaults: Mapping[str, Any]) -> RunSpec:
        """The user's settings, with the study's defaults for the rest."""
        if self.spec.policies or self.spec.policy:
            raise UsageError("This study makes its own policies. Take [policies] out of --config.")
        return self.spec.with_defaults(**defaults)

    def folder(self, study: str, plan: Plan) -> Path:
        return (self.out or Path("runs", study, plan.folder_name)).expanduser()

    def run(self, plan: Plan, folder: Path, *, files: bool = True) -> Summary:
        """Play the plan, and return the run's summary."""
        summary = run_plan(plan, folder, progress=self.progress, files=files)
        if summary.unranked:
            reasons = " ".join(f"{label}: {why}" for label, why in summary.unranked.items())
            raise JcEnvsError(f"The study draws no conclusion from the run in {folder}. {reasons}")
        return summary
