"""`jc-envs explain`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from jc_envs import UsageError
from jc_envs._util.terminal import echo

from . import flags
from .options import EnvArgs, parse_env_args

FLAGS = flags.only(
    flags.MODEL, "model_spec", "base_url", "api_key_env", "cache_dir", "max_calls", "max_usd"
)


def _as_in_the_run(what: str) -> Any:
    summary = f"The run's {what}, if it was given as an object in Python."
    return typer.Option(metavar="py:MODULE.ATTR", help=summary)


def command(
    ctx: typer.Context,
    run: Annotated[Path, typer.Argument(help="A run's folder.")],
    episode: Annotated[
        str | None,
        typer.Argument(
            help="LABEL/SEED/ID, or a unique episode or task id. Without it, failures are listed."
        ),
    ] = None,
    max_replays: Annotated[
        int, typer.Option(metavar="N", min=0, help="The most removals to try.")
    ] = 512,
    quarantine: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="Write a copy of the saved memory, with the causes and their descendants in "
            "quarantine.",
        ),
    ] = None,
    json_file: Annotated[
        Path | None,
        typer.Option("--json", metavar="FILE", help="Write the result as JSON. With -, print it."),
    ] = None,
    env_arg: EnvArgs = None,
    actor: Annotated[str | None, _as_in_the_run("actor")] = None,
    pruner: Annotated[str | None, _as_in_the_run("pruner")] = None,
) -> None:
    """Which shown records made this episode fail? The run is never changed."""
    from jc_envs.agents.store import check_outputs, write_output
    from jc_envs.experiments.explaining import explain

    written = None if json_file == Path("-") else json_file
    check_outputs({"--quarantine": quarantine, "--json": written}, [])
    if json_file and json_file.exists() and json_file.resolve().is_relative_to(run.resolve()):
        raise UsageError(f"--json would overwrite {json_file} in the run. Name another file.")
    model = flags.read_model(ctx)
    found = explain(
        run,
        episode,
        max_replays=max_replays,
        quarantine=quarantine,
        env_args=parse_env_args(env_arg),
        model=model.spec,
        actor=actor,
        pruner=pruner,
        **model.settings,
    )
    if json_file == Path("-"):
        print(found.to_json(), end="")
    else:
        echo(str(found))
        if json_file:
            write_output(json_file, found.to_json(), like=run.expanduser().glob("*.sqlite"))
