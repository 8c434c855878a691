"""The Anti-Persistence paper's comparison of memories, on its three benchmarks."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from jc_envs.errors import unknown
from jc_envs.experiments.planning.plan import Plan, make_plan
from jc_envs.experiments.planning.policies import DEFAULT_MEMORIES as MEMORIES
from jc_envs.experiments.planning.spec import RunSpec
from jc_envs.experiments.results.model import Summary
from jc_envs.experiments.results.wording import number
from jc_envs.sections import Document, Section, Table
from jc_envs.webshop.sources import find_sources


class PaperBenchmark(NamedTuple):
    """`published` is success in % for each backbone, in the order of `MEMORIES` after ``none``."""

    env_id: str
    held_out: int
    pool: int
    published: tuple[tuple[float, ...], ...]


BACKBONES = ("Llama-4-Scout", "Qwen3-Coder-Next", "Gemma-4-31B-it")
BENCHMARKS = {
    "alfworld": PaperBenchmark(
        "ALFWorld-v0",
        134,
        180,
        ((41.6, 42.7, 33.3, 54.7), (84.4, 84.7, 81.9, 96.0), (96.0, 92.7, 95.3, 97.3)),
    ),
    "webshop": PaperBenchmark(
        "WebShop-v0",
        100,
        200,
        ((45.3, 37.3, 35.3, 46.3), (50.7, 38.3, 47.0, 54.0), (48.0, 45.3, 51.3, 53.3)),
    ),
    "scienceworld": PaperBenchmark(
        "ScienceWorld-v0",
        60,
        150,
        ((20.0, 18.9, 7.2, 30.6), (43.8, 34.0, 36.3, 52.6), (51.7, 46.7, 56.3, 54.1)),
    ),
}
BASELINES = ("react", "retry", "reflexion", "expel", "autorefine")
PROTOCOL: dict[str, Any] = {
    "train_tasks": 50,
    "batch_size": 1,
    "max_steps": 50,
    "eval_every": 1,
    "first_seed": 42,
    # The paper retrieves five trajectories. How they divide is ours.
    "memory": {"successes": 4, "failures": 1, "log_entries": 10},
}
MODEL_FREE_BUDGET = 4000


def plan_memories(benchmarks: Sequence[str], given: RunSpec) -> list[Plan]:
    """One plan for each benchmark. Ten rounds and three seeds are the defaults of every run."""
    plans, model = [], None
    for name in benchmarks or BENCHMARKS:
        key = name.lower().removesuffix("-v0")
        if key not in BENCHMARKS:
            raise unknown("benchmark", name, BENCHMARKS)
        benchmark = BENCHMARKS[key]
        defaults = PROTOCOL | {"eval_tasks": benchmark.held_out, "train_pool": benchmark.pool}
        if given.actor_spec or not given.model_spec:
            defaults["memory_budget"] = MODEL_FREE_BUDGET
        if key == "webshop" and _has_full_catalogue(given.env):
            defaults["env"] = {"goals": "human"}
        defaults["policy"] = (*MEMORIES, *(BASELINES if given.model_spec else ()))
        spec = given.with_defaults(**defaults).changed(env_id=benchmark.env_id)
        plans.append(make_plan(spec, model))
        model = plans[-1].model  # One limit on calls covers them all.
    return plans


def beside_the_paper(summaries: Sequence[Summary]) -> Document:
    """Our success beside the paper's, by benchmark."""
    published = {benchmark.env_id: benchmark.published for benchmark in BENCHMARKS.values()}
    rows = []
    for summary in summaries:
        about = summary.about
        actor = about.model["name"] if about.model else about.actor
        rows.append([about.env, f"here: {actor}", *(_success(summary, m) for m in MEMORIES[1:])])
        for backbone, cells in zip(BACKBONES, published[about.env], strict=True):
            rows.append(["", f"paper: {backbone}", *(f"{cell:.1f}" for cell in cells)])
    table = Table(["", "", *MEMORIES[1:]], rows, "Success in %, beside the paper's", text_columns=2)
    note = (
        "The paper's cells come from readers' notes on it. Its models, prompts and task samples "
        "are not ours, so none of them is a target."
    )
    return Document("Memories", [Section("", [table])], notes=[note])


def _success(summary: Summary, label: str) -> str:
    if label in summary.unranked:
        return "not ranked"
    return number("success", summary.policies[label].success if label in summary.policies else None)


def _has_full_catalogue(env_args: Mapping[str, Any]) -> bool:
    """The published benchmark is its human goals. The small catalogue has only 13 of them."""
    return find_sources(env_args.get("data_dir"), env_args.get("catalog")).catalog == "full"
