"""`jc-envs train keeper`."""

import shlex
from pathlib import Path
from typing import Annotated, Any

import gymnasium as gym
import typer

from jc_envs import registry
from jc_envs._util.terminal import echo
from jc_envs.sections import Document, Section, Table, show

from ..options import EnvArgs, parse_env_args

RIVALS = ("fifo", "random", "longest", "novel", "first-person", "oracle")


def command(
    env: Annotated[
        str, typer.Argument(help="A question env with gold evidence, or your file of questions.")
    ] = "JointCore-Stream-v0",
    out: Annotated[Path, typer.Option(help="The file to write.")] = Path("keeper.zip"),
    capacity: Annotated[
        float | None,
        typer.Option(
            help="The size of the store: under 1 a share of the stream's tokens, and otherwise a "
            "number of tokens. Default: 0.02 for LongMemEval, 0.15 for JointCore, else 0.25."
        ),
    ] = None,
    method: Annotated[
        str,
        typer.Option(
            metavar="supervised|rl",
            help="Fit the gold records, or learn from rewards with a policy gradient.",
        ),
    ] = "supervised",
    steps: Annotated[
        int | None, typer.Option(min=1, help="Env steps of the method rl. Default: a million.")
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="The seed of the training.")] = 0,
    env_arg: EnvArgs = None,
) -> None:
    """Learn which records to keep when the store is full."""
    from jc_envs.agents.training.keeper import train_keeper
    from jc_envs.experiments.planning.envs import EnvMaker

    if (part := registry.envs().get(env)) and part.compared_as:
        env = part.compared_as  # LoCoMo-Keep-v0 stands for its questions, as in `compare`.
    make_env = EnvMaker.find(env, parse_env_args(env_arg))
    was_there = out.expanduser().exists()
    policy = train_keeper(
        make_env("train"), out, capacity=capacity, method=method, steps=steps, seed=seed
    )
    capacity = policy.training["capacity"]
    echo(f"{out} was already trained with these settings." if was_there else f"Saved {out}.")
    best_rule = _show_dev_figures(make_env("dev"), out, capacity)
    words = ["jc-envs", "compare", env, "--capacity", f"{capacity:g}"]
    words += [word for argument in env_arg or () for word in ("--env-arg", argument)]
    words += ["-p", f"keep:{best_rule}", "-p", f"keep:{out}"]
    echo(f"Compare it on the test split with: {shlex.join(words)}")


def _show_dev_figures(dev: gym.Env[Any, Any], out: Path, capacity: float) -> str:
    """Print how the keeper and the fixed rules do on the dev split, and return the best rule."""
    from jc_envs.agents.training.keeper import evaluate_keeper

    tasks: Any = dev.unwrapped
    asked = sum(bool(tasks.questions[id].evidence) for id in tasks.task_ids)
    if not asked:
        return RIVALS[0]
    kept = {name: evaluate_keeper(dev, name, capacity) for name in RIVALS}
    rows = [(f"keep:{out}", evaluate_keeper(dev, out, capacity))]
    rows += [(f"keep:{name}", share) for name, share in kept.items()]
    table = Table(("Keeper", "Evidence kept"), [(name, f"{share:.1%}") for name, share in rows])
    title = f"On the {asked:,} dev questions that have gold, at the capacity {capacity:g}"
    show(Document("", [Section(title, [table])]))
    if not kept["oracle"]:
        echo("No question's gold records fit into this store. Give a larger --capacity.")
    return max(RIVALS[:-1], key=kept.__getitem__)
