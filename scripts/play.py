"""`jc-envs play`."""

from typing import Annotated

import typer

from .options import EnvArgs, parse_env_args


def command(
    env: Annotated[str, typer.Argument(help="An id from `jc-envs list`.")] = "JointCore-v0",
    env_arg: EnvArgs = None,
    split: Annotated[str, typer.Option(help="train, dev, test or all.")] = "train",
    task_id: Annotated[str | None, typer.Option(help="Default: a task at random.")] = None,
    seed: Annotated[int | None, typer.Option(min=0, help="The seed of the reset.")] = None,
) -> None:
    """Be the agent yourself."""
    from jc_envs.experiments.interactive import play_by_hand

    play_by_hand(env, parse_env_args(env_arg), split, task_id, seed)
