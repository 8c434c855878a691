"""`jc-envs reproduce stress`."""

from pathlib import Path

import typer

from ..judge_options import MaxQueries, Prompts
from ..options import DryRun
from .stage_options import STAGE_FLAGS, Methods, Out, Seed, Sentences, Tasks, open_stage, show_study

FLAGS = STAGE_FLAGS


def command(
    ctx: typer.Context,
    tasks: Tasks = 108,
    out: Out = Path("runs/stress"),
    dry_run: DryRun = False,
    method: Methods = None,
    seed: Seed = 0,
    max_queries: MaxQueries = 64,
    sentences: Sentences = False,
    prompts: Prompts = None,
) -> None:
    """JointCore's stress test: the selected sets under other maskings and labels."""
    stage = open_stage(ctx, method, seed, max_queries, sentences, prompts)
    show_study(stage.stress(tasks, out, dry_run=dry_run), out, dry_run)
