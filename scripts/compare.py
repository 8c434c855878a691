"""`jc-envs compare`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from jc_envs import JcEnvsError, UsageError

from .model_options import BaseUrl, CacheDir, ContextSize, MaxCalls, ModelName, ModelRevision
from .options import (
    ConfigFile,
    Demos,
    EnvArgs,
    EvalSplit,
    EvalTasks,
    ExecutorName,
    FirstSeed,
    MaxSteps,
    PolicySpecs,
    RayAddress,
    Rounds,
    Seeds,
    TrainTasks,
    Workers,
    parse_env_args,
    protocol_option,
)

DEFAULT_ENVS = ("JointCore-v0", "HiddenRule-v0")


def command(
    env: Annotated[
        str | None,
        typer.Argument(help="An id from `jc-envs list`, or your_module:YourEnv-v0."),
    ] = None,
    policy: PolicySpecs = None,
    out: Annotated[
        Path | None, typer.Option(help="The run's folder. By default one under runs/.")
    ] = None,
    env_arg: EnvArgs = None,
    config: ConfigFile = None,
    actor: Annotated[
        str | None,
        typer.Option(metavar="py:MODULE.ATTR", help="Your own agent in the actor's place."),
    ] = None,
    demos: Demos = None,
    rounds: Rounds = None,
    train_tasks: TrainTasks = None,
    eval_tasks: EvalTasks = None,
    eval_split: EvalSplit = None,
    eval_every: Annotated[
        int | None, protocol_option("Also evaluate every N rounds, for a learning curve.")
    ] = None,
    seeds: Seeds = None,
    first_seed: FirstSeed = None,
    batch_size: Annotated[
        int | None, protocol_option("Training tasks that read one snapshot. Default: 5.")
    ] = None,
    max_steps: MaxSteps = None,
    model: ModelName = None,
    base_url: BaseUrl = None,
    model_revision: ModelRevision = None,
    cache_dir: CacheDir = None,
    max_calls: MaxCalls = None,
    context_size: ContextSize = None,
    workers: Workers = 1,
    executor: ExecutorName = "auto",
    ray_address: RayAddress = None,
) -> None:
    """Compare memory policies on the same tasks and seeds.

    With no env: the pruners on JointCore-v0, and the memories on HiddenRule-v0.
    """
    from jc_envs.experiments.planning.config import load_config
    from jc_envs.experiments.planning.plan import make_plan
    from jc_envs.experiments.running.executors import check_executor

    if env is None and (policy or env_arg):
        raise UsageError("Name the env too, as in: jc-envs compare JointCore-v0 -p jointcore")
    check_executor(executor, workers, ray_address)
    overrides = {
        "demos": demos,
        "rounds": rounds,
        "train_tasks": train_tasks,
        "eval_tasks": eval_tasks,
        "eval_split": eval_split,
        "eval_every": eval_every,
        "seeds": seeds,
        "first_seed": first_seed,
        "batch_size": batch_size,
        "max_steps": max_steps,
        "env": parse_env_args(env_arg),
        "model": model_overrides(base_url, model_revision, cache_dir, max_calls, context_size),
    }
    settings = load_config(config, overrides)
    loaded: Any = model
    for env_id in [env] if env else DEFAULT_ENVS:
        plan = make_plan(env_id, policy, settings, loaded, actor)
        loaded = plan.model  # One limit on calls covers both envs.
        folder = (out or Path("runs", plan.folder_name)) if env else (out or Path("runs")) / env_id
        run_and_print(plan, folder, workers, executor, ray_address)


def model_overrides(
    base_url: str | None,
    revision: str | None,
    cache_dir: Path | None,
    max_calls: int | None,
    context_size: int | None,
) -> dict[str, Any]:
    return {
        "base_url": base_url,
        "revision": revision,
        "cache_dir": cache_dir and str(cache_dir),
        "max_calls": max_calls,
        "context_size": context_size,
    }


def run_and_print(
    plan: Any, folder: Path, workers: int, executor: str, ray_address: str | None
) -> None:
    from jc_envs.experiments.comparison import run_plan
    from jc_envs.experiments.results.terminal import print_summary
    from jc_envs.experiments.running.store import open_run

    summary = run_plan(plan, folder, workers, executor, ray_address)
    with open_run(folder.expanduser()) as store:
        crashes = [crash for label in summary["policies"] for crash in store.crashes(label)]
    print_summary(summary, crashes)
    print(f"Report: {folder / 'report.html'}")
    if not any(row["episodes"] for row in summary["policies"].values()):
        raise JcEnvsError("No held-out episode finished. The report lists every error.")
