"""`jc-envs reproduce stress`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from .stage_options import DryRun, Out, Tasks, stage_command

if TYPE_CHECKING:
    from jc_envs.experiments.studies.jointcore.model_stage import ModelStage


@stage_command
def command(
    stage: "ModelStage", tasks: Tasks = 108, out: Out = Path("runs/stress"), dry_run: DryRun = False
) -> dict[str, Any]:
    """JointCore's stress test: the selected sets under other maskings and labels."""
    return stage.stress(tasks, out, dry_run=dry_run)
