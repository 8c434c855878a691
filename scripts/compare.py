"""`jc-envs compare`."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from jc_envs import JcEnvsError, UsageError
from jc_envs._util.terminal import echo
from jc_envs.experiments.planning.spec import RunSpec

from . import flags
from .options import DryRun, parse_sweeps

if TYPE_CHECKING:
    from jc_envs.experiments.results.model import Summary

FLAGS = flags.POLICY + flags.PROTOCOL + flags.STUDY + flags.AGENT + flags.CAPACITY + flags.JUDGE
FIRST_LOOK = ("JointCore-v0", "HiddenRule-v0")
"""What is played when no env is named. Neither needs a download."""


def command(
    ctx: typer.Context,
    env: Annotated[str | None, typer.Argument(help=RunSpec.meaning("env_id"))] = None,
    out: Annotated[
        Path | None, typer.Option(help="The run's folder. By default one under runs/.")
    ] = None,
    sweep: Annotated[
        list[str] | None,
        typer.Option(
            metavar="KEY=A,B",
            help="Tune a setting, or the model, on dev, and report the best on test. Repeatable.",
            rich_help_panel="Protocol",
        ),
    ] = None,
    dry_run: DryRun = False,
) -> None:
    """Compare memory policies on the same tasks and seeds.

    With no env, it compares the pruners on JointCore-v0 and the memories on HiddenRule-v0.
    """
    spec = flags.read_spec(ctx, env_id=env)
    if spec.env_id is None and (spec.policy or sweep or "env" in flags.given(ctx)):
        raise UsageError("Name the env too, as in: jc-envs compare JointCore-v0 -p jointcore")
    if sweep:
        _sweep(spec, sweep, out, dry_run)
    else:
        _compare(spec, out, dry_run)


def _compare(spec: RunSpec, out: Path | None, dry_run: bool) -> None:
    from jc_envs.experiments.comparison import run_plan
    from jc_envs.experiments.forecasting import forecast
    from jc_envs.experiments.planning.plan import make_plan

    summaries, model = [], None
    for env_id in [spec.env_id] if spec.env_id else FIRST_LOOK:
        plan = make_plan(spec.changed(env_id=env_id), model)
        model = plan.model  # One limit on calls covers both envs.
        if dry_run:
            echo(str(forecast(plan)))
        elif spec.env_id:
            summaries.append(run_plan(plan, out or Path("runs", plan.folder_name), show=True))
        else:
            summaries.append(run_plan(plan, (out or Path("runs")) / env_id, show=True))
    refuse_unranked(summaries)


def _sweep(spec: RunSpec, sweeps: list[str], out: Path | None, dry_run: bool) -> None:
    from jc_envs.experiments.comparison import run_plan, tune
    from jc_envs.experiments.forecasting import forecast
    from jc_envs.experiments.sweeping import GridSearch

    sweep = GridSearch(parse_sweeps(sweeps), spec)
    if dry_run:
        for trial in sweep.trials:
            echo(f"On {trial.name}, {forecast(trial.plan)}")
        echo(f"On test, about: {forecast(sweep.on_test(sweep.trials[0].shared, {}))}")
        return
    folder = out or Path("runs", "sweeps", sweep.folder_name)
    refuse_unranked([run_plan(tune(sweep, folder), folder, show=True)])


def refuse_unranked(summaries: Iterable["Summary"]) -> None:
    """End with exit code 1 if a policy of any run is not ranked."""
    labels = dict.fromkeys(label for summary in summaries for label in summary.unranked)
    if labels:
        raise JcEnvsError(
            f"Not ranked: {', '.join(labels)}. The warnings above the results say why, and what "
            "to do."
        )
