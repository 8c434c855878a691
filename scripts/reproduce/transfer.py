"""`jc-envs reproduce transfer`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ..judge_options import model_settings
from .stage_options import Out, Tasks, stage_command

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
) -> dict[str, Any]:
    """JointCore's transfer study: sets selected with one model, judged by another.

    --cache-dir serves both models, and --max-calls limits each.
    """
    from jc_envs.agents.models import load_model

    settings = model_settings(
        judge_config,
        base_url=judge_base_url,
        revision=judge_revision,
        dtype=judge_dtype,
        cache_dir=stage.model.settings.cache_dir,
        max_calls=stage.model.settings.max_calls,
    )
    return stage.transfer(load_model(judge, **settings), tasks, out)
