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
    from jc_envs.experiments.planning.plan import Plan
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
    from jc_envs.experiments.planning.plan import make_plan

    summaries, model = [], None
    for env_id in [spec.env_id] if spec.env_id else FIRST_LOOK:
        plan = make_plan(spec.changed(env_id=env_id), model)
        model = plan.model  # One limit on calls covers both envs.
        if dry_run:
            echo(_forecast(plan))
            continue
        if out:
            folder = out if spec.env_id else out / env_id
        else:
            folder = _default_folder(
                Path("runs", plan.folder_name if spec.env_id else env_id), plan
            )
        summaries.append(run_plan(plan, folder, show=True))
    refuse_unranked(summaries)


def _sweep(spec: RunSpec, sweeps: list[str], out: Path | None, dry_run: bool) -> None:
    from jc_envs.experiments.comparison import run_plan, tune
    from jc_envs.experiments.sweeping import GridSearch

    sweep = GridSearch(parse_sweeps(sweeps), spec)
    if dry_run:
        for trial in sweep.trials:
            echo(f"On {trial.name}, {_forecast(trial.plan)}")
        echo(f"On test, about: {_forecast(sweep.on_test(sweep.trials[0].shared, {}))}")
        return
    folder = out or _default_folder(Path("runs", "sweeps", sweep.folder_name), sweep.trials[0].plan)
    refuse_unranked([run_plan(tune(sweep, folder), folder, show=True)])


def _forecast(plan: "Plan") -> str:
    from jc_envs.experiments.forecasting import forecast

    return str(forecast(plan))


def _default_folder(first: Path, plan: "Plan") -> Path:
    """A run that could only go on with ``--resume`` starts anew without it, in the next folder."""
    if not (plan.doubt or any(policy.doubt for policy in plan.policies)) or not first.exists():
        return first
    latest, number = first, 2
    while (following := first.with_name(f"{first.name}-{number}")).exists():
        latest, number = following, number + 1
    if plan.spec.resume:
        return latest
    echo(
        f"An earlier run of this command is in {latest}. This one starts anew in {following}. "
        "To go on with the latest run, add --resume.",
        err=True,
    )
    return following


def refuse_unranked(summaries: Iterable["Summary"]) -> None:
    """End with exit code 1 if a policy of any run is not ranked."""
    labels = dict.fromkeys(label for summary in summaries for label in summary.unranked)
    if labels:
        raise JcEnvsError(
            f"Not ranked: {', '.join(labels)}. The warnings above the results say why, and what "
            "to do."
        )
