"""Choosing the tasks of a run: those held out, and each seed's demonstrations and rounds."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, field, replace
from typing import Any

from jc_envs import UsageError
from jc_envs._util.seeding import stable_seed
from jc_envs.task_env import declares, hook

from .config import Config
from .jobs import Job
from .task_lists import TaskList
from .tasks import Env, EnvMaker

DEFAULT_DEMOS = 12


@dataclass(frozen=True)
class Samples:
    """The tasks of a run.

    Attributes:
        held_out: The evaluation tasks, the same for every policy and seed.
        corpora: The corpus of each of those, where they all have one.
        step_limits: The limit of each of those that has one of its own.
        training: The training tasks by type. Empty if nothing learns from them.
        about: How the sample was made, for a reader.
    """

    config: Config
    held_out: list[str]
    corpora: dict[str, str]
    step_limits: dict[str, int]
    about: dict[str, Any]
    demos: int = 0
    training: dict[str, list[str]] = field(default_factory=dict)
    _drawn: dict[tuple[Any, ...], list[str]] = field(default_factory=dict, init=False)

    def demonstration_jobs(self, seed: int) -> list[Job]:
        tasks = self._draw(self.demos, "demonstrations", seed)
        return [_training_job("demo", place, task, seed, 0) for place, task in enumerate(tasks)]

    def training_tasks(self, seed: int) -> list[str]:
        return self._draw(self.config.rounds * self.config.train_tasks, "rounds", seed)

    def rounds(self, seed: int) -> Iterator[list[Job]]:
        tasks = iter(self.training_tasks(seed))
        for round in range(1, self.config.rounds + 1):
            own = enumerate(itertools.islice(tasks, self.config.train_tasks))
            yield [_training_job(f"r{round}", place, task, seed, round) for place, task in own]

    def held_out_jobs(self, seed: int, round: int, name: str = "test") -> list[Job]:
        """The same episodes whenever they are played, so that a learning curve is paired too."""
        split, limits = self.config.eval_split, self.step_limits
        return [
            Job(
                f"{name}-{place}",
                split,
                task,
                stable_seed("test", task, seed),
                seed,
                round,
                place,
                limits.get(task),
            )
            for place, task in enumerate(self.held_out)
        ]

    def _draw(self, count: int, *seed: Any) -> list[str]:
        """Once for all policies, since it hashes every task of the split."""
        if seed not in self._drawn:
            self._drawn[seed] = balanced_sample(self.training, count * bool(self.training), *seed)
        return self._drawn[seed]


def hold_out(env: Env, config: Config, listed: TaskList | None) -> tuple[Samples, frozenset[str]]:
    """The held-out sample, and all the tasks that it was drawn from."""
    pool = listed.checked_ids(env) if listed else hook(env, "task_ids")
    if not pool:
        raise UsageError(
            f"The {config.eval_split} split of the env has no tasks. "
            "Choose another --eval-split, or check the env's data and filters."
        )
    whole = (listed or config.eval_split == "all") and "eval_tasks" not in config.model_fields_set
    count = len(pool) if whole else min(config.eval_tasks, len(pool))
    own_mix = "balanced" if hook(env, "balances_types") and not listed else "benchmark"
    mix = config.task_mix or own_mix
    by_type = _by_type(env, pool)
    held_out = balanced_sample(by_type if mix == "balanced" else {"": pool}, count, "held out")
    if listed and count == len(pool):
        held_out = list(pool)
    task_type = hook(env, "task_type")
    sampled = Counter(map(task_type, held_out))
    corpora = dict(zip(held_out, map(hook(env, "corpus_id"), held_out), strict=True))
    about = {
        "eval_tasks": count,
        "split_tasks": len(pool),
        "task_mix": "listed" if listed else mix,
        "type_shares": {
            kind: [sampled[kind] / count, len(ids) / len(pool)]
            for kind, ids in sorted(by_type.items())
        },
    }
    limits = listed.limits(held_out, task_type) if listed and not config.max_steps else {}
    corpora = corpora if all(corpora.values()) else {}
    return Samples(config, held_out, corpora, limits, about), frozenset(pool)


def count_demos(config: Config, env: Env) -> int:
    if declares(env, "demonstrate"):
        default = 0 if config.trajectories else DEFAULT_DEMOS
        return default if config.demos is None else config.demos
    if config.demos:
        raise UsageError(
            f"{type(env.unwrapped).__name__} gives no demonstrations. "
            "Use --demos 0, or write its demonstrate(task_id)."
        )
    return 0


def with_training(samples: Samples, make_env: EnvMaker, never: frozenset[str]) -> Samples:
    """Add the training split, less the tasks in `never`, or a pool from it that all seeds share."""
    with closing(make_env("train")) as env:
        ids = hook(env, "task_ids")
        usable = [task for task in ids if task not in never]
        own_mix = "balanced" if hook(env, "balances_types") else "benchmark"
        balanced = (samples.config.task_mix or own_mix) == "balanced"
        groups = _by_type(env, usable) if balanced else {"": usable}
    if pool := samples.config.train_pool:
        chosen = set(balanced_sample(groups, pool, "pool"))
        groups = {kind: own for kind, ids in groups.items() if (own := sorted(chosen & set(ids)))}
    if not usable:
        raise UsageError(
            f"{make_env.spec.id} has no training task that is not also held out, so a memory has "
            "nothing to learn from. Check its data, and give each split ids of its own. "
            "--eval-split all is for policies that do not train."
        )
    left_out = {"left_out": len(ids) - len(usable)} if len(usable) < len(ids) else {}
    return replace(samples, training=groups, about=samples.about | left_out)


def balanced_sample(groups: Mapping[str, Collection[str]], count: int, *seed: Any) -> list[str]:
    """Take from each type in turn, in a seeded order. Tasks repeat only when all are used."""

    def shuffled(names: Collection[str]) -> list[str]:
        return sorted(names, key=lambda name: stable_seed(*seed, name))

    if not count:
        return []
    turns = itertools.zip_longest(*(shuffled(groups[kind]) for kind in shuffled(groups)))
    order = (task_id for turn in turns for task_id in turn if task_id is not None)
    return list(itertools.islice(itertools.cycle(order), count))


def _by_type(env: Env, ids: Collection[str]) -> dict[str, list[str]]:
    task_type, groups = hook(env, "task_type"), defaultdict(list)
    for task_id in ids:
        groups[task_type(task_id)].append(task_id)
    return dict(groups)


def _training_job(name: str, place: int, task: str, seed: int, round: int) -> Job:
    id = f"{name}-{place}"
    return Job(id, "train", task, stable_seed(id, task, seed), seed, round, place)
