"""`jc-envs compare`."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from jc_envs import JcEnvsError, UsageError
from jc_envs._util.terminal import echo

from .options import PolicySpecs, parse_sweeps
from .run_options import RunOptions, with_run_options

if TYPE_CHECKING:
    from jc_envs.experiments.results.model import Summary

DEFAULT_ENVS = ("JointCore-v0", "HiddenRule-v0")


@with_run_options()
def command(
    env: Annotated[
        str | None,
        typer.Argument(
            help="An id from `jc-envs list`, your_module:YourEnv-v0, or questions.jsonl."
        ),
    ] = None,
    policy: PolicySpecs = None,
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
    *,
    run: RunOptions,
) -> None:
    """Compare memory policies on the same tasks and seeds.

    With no env: the pruners on JointCore-v0, and the memories on HiddenRule-v0. By default there
    are 3 seeds, 10 rounds of 30 training tasks, and 200 held-out tasks.
    """
    from jc_envs.experiments.comparison import run_plan, run_sweep
    from jc_envs.experiments.estimating import estimate
    from jc_envs.experiments.planning.config import load_config
    from jc_envs.experiments.planning.plan import make_plan
    from jc_envs.experiments.sweeping import Sweep

    if env is None and (policy or sweep or run.overrides["env"]):
        raise UsageError("Name the env too, as in: jc-envs compare JointCore-v0 -p jointcore")
    settings = load_config(run.config, run.overrides)
    summaries = []
    if env and sweep:
        grid = Sweep(parse_sweeps(sweep), env, policy, settings, run.model, run.actor)
        if run.dry_run:
            for trial in grid.trials:
                echo(f"On {trial.name}, {estimate(trial.plan)}")
            echo(f"On test, about: {estimate(grid.on_test(grid.trials[0].shared, {}))}")
        else:
            folder = out or Path("runs", "sweeps", grid.folder_name)
            summaries.append(run_sweep(grid, folder, run.running))
    model: Any = run.model
    for env_id in () if sweep else [env] if env else DEFAULT_ENVS:
        plan = make_plan(env_id, policy, settings, model, run.actor)
        model = plan.model  # One limit on calls covers both envs.
        folder = (out or Path("runs", plan.folder_name)) if env else (out or Path("runs")) / env_id
        if run.dry_run:
            echo(str(estimate(plan)))
        else:
            summaries.append(run_plan(plan, folder, run.running))
    refuse_incomplete(summaries)


def refuse_incomplete(summaries: Iterable["Summary"]) -> None:
    if labels := [label for summary in summaries for label in summary.incomplete]:
        raise JcEnvsError(
            f"Too many held-out episodes are missing for {', '.join(labels)}, so nothing is "
            "ranked. The report lists every error. Mend them and run the same command again."
        )
