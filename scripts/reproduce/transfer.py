"""`jc-envs reproduce transfer`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ..model_options import ModelOptions
from .stage_options import DryRun, Out, Tasks, stage_command

if TYPE_CHECKING:
    from jc_envs.experiments.studies.jointcore.model_stage import ModelStage


def _option(metavar: str, summary: str) -> Any:
    return typer.Option(metavar=metavar, help=summary, rich_help_panel="Judge")


@stage_command
def command(
    stage: "ModelStage",
    judge: Annotated[str, _option("SPEC", "The model that judges the sets which --model selects.")],
    judge_base_url: Annotated[str | None, _option("URL", "Its server's address.")] = None,
    judge_revision: Annotated[str | None, _option("TEXT", "Its revision.")] = None,
    judge_dtype: Annotated[str | None, _option("TYPE", "Its number type, if local.")] = None,
    judge_config: Annotated[Path | None, _option("FILE", "Its settings, as for --config.")] = None,
    tasks: Tasks = 432,
    out: Out = Path("runs/transfer"),
    dry_run: DryRun = False,
) -> dict[str, Any]:
    """JointCore's transfer study: sets selected with one model, judged by another.

    --cache-dir serves both models, and --max-calls and --max-usd limit each.
    """
    from jc_envs.agents.models import load_model

    own = {"base_url": judge_base_url, "revision": judge_revision, "dtype": judge_dtype}
    own |= stage.model.settings.model_dump(include={"cache_dir", "max_calls", "max_usd"})
    given = {name: value for name, value in own.items() if value is not None}
    other = load_model(judge, **ModelOptions(judge, given).settings(judge_config))
    return stage.transfer(other, tasks, out, dry_run=dry_run)
