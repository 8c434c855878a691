"""`jc-envs reproduce error-reproduction`."""

from typing import Annotated

import typer

from .. import flags
from ..options import DryRun
from .study_options import STUDY_FLAGS, Env, Out, run_study

FLAGS = STUDY_FLAGS


def command(
    ctx: typer.Context,
    env: Env = "HiddenRule-v0",
    policy: Annotated[
        list[str] | None,
        typer.Option(
            "--policy",
            "-p",
            metavar="SPEC",
            help="trajectory, abstraction, joint or anti-persistence. Repeatable. Default: all.",
        ),
    ] = None,
    plant_round: Annotated[
        int, typer.Option(metavar="N", min=1, help="The first round that is shown the error.")
    ] = 2,
    exposure: Annotated[
        int, typer.Option(metavar="N", min=1, help="The rounds from then until the cure.")
    ] = 1,
    plant: Annotated[
        str | None,
        typer.Option(metavar="TEXT", help="The error. By default each seed gets a generated one."),
    ] = None,
    out: Out = None,
    dry_run: DryRun = False,
) -> None:
    """Plant a wrong abstraction in one of two twin runs, and compare three cures.

    By default 5 rounds of 24 tasks, 48 held-out tasks after each, and 5 seeds.
    """
    from jc_envs.experiments.studies.anti_persistence.error_reproduction import error_reproduction
    from jc_envs.experiments.studies.anti_persistence.planting import Exposure
    from jc_envs.experiments.studies.anti_persistence.setup import Setup

    setup = Setup(flags.read_spec(ctx, env_id=env), out)
    study = error_reproduction(setup, policy or (), Exposure(plant_round, exposure, plant))
    run_study(study, dry_run)
