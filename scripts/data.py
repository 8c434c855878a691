"""`jc-envs data`: download, import and check the benchmarks' data."""

from pathlib import Path
from typing import Annotated

import typer

from jc_envs._util.terminal import echo

command = typer.Typer(
    help="Download, import or check the benchmarks' data.",
    add_completion=False,
    no_args_is_help=True,
)
Name = Annotated[
    str,
    typer.Argument(help="A data set that `jc-envs data status` lists, such as locomo."),
]


@command.command()
def download(
    name: Name,
    full: Annotated[
        bool, typer.Option("--full", help="WebShop's 1.18 million products (several GB).")
    ] = False,
    mirror: Annotated[
        str | None, typer.Option(help="The URL of a folder with the official files.", metavar="URL")
    ] = None,
) -> None:
    """Show the licence, and fetch the official files into the cache."""
    from jc_envs import data

    _report(name, data.download(name, full=full, mirror=mirror))


@command.command("import")
def import_from(
    name: Name,
    paths: Annotated[list[Path], typer.Argument(help="Folders, zip or tar archives, data files.")],
) -> None:
    """Copy files that you have into the cache."""
    from jc_envs import data

    _report(name, data.import_from(name, *paths))


@command.command()
def status(
    name: Annotated[
        str | None, typer.Argument(help="Check only this one, and exit with 1 if it is not ready.")
    ] = None,
) -> None:
    """Say what data the envs would find."""
    from jc_envs import data

    states = data.status(name)
    for state in states:
        echo(f"{state.name}: {f'ready, in {state.folder}' if state.ready else 'not ready'}")
        echo(f"  {state.detail}")
    if name and not states[0].ready:
        raise typer.Exit(1)


def _report(name: str, folder: Path) -> None:
    from jc_envs import data

    (state,) = data.status(name)
    echo(f"Stored in {folder}")
    if state.folder == folder:
        echo(f"  {state.detail}")
    else:
        echo(f"  The env reads {state.folder} until you unset ALFWORLD_DATA.")
