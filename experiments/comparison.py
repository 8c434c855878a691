"""Comparing memory policies: the package's main job."""

import json
import platform
import tempfile
from collections.abc import Mapping
from importlib import metadata
from pathlib import Path
from typing import Any

from jc_envs import Actor
from jc_envs._util.files import write_text
from jc_envs._util.progress import progress as show_progress
from jc_envs.agents.models import LanguageModel

from .planning.config import ConfigSource, load_config
from .planning.identity import comparable, fingerprint
from .planning.plan import Plan, make_plan
from .planning.policies import Policies
from .results.spreadsheet import episode_rows, write_csv
from .results.summary import summarize
from .running.executors import check_executor, start_executor
from .running.folder import claim, refuse_changes
from .running.runner import Runner
from .running.store import RunStore, open_run
from .running.worker import Worker

_LIBRARIES = ("jc-envs", "gymnasium", "numpy", "scipy", "torch", "transformers", "openai")


def compare(
    env_id: str,
    policies: Policies | None = None,
    *,
    out: str | Path | None = None,
    env_args: Mapping[str, Any] | None = None,
    model: str | LanguageModel | None = None,
    actor: str | Actor | None = None,
    config: ConfigSource = None,
    workers: int = 1,
    executor: str = "auto",
    ray_address: str | None = None,
    progress: bool = True,
    **settings: Any,
) -> list[dict[str, Any]]:
    """Play every policy on the same tasks and seeds, and return one row for each.

    A row is the policy's entry in ``summary.json``, with its label under ``"policy"``.

    Args:
        env_id: A registered id, or ``module:id`` where the module registers it.
        policies: ``{label: policy}``, or a list of specs. A policy is a spec such as
            ``"trajectory+jointcore"``, a memory's class, factory or instance, a pruning function,
            or a pair of a memory and a pruner. By default, all that fit the env.
        out: The run's folder. The same call on the same folder goes on, and may add policies or
            seeds. With None, nothing is kept.
        env_args: Arguments of the env.
        model: ``"hf:NAME"``, ``"openai:NAME"`` or what `load_model` returns. With None, the
            model-free actors play.
        actor: Your own agent in the actor's place: ``actor(observation, history, seed)``.
        config: A TOML file of settings, or the same as a dict.
        workers: Episodes played at once. It never changes a result.
        executor: ``"auto"``, ``"threads"``, ``"processes"`` or ``"ray"``.
        ray_address: A running Ray cluster. By default a local one is started.
        progress: Whether to show progress on standard error.
        **settings: Any top-level setting, such as `demos`, `rounds`, `train_tasks`, `eval_tasks`
            or `seeds`, or the model's `base_url`, `cache_dir` and `max_calls`.
    """
    check_executor(executor, workers, ray_address)
    for_model = {key: settings.pop(key, None) for key in ("base_url", "cache_dir", "max_calls")}
    for_model["cache_dir"] = for_model["cache_dir"] and str(for_model["cache_dir"])
    loaded = load_config(config, {**settings, "model": for_model, "env": env_args or None})
    plan = make_plan(env_id, policies, loaded, model, actor)
    with tempfile.TemporaryDirectory() as scratch:
        summary = run_plan(
            plan, Path(out or scratch), workers, executor, ray_address, progress, files=bool(out)
        )
    return [{"policy": label, **row} for label, row in summary["policies"].items()]


def run_plan(
    plan: Plan,
    folder: Path,
    workers: int = 1,
    executor: str = "auto",
    ray_address: str | None = None,
    progress: bool = True,
    *,
    files: bool = True,
) -> dict[str, Any]:
    """Play what the folder lacks, write its files, and return its summary."""
    folder = folder.expanduser()
    with claim(folder), open_run(folder, write=True) as store:
        _register(plan, store)
        worker = Worker(plan.make_env, plan.players)
        served = bool(plan.model and plan.model.concurrent)
        with start_executor(worker, executor, workers, ray_address, served=served) as started:
            runner = Runner(plan, store, started)
            with show_progress(plan.about["env"], runner.tasks, show=progress) as advance:
                runner.run(advance)
        store.commit()
        summary = summarize([store])
        write_text(folder / "summary.json", json.dumps(summary, indent=1, allow_nan=False) + "\n")
        if files:
            from .report import write_report

            write_csv(folder / "episodes.csv", episode_rows(store))
            write_report(store, summary)
    return summary


def _register(plan: Plan, store: RunStore) -> None:
    """Add the plan's policies and seeds to the run, unless that would alter its results."""
    settings = store.meta("settings") or {}
    policies = store.meta("policies") or {}
    asked = {policy.label: policy.identity for policy in plan.policies}
    current = dict(plan.settings)
    if plan.training:
        current["training_tasks"] = fingerprint(plan.training)
    if settings:
        old, new = comparable(settings, current)
        for label in sorted(asked.keys() & policies.keys()):
            old[f"policy {label}"], new[f"policy {label}"] = policies[label], asked[label]
        refuse_changes(old, new, store.folder)
    seeds = store.meta("seeds") or {}
    tasks = store.meta("tasks") or {"held_out": plan.held_out, "training": {}}
    for seed in plan.seeds if plan.training else ():
        demonstrations = [job.task_id for job in plan.demonstration_jobs(seed)]
        tasks["training"][str(seed)] = {
            "demos": demonstrations,
            "rounds": plan.training_tasks(seed),
        }
    versions = store.meta("versions") or []
    specs = (store.meta("request") or {}).get("specs", {}) | plan.request["specs"]
    store.set_meta(
        {
            "settings": settings | current,
            "about": plan.about,
            "policies": {label: policies[label] for label in policies if label not in asked}
            | asked,
            "seeds": seeds
            | {label: sorted({*seeds.get(label, ()), *plan.seeds}) for label in asked},
            "tasks": tasks,
            "request": {**plan.request, "specs": specs},
            "versions": versions if (now := _versions()) in versions else [*versions, now],
        }
    )


def _versions() -> dict[str, str]:
    found = {d.name.lower(): d.version for n in _LIBRARIES for d in metadata.distributions(name=n)}
    return {"python": platform.python_version(), **found}
