"""`jc-envs reproduce memories`."""

from pathlib import Path
from typing import Annotated

import typer

from jc_envs._util.terminal import echo
from jc_envs.sections import show

from .. import flags
from ..compare import refuse_unranked
from ..options import DryRun

FLAGS = flags.POLICY + flags.STUDY


def command(
    ctx: typer.Context,
    benchmarks: Annotated[
        list[str] | None,
        typer.Argument(help="alfworld, webshop or scienceworld. Default: all three."),
    ] = None,
    out: Annotated[Path, typer.Option(help="Gets a run for each benchmark.")] = Path(
        "runs/memories"
    ),
    dry_run: DryRun = False,
) -> None:
    """Compare the memories under the Anti-Persistence paper's protocol.

    Ten rounds of 50 tasks from a pool, three seeds, and 134, 100 and 60 held-out tasks after
    every round. A model adds the baselines.
    """
    from jc_envs.experiments.comparison import run_plan
    from jc_envs.experiments.forecasting import forecast
    from jc_envs.experiments.studies.anti_persistence.memories import (
        beside_the_paper,
        plan_memories,
    )

    plans = plan_memories(benchmarks or (), flags.read_spec(ctx))
    for plan in plans:
        echo(str(forecast(plan)))
    if not dry_run:
        summaries = [run_plan(plan, out / plan.about.env, show=True) for plan in plans]
        show(beside_the_paper(summaries))
        refuse_unranked(summaries)
