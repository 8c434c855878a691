"""`jc-envs apply`."""

from pathlib import Path
from typing import Annotated

import typer

from jc_envs._util.terminal import echo
from jc_envs.agents import apply_plan


def command(
    plan: Annotated[Path, typer.Argument(help="The plan that lint or audit wrote.")],
    undo: Annotated[
        bool, typer.Option("--undo", help="Put back what the last apply of this plan changed.")
    ] = False,
    store: Annotated[
        str | None,
        typer.Option(help="The store, if it has moved: a file, a folder or py:MODULE.ATTR."),
    ] = None,
) -> None:
    """Carry out a plan's removals and rewrites, or undo them."""
    echo(str(apply_plan(plan, store, undo=undo)))
