"""`jc-envs train selector`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from jc_envs._util.terminal import echo
from jc_envs.agents.training.selector import STEPS, train_selector

from ..options import EnvArgs, parse_env_args


def command(
    env: Annotated[str, typer.Argument(help="A JointCore id.")] = "JointCore-v0",
    out: Annotated[Path, typer.Option(help="The file to write.")] = Path("selector.zip"),
    steps: Annotated[int, typer.Option(min=1, help="Env steps of training.")] = STEPS,
    seed: Annotated[int, typer.Option(min=0, help="The seed of the training.")] = 0,
    call_cost: Annotated[
        float | None,
        typer.Option(
            help="The price of a call, where a cheapest set pays 1. "
            "Default: 0.002, or 0.02 with --scores."
        ),
    ] = None,
    env_arg: EnvArgs = None,
    ranks: Annotated[
        bool | None,
        typer.Option(
            "--ranks/--scores",
            help="See only the order of the records' relevance (the default), or its values.",
        ),
    ] = None,
    tensorboard: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write the curve of rewards there.")
    ] = None,
) -> None:
    """Train a pruning method with MaskablePPO. The same command goes on after a stop."""
    was_there = out.exists()
    train_selector(
        env,
        out,
        steps=steps,
        seed=seed,
        call_cost=call_cost,
        env_args=parse_env_args(env_arg),
        ranks=ranks,
        tensorboard=tensorboard,
    )
    echo(f"{out} was already trained with these settings." if was_there else f"Saved {out}.")
    echo(f"Use it as the policy or method learned:{out}")
    rivals = ["-p", "gallop", "-p", "cheapest", "-p", "threshold", "-p", f"learned:{out}"]
    echo(f"Judge it with: jc-envs reproduce exact --noisy {shlex.join(rivals)}")
