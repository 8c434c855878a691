"""`jc-envs train mode`."""

from pathlib import Path
from typing import Annotated

import typer

from jc_envs._util.terminal import echo
from jc_envs.agents.training.mode import STEPS

from .. import flags

FLAGS = (
    flags.CONFIG
    + flags.ENV_ARGS
    + flags.ACTOR
    + flags.RESUME
    + flags.MODEL
    + flags.MEMORY_MODELS
    + flags.only(flags.SIZE, "demos", "max_steps")
)


def command(
    ctx: typer.Context,
    env: Annotated[
        str, typer.Argument(help="An id from `jc-envs list`, or your_module:YourEnv-v0.")
    ] = "HiddenRule-v0",
    out: Annotated[Path, typer.Option(help="The file to write.")] = Path("mode.zip"),
    algorithm: Annotated[str, typer.Option(metavar="NAME", help="ppo or dqn.")] = "ppo",
    steps: Annotated[int, typer.Option(min=0, help="Episodes to play.")] = STEPS,
    seed: Annotated[int, typer.Option(min=0, help="The seed of the training.")] = 0,
    from_run: Annotated[
        Path | None,
        typer.Option("--from", metavar="RUN", help="Start from a finished run's outcome logs."),
    ] = None,
    tensorboard: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write the training's curves here.")
    ] = None,
) -> None:
    """Train anti-persistence's choice of mode. The same command goes on after a stop."""
    from jc_envs.experiments.mode_training import train_mode

    was_there = out.exists()
    spec = train_mode(
        env,
        out,
        algorithm=algorithm,
        steps=steps,
        seed=seed,
        from_run=from_run,
        config=flags.read_spec(ctx).given(),
        tensorboard=tensorboard,
    )
    echo(f"{out} was already trained with these settings." if was_there else f"Saved {out}.")
    echo(f"Use it as the policy {spec}")
