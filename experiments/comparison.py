"""Comparing memory policies: the package's main job."""

import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from jc_envs import Actor
from jc_envs.agents.models import LanguageModel

from .planning.continuing import continue_run
from .planning.plan import Plan, make_plan
from .planning.policy_text import Policies
from .planning.spec import ConfigSource, load_spec
from .report import publish
from .results.model import Summary
from .running.executors import check_executor
from .running.runner import play
from .running.store import open_run
from .sweeping import Grid, GridSearch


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
    progress: bool = True,
    **settings: Any,
) -> list[dict[str, Any]]:
    """Play every policy on the same tasks and seeds, and return one row for each.

    A row is the policy's entry in ``summary.json``, with its label under ``"policy"``.

    Args:
        env_id: A registered id, ``module:id`` where the module registers it, or a file of
            questions.
        policies: ``{label: policy}``, or a list of specs. A policy is a spec such as
            ``"trajectory+jointcore"``, a memory's class, factory or instance, a pruning function,
            or a tuple of such parts. By default, those that suit the env.
        out: The run's folder. The same call on the same folder goes on, and may add policies or
            seeds. With None, nothing is kept.
        env_args: Arguments of the env.
        model: ``"hf:NAME"``, ``"openai:NAME"`` or what `load_model` returns. With None, the
            model-free actors play.
        actor: Your own function in the actor's place: ``actor(observation, history, seed)``.
        config: A TOML file of settings, or the same as a dict.
        sweep: Values to tune on dev, such as ``{"memory.gamma": [0.98, 0.998]}``. The rows are
            those of the chosen point on test.
        progress: Whether to show progress on standard error.
        **settings: Any top-level setting, such as `seeds`, `eval_tasks`, `capacity`, `agent`,
            `workers` or `resume`, or any setting of the model, such as `base_url`, `max_usd`,
            `model_revision` or `trust_cache`.
    """
    spec = load_spec(
        config,
        env_id=env_id,
        policy=policies,
        env=dict(env_args or {}),
        model_spec=model,
        actor_spec=actor,
        **settings,
    )
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(out or scratch)
        plan = (
            tune(GridSearch(sweep, spec), folder, progress=progress) if sweep else make_plan(spec)
        )
        summary = run_plan(plan, folder, progress=progress, files=bool(out))
    return summary.rows()


def run_plan(
    plan: Plan, folder: Path, *, progress: bool = True, files: bool = True, show: bool = False
) -> Summary:
    """Play what the folder lacks, and return its summary.

    Args:
        progress: Whether to show progress on standard error.
        files: Whether to write the report and the spreadsheet.
        show: Whether to print the results.
    """
    check_executor(plan.spec.executor, plan.spec.workers, plan.spec.ray_address)
    folder = folder.expanduser()
    with open_run(folder, write=True) as store:
        plan = continue_run(plan, store.earlier_description, folder)
        play(plan, store, progress=progress)
        return publish(store, files=files, show=show)


def tune(sweep: GridSearch, folder: Path, *, progress: bool = True) -> Plan:
    """Play the sweep's points on dev, in subfolders, and return the plan of the best for test."""
    summaries = [
        run_plan(trial.plan, folder / trial.name, progress=progress) for trial in sweep.trials
    ]
    return sweep.choose([summary.policies for summary in summaries])
