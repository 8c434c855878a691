"""`jc-envs reproduce transfer`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from ..judge_options import MaxQueries, Prompts
from ..options import DryRun
from .stage_options import STAGE_FLAGS, Methods, Out, Seed, Sentences, Tasks, open_stage, show_study

FLAGS = STAGE_FLAGS


def _option(metavar: str, summary: str) -> Any:
    return typer.Option(metavar=metavar, help=summary, rich_help_panel="Judge")


def command(
    ctx: typer.Context,
    judge: Annotated[str, _option("SPEC", "The model that judges the sets which --model selects.")],
    judge_base_url: Annotated[str | None, _option("URL", "Its server's address.")] = None,
    judge_api_key_env: Annotated[
        str | None, _option("NAME", "The environment variable whose key goes to that server.")
    ] = None,
    judge_revision: Annotated[str | None, _option("TEXT", "Its revision.")] = None,
    judge_dtype: Annotated[str | None, _option("TYPE", "Its number type, if local.")] = None,
    judge_config: Annotated[Path | None, _option("FILE", "Its settings, as for --config.")] = None,
    tasks: Tasks = 432,
    out: Out = Path("runs/transfer"),
    dry_run: DryRun = False,
    method: Methods = None,
    seed: Seed = 0,
    max_queries: MaxQueries = 64,
    sentences: Sentences = False,
    prompts: Prompts = None,
) -> None:
    """JointCore's transfer study: sets selected with one model, judged by another.

    --cache-dir and --trust-cache serve both models, and --max-calls and --max-usd limit each.
    """
    from jc_envs.agents.models import load_model
    from jc_envs.experiments.planning.spec import load_spec

    stage = open_stage(ctx, method, seed, max_queries, sentences, prompts)
    shared = stage.model.settings.model_dump(
        include={"cache_dir", "trust_cache", "max_calls", "max_usd"}
    )
    settings = load_spec(
        judge_config,
        base_url=judge_base_url,
        api_key_env=judge_api_key_env,
        revision=judge_revision,
        dtype=judge_dtype,
        **shared,
    ).model
    other = load_model(judge, **settings.given())
    show_study(stage.transfer(other, tasks, out, dry_run=dry_run), out, dry_run)
