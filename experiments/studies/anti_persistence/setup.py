"""Where and how a study on top of a comparison runs."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from jc_envs import JcEnvsError, UsageError
from jc_envs.experiments.comparison import run_plan
from jc_envs.experiments.planning.config import Config, ConfigSource, load_config
from jc_envs.experiments.planning.plan import Plan
from jc_envs.experiments.running.executors import check_executor

from .findings import Findings


@dataclass(frozen=True)
class Study:
    """A checked study. `run` plays what its folder lacks."""

    plan: Plan
    folder: Path
    run: Callable[[], Findings]


@dataclass(frozen=True)
class Setup:
    """The arguments that a study shares with `compare`. `overrides` win over `config`."""

    env_id: str
    out: Path | None = None
    config: ConfigSource = None
    overrides: Mapping[str, Any] = field(default_factory=dict)
    model: Any = None
    actor: Any = None
    workers: int = 1
    executor: str = "auto"
    ray_address: str | None = None

    def settings(self, defaults: Mapping[str, Any]) -> Config:
        """The user's settings, with the study's defaults for the rest."""
        check_executor(self.executor, self.workers, self.ray_address)
        given = load_config(self.config, self.overrides)
        if given.policies:
            raise UsageError("This study makes its own policies. Take [policies] out of --config.")
        unset = {key: value for key, value in defaults.items() if key not in given.model_fields_set}
        return given.model_copy(update=unset)

    def folder(self, study: str, plan: Plan) -> Path:
        return (self.out or Path("runs", study, plan.folder_name)).expanduser()

    def run(self, plan: Plan, folder: Path, *, files: bool = True) -> dict[str, Any]:
        """Play the plan, and return the run's summary."""
        summary = run_plan(plan, folder, self.workers, self.executor, self.ray_address, files=files)
        for label, row in summary["policies"].items():
            if not row["episodes"]:
                raise JcEnvsError(
                    f"No held-out episode of {label!r} finished. The report of the run in {folder} "
                    "lists its errors."
                )
        return summary
