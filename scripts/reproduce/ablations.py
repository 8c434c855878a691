"""`jc-envs reproduce ablations`."""

from typing import TYPE_CHECKING, Annotated

import typer

from .study_options import study_command

if TYPE_CHECKING:
    from jc_envs.experiments.studies.anti_persistence.setup import Setup, Study


@study_command
def command(
    setup: "Setup",
    sweep: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME", help="guidance, gamma, lambda or mode. Repeatable. Default: all."
        ),
    ] = None,
) -> "Study":
    """Vary anti-persistence one setting at a time, over the paper's values.

    By default 10 rounds of 30 tasks, 120 held-out tasks and 5 seeds.
    """
    from jc_envs.experiments.studies.anti_persistence.ablations import ablations

    return ablations(setup, sweep or ())
