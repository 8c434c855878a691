"""`jc-envs reproduce ablations`."""

from typing import Annotated

import typer

from .. import flags
from ..options import DryRun
from .study_options import STUDY_FLAGS, Env, Out, run_study

FLAGS = STUDY_FLAGS


def command(
    ctx: typer.Context,
    env: Env = "HiddenRule-v0",
    sweep: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME", help="guidance, gamma, lambda or mode. Repeatable. Default: all."
        ),
    ] = None,
    out: Out = None,
    dry_run: DryRun = False,
) -> None:
    """Vary anti-persistence one setting at a time, over the paper's values.

    By default 10 rounds of 30 tasks, 120 held-out tasks and 5 seeds.
    """
    from jc_envs.experiments.studies.anti_persistence.ablations import ablations
    from jc_envs.experiments.studies.anti_persistence.setup import Setup

    setup = Setup(flags.read_spec(ctx, env_id=env), out)
    study = ablations(setup, sweep or ())
    run_study(study, dry_run)
