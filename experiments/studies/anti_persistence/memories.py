"""The Anti-Persistence paper's comparison of memories, on its three benchmarks."""

from collections.abc import Mapping, Sequence
from typing import Any

from jc_envs.errors import unknown
from jc_envs.experiments.planning.config import ConfigSource, load_config
from jc_envs.experiments.planning.plan import MEMORIES, Plan, make_plan
from jc_envs.webshop.sources import find_sources

# name: env id, held-out tasks
BENCHMARKS = {
    "alfworld": ("ALFWorld-v0", 134),
    "webshop": ("WebShop-v0", 100),
    "scienceworld": ("ScienceWorld-v0", 60),
}
BASELINES = ("react", "retry", "reflexion", "expel", "autorefine")


def plan_memories(
    benchmarks: Sequence[str],
    policies: Sequence[str],
    config: ConfigSource,
    overrides: Mapping[str, Any],
    model: Any,
) -> list[Plan]:
    """One plan for each benchmark. Ten rounds and three seeds are the defaults of every run."""
    plans = []
    for name in benchmarks or BENCHMARKS:
        key = name.lower().removesuffix("-v0")
        if key not in BENCHMARKS:
            raise unknown("benchmark", name, BENCHMARKS)
        env_id, held_out = BENCHMARKS[key]
        settings = load_config(config, overrides)
        if "eval_tasks" not in settings.model_fields_set:
            settings = settings.model_copy(update={"eval_tasks": held_out})
        if key == "webshop" and "goals" not in settings.env and _has_full_catalogue(settings.env):
            settings = settings.model_copy(update={"env": {**settings.env, "goals": "human"}})
        chosen = policies or (*MEMORIES, *(BASELINES if model else ()))
        plans.append(make_plan(env_id, chosen, settings, model))
        model = plans[-1].model  # One limit on calls covers them all.
    return plans


def _has_full_catalogue(env_args: Mapping[str, Any]) -> bool:
    """The published benchmark is its human goals. The small catalogue has only 13 of them."""
    return find_sources(env_args.get("data_dir"), env_args.get("catalog")).catalog == "full"
