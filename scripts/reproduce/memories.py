"""`jc-envs reproduce memories`."""

from pathlib import Path
from typing import Annotated

import typer

from .. import model_options as llm
from .. import options
from ..compare import model_overrides, run_and_print


def command(
    benchmarks: Annotated[
        list[str] | None,
        typer.Argument(help="alfworld, webshop or scienceworld. Default: all three."),
    ] = None,
    policy: options.PolicySpecs = None,
    out: Annotated[Path, typer.Option(help="Gets a run for each benchmark.")] = Path(
        "runs/memories"
    ),
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Print the calls to expect, and stop.")
    ] = False,
    env_arg: options.EnvArgs = None,
    config: options.ConfigFile = None,
    demos: options.Demos = None,
    rounds: options.Rounds = None,
    train_tasks: options.TrainTasks = None,
    eval_tasks: options.EvalTasks = None,
    eval_split: options.EvalSplit = None,
    seeds: options.Seeds = None,
    first_seed: options.FirstSeed = None,
    max_steps: options.MaxSteps = None,
    model: llm.ModelName = None,
    base_url: llm.BaseUrl = None,
    model_revision: llm.ModelRevision = None,
    cache_dir: llm.CacheDir = None,
    max_calls: llm.MaxCalls = None,
    context_size: llm.ContextSize = None,
    workers: options.Workers = 1,
    executor: options.ExecutorName = "auto",
    ray_address: options.RayAddress = None,
) -> None:
    """Compare the memories with the Anti-Persistence paper's settings.

    Ten rounds, three seeds, and 134, 100 and 60 held-out tasks. A model adds the baselines.
    """
    from jc_envs.experiments.running.executors import check_executor
    from jc_envs.experiments.studies.anti_persistence.memories import expected_calls, plan_memories

    check_executor(executor, workers, ray_address)
    overrides = {
        "env": options.parse_env_args(env_arg),
        "model": model_overrides(base_url, model_revision, cache_dir, max_calls, context_size),
        "demos": demos,
        "rounds": rounds,
        "train_tasks": train_tasks,
        "max_steps": max_steps,
        "eval_tasks": eval_tasks,
        "eval_split": eval_split,
        "seeds": seeds,
        "first_seed": first_seed,
    }
    plans = plan_memories(benchmarks or (), policy or (), config, overrides, model)
    for plan in plans:
        print(expected_calls(plan), flush=True)
    for plan in () if dry_run else plans:
        run_and_print(plan, out / plan.about["env"], workers, executor, ray_address)
