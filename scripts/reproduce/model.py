"""`jc-envs reproduce model`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from .stage_options import DryRun, Out, Tasks, stage_command

if TYPE_CHECKING:
    from jc_envs.experiments.studies.jointcore.model_stage import ModelStage


@stage_command
def command(
    stage: "ModelStage", tasks: Tasks = 432, out: Out = Path("runs/model"), dry_run: DryRun = False
) -> dict[str, Any]:
    """JointCore's model stage: the searches with a language model as the judge."""
    return stage.run(tasks, out, dry_run=dry_run)
