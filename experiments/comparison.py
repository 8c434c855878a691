"""Comparing memory policies: the package's main job."""

import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from jc_envs import Actor
from jc_envs.agents.models import LanguageModel

from .planning.config import ConfigSource, load_config
from .planning.plan import Plan, make_plan
from .planning.policies import Policies
from .report import publish
from .results.model import Summary
from .running.executors import check_executor
from .running.resuming import refuse_other_settings, with_stored_budget
from .running.runner import play
from .running.store import open_run
from .sweeping import Grid, Sweep


@dataclass(frozen=True)
class Running:
    """How a plan is run. None of it changes a result.

    Attributes:
        files: Whether to write the report and the spreadsheet.
        show: Whether to print the results.
    """

    workers: int = 1
    executor: str = "auto"
    ray_address: str | None = None
    tensorboard: Path | None = None
    progress: bool = True
    files: bool = True
    show: bool = False

    def __post_init__(self) -> None:
        check_executor(self.executor, self.workers, self.ray_address)


def compare(
    env_id: str,
    policies: Policies | None = None,
    *,
    out: str | Path | None = None,
    env_args: Mapping[str, Any] | None = None,
    model: str | LanguageModel | None = None,
    actor: str | Actor | None = None,
    config: ConfigSource = None,
    sweep: Grid | None = None,
    workers: int = 1,
    executor: str = "auto",
    ray_address: str | None = None,
    tensorboard: str | Path | None = None,
    progress: bool = True,
    **settings: Any,
) -> list[dict[str, Any]]:
    """Play every policy on the same tasks and seeds, and return one row for each.

    A row is the policy's entry in ``summary.json``, with its label under ``"policy"``.

    Args:
        env_id: A registered id, ``module:id`` where the module registers it, or a JSON Lines file
            of questions.
        policies: ``{label: policy}``, or a list of specs. A policy is a spec such as
            ``"trajectory+jointcore"``, a memory's class, factory or instance, a pruning function,
            or a tuple of a memory and pruners. By default, all that fit the env.
        out: The run's folder. The same call on the same folder goes on, and may add policies or
            seeds. With None, nothing is kept.
        env_args: Arguments of the env.
        model: ``"hf:NAME"``, ``"openai:NAME"`` or what `load_model` returns. With None, the
            model-free actors play.
        actor: Your own agent in the actor's place: ``actor(observation, history, seed)``.
        config: A TOML file of settings, or the same as a dict.
        sweep: Values to tune on dev, such as ``{"memory.gamma": [0.98, 0.998]}``. The rows are
            those of the chosen point on test.
        workers: Episodes played at once. It never changes a result.
        executor: ``"auto"``, ``"threads"``, ``"processes"`` or ``"ray"``.
        ray_address: A running Ray cluster. By default a local one is started.
        tensorboard: A folder to write curves to while the run goes.
        progress: Whether to show progress on standard error.
        **settings: Any top-level setting, such as `demos`, `rounds`, `eval_tasks`, `seeds`,
            `protocol` or `memory_budget`, or the model's `base_url`, `cache_dir`, `max_calls` and
            `max_usd`.
    """
    board = Path(tensorboard) if tensorboard else None
    running = Running(workers, executor, ray_address, board, progress, files=bool(out))
    for_model = {
        k: settings.pop(k, None) for k in ("base_url", "cache_dir", "max_calls", "max_usd")
    }
    for_model["cache_dir"] = for_model["cache_dir"] and str(for_model["cache_dir"])
    asked = (
        env_id,
        policies,
        load_config(config, {**settings, "model": for_model, "env": env_args or None}),
    )
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(out or scratch)
        if sweep:
            summary = run_sweep(Sweep(sweep, *asked, model, actor), folder, running)
        else:
            summary = run_plan(make_plan(*asked, model, actor), folder, running)
    return summary.rows()


def run_sweep(sweep: Sweep, folder: Path, running: Running) -> Summary:
    """The runs on dev go in subfolders, and the run on test is the folder itself."""
    quietly = replace(running, show=False)
    tuned = [run_plan(trial.plan, folder / trial.name, quietly) for trial in sweep.trials]
    plan, points = sweep.choose([summary.policies for summary in tuned])
    return run_plan(plan, folder, running, sweep=points)


def run_plan(plan: Plan, folder: Path, running: Running, **meta: Any) -> Summary:
    """Play what the folder lacks, write its files, and return its summary."""
    folder = folder.expanduser()
    with open_run(folder, write=True) as store:
        plan = with_stored_budget(plan, store)
        refuse_other_settings(plan, store)
        play(
            plan,
            store,
            resume=True,
            workers=running.workers,
            executor=running.executor,
            ray_address=running.ray_address,
            tensorboard=running.tensorboard,
            progress=running.progress,
        )
        if meta:
            store.set_meta(meta)
        return publish(store, files=running.files, show=running.show)
