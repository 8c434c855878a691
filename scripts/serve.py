"""`jc-envs serve`."""

import sys
from typing import Annotated

import typer

from jc_envs._util.terminal import echo
from jc_envs.errors import require
from jc_envs.registry import envs

from . import flags
from .options import EnvArgs, parse_env_args

FLAGS = flags.CONFIG


def command(
    ctx: typer.Context,
    env: Annotated[str, typer.Argument(help="An id from `jc-envs list`, or module:id.")],
    env_arg: EnvArgs = None,
    split: Annotated[str, typer.Option(help="train, dev, test or all.")] = "train",
    host: Annotated[
        str, typer.Option(help="The address to listen on. Whoever can reach it can play.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")] = 8000,
    max_clients: Annotated[int, typer.Option(min=1, help="How many may play at once.")] = 64,
) -> None:
    """Offer an env to other programs over OpenEnv."""
    require("openenv", "openenv")
    from jc_envs.experiments.planning.envs import EnvMaker
    from jc_envs.experiments.serving import serve
    from jc_envs.wrappers import Chat

    spec = flags.read_spec(ctx, env_id=env)
    arguments = spec.env | parse_env_args(env_arg)
    if env in envs() and envs()[env].for_training:
        # A stream ends by itself and pays only then, so the usual step limit would cost its reward.
        arguments.setdefault("max_episode_steps", sys.maxsize)
    make_env = EnvMaker.find(env, arguments)

    def announce(url: str) -> None:
        echo(f"Serving the {split} tasks of {env} at {url}\nPress Ctrl-C to stop.", err=True)

    def make_chat() -> Chat:
        return Chat(make_env(split, for_training=True), spec.actor)

    serve(env, make_chat, host, port, max_clients, announce)
