"""Where and how a study on top of a comparison runs."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from jc_envs import JcEnvsError, UsageError
from jc_envs.experiments.comparison import Running, run_plan
from jc_envs.experiments.planning.config import Config, ConfigSource, load_config
from jc_envs.experiments.planning.plan import Plan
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
    """The arguments that a study shares with `compare`. `overrides` win over `config`."""

    env_id: str
    out: Path | None = None
    config: ConfigSource = None
    overrides: Mapping[str, Any] = field(default_factory=dict)
    model: Any = None
    actor: Any = None
    running: Running = field(default_factory=Running)

    def settings(self, defaults: Mapping[str, Any]) -> Config:
        """The user's settings, with the study's defaults for the rest."""
        given = load_config(self.config, self.overrides)
        if given.policies:
            raise UsageError("This study makes its own policies. Take [policies] out of --config.")
        unset = {key: value for key, value in defaults.items() if key not in given.model_fields_set}
        return given.model_copy(update=unset)

    def folder(self, study: str, plan: Plan) -> Path:
        return (self.out or Path("runs", study, plan.folder_name)).expanduser()

    def run(self, plan: Plan, folder: Path, *, files: bool = True) -> Summary:
        """Play the plan, and return the run's summary."""
        summary = run_plan(plan, folder, replace(self.running, files=files, show=False))
        if summary.incomplete:
            raise JcEnvsError(
                f"Too many held-out episodes of {', '.join(summary.incomplete)} are missing. The "
                f"report of the run in {folder} lists their errors."
            )
        return summary
