"""`jc-envs reproduce labels`."""

from pathlib import Path
from typing import Annotated

import typer

from jc_envs._util.terminal import echo

from .. import flags
from ..compare import refuse_unranked
from ..options import DryRun

FLAGS = flags.without(flags.POLICY + flags.STUDY, "eval_every", "trajectories", "max_steps")


def command(
    ctx: typer.Context,
    parts: Annotated[
        list[str] | None,
        typer.Argument(
            help="first (a few minutes), comparison, errors, modes or others. "
            "Default: all, in that order."
        ),
    ] = None,
    out: Annotated[Path, typer.Option(help="Gets a folder for each part.")] = Path("runs/labels"),
    dry_run: DryRun = False,
) -> None:
    """Test whether a model gains from advice that it wrote, on a bank's support messages.

    To use your own labelled texts, give --env-arg path=FILE.
    """
    from jc_envs.experiments.forecasting import forecast
    from jc_envs.experiments.studies.anti_persistence.labels.study import plan_parts, play_part

    planned = plan_parts(parts or (), flags.read_spec(ctx))
    summaries = []
    for name, part in planned.items():
        if dry_run:
            for run_name, plan in part.plans.items():
                if run_name != "rival":
                    echo(f"{name}/{run_name}: {forecast(plan)}")
            continue
        folder = out.expanduser() / name
        findings, runs = play_part(part, folder)
        findings.show()
        echo(f"Page: {folder / 'findings.html'}\nFigures: {folder / 'findings.json'}\n")
        summaries += [run.summary for run in runs]
    refuse_unranked(summaries)
