"""Choosing the tasks of a run: those held out, and each seed's demonstrations and rounds."""

import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, field, replace
from typing import Any

from jc_envs import UsageError
from jc_envs._util.seeding import stable_seed
from jc_envs.task_digest import digest_of, task_digest
from jc_envs.task_env import declares, hook

from .envs import Env, Envs
from .jobs import Job
from .spec import RunSpec
from .task_lists import TaskList

DEFAULT_DEMOS = 12


@dataclass(frozen=True)
class Samples:
    """The tasks of a run.

    Attributes:
        held_out: The evaluation tasks, the same for every policy and seed.
        pool: All the tasks that they were drawn from.
        corpora: The corpus of each held-out task, where they all have one.
        step_limits: The limit of each held-out task that has one of its own.
        type_shares: Each task type's share of `held_out`, and its share of `pool`.
        training: The training tasks by type. Empty if nothing learns from them.
        left_out: How many tasks of the training split are not used, because they are in `pool`.
    """

    spec: RunSpec
    held_out: list[str]
    pool: frozenset[str]
    corpora: dict[str, str]
    step_limits: dict[str, int]
    task_mix: str
    type_shares: dict[str, tuple[float, float]]
    demos: int = 0
    training: dict[str, list[str]] = field(default_factory=dict)
    left_out: int = 0
    _drawn: dict[tuple[Any, ...], list[str]] = field(default_factory=dict, init=False)

    def demonstration_jobs(self, seed: int) -> list[Job]:
        tasks = self._draw(self.demos, "demonstrations", seed)
        return [_training_job("demo", place, task, seed, 0) for place, task in enumerate(tasks)]

    def training_tasks(self, seed: int) -> list[str]:
        return self._draw(self.spec.rounds * self.spec.train_tasks, "rounds", seed)

    def rounds(self, seed: int) -> Iterator[list[Job]]:
        tasks = iter(self.training_tasks(seed))
        for round in range(1, self.spec.rounds + 1):
            placed = enumerate(itertools.islice(tasks, self.spec.train_tasks))
            yield [_training_job(f"r{round}", place, task, seed, round) for place, task in placed]

    def held_out_jobs(self, seed: int, round: int, name: str = "test") -> list[Job]:
        """The same episodes whenever they are played, so that a learning curve is paired too."""
        split, limits = self.spec.eval_split, self.step_limits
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
        if not self.training:
            return []
        if seed not in self._drawn:
            self._drawn[seed] = balanced_sample(self.training, count, *seed)
        return self._drawn[seed]


def hold_out(env: Env, spec: RunSpec, listed: TaskList | None) -> Samples:
    """The held-out sample. It has no demonstrations or training tasks yet."""
    pool = listed.checked_ids(env) if listed else hook(env, "task_ids")
    if not pool:
        raise UsageError(
            f"The {spec.eval_split} split of the env has no tasks. "
            "Choose another --eval-split, or check the env's data and filters."
        )
    count = min(spec.eval_tasks, len(pool))
    if spec.eval_split == "all" and "eval_tasks" not in spec.model_fields_set:
        count = len(pool)
    mix = spec.task_mix or ("benchmark" if listed else _default_mix(env))
    by_type = _by_type(env, pool)
    if listed and count == len(pool):
        held_out = list(pool)
    else:
        held_out = balanced_sample(by_type if mix == "balanced" else {"": pool}, count, "held out")
    task_type = hook(env, "task_type")
    sampled = Counter(map(task_type, held_out))
    corpora = dict(zip(held_out, map(hook(env, "corpus_id"), held_out), strict=True))
    return Samples(
        spec=spec,
        held_out=held_out,
        pool=frozenset(pool),
        corpora=corpora if all(corpora.values()) else {},
        step_limits=listed.limits(held_out, task_type) if listed and not spec.max_steps else {},
        task_mix="listed" if listed else mix,
        type_shares={
            kind: (sampled[kind] / count, len(ids) / len(pool))
            for kind, ids in sorted(by_type.items())
        },
    )


def with_demonstrations(samples: Samples, training_env: Env) -> Samples:
    demos = samples.spec.demos
    if not declares(training_env, "demonstrate"):
        if demos:
            raise UsageError(
                f"{type(training_env.unwrapped).__name__} gives no demonstrations. "
                "Use --demos 0, or write its demonstrate(task_id)."
            )
        return samples
    if demos is None:
        demos = 0 if samples.spec.trajectories else DEFAULT_DEMOS
    return replace(samples, demos=demos)


def with_training(samples: Samples, envs: Envs, scored_env: Env) -> Samples:
    """Add the training tasks that are not also held out, or a pool of them that all seeds share."""
    with closing(envs.training("train")) as env:
        ids = hook(env, "task_ids")
        never = _also_held_out(samples, envs, env, scored_env)
        usable = [task for task in ids if task not in never]
        mix = samples.spec.task_mix or _default_mix(env)
        by_type = _by_type(env, usable) if mix == "balanced" else {"": usable}
    if not usable:
        raise UsageError(
            f"{envs.training.spec.id} has no training task that is not also held out, so a "
            "memory has nothing to learn from. Check its data, and give each split tasks and ids "
            "of its own. --eval-split all is for policies that do not train."
        )
    if samples.spec.train_pool:
        chosen = set(balanced_sample(by_type, samples.spec.train_pool, "pool"))
        by_type = {kind: sorted(chosen.intersection(tasks)) for kind, tasks in by_type.items()}
    training = {kind: tasks for kind, tasks in by_type.items() if tasks}
    return replace(samples, training=training, left_out=len(ids) - len(usable))


def _also_held_out(samples: Samples, envs: Envs, env: Env, scored_env: Env) -> set[str]:
    """The training tasks that are held-out ones, by their id or by their question and answer."""
    makers = envs.training, envs.scored
    same_ids = envs.training.spec.id == envs.scored.spec.id
    found = set(samples.pool) if same_ids else set()
    has_answers = declares(env, "task_answer") and declares(scored_env, "task_answer")
    if not has_answers or not any(maker.has_users_tasks for maker in makers):
        return found
    if envs.training.arguments != envs.scored.arguments:
        found = set()  # Two files may well number their questions alike.
    held_out = {_digest(scored_env, task) for task in samples.held_out}
    answers = {_answer(scored_env, task) for task in samples.held_out}
    for task in hook(env, "task_ids"):
        # An answer is quicker to get than a question, which takes a reset.
        if _answer(env, task) in answers and _digest(env, task) in held_out:
            found.add(task)
    return found


def _answer(env: Env, task_id: str) -> str:
    return task_digest("", str(hook(env, "task_answer")(task_id)))


def _digest(env: Env, task_id: str) -> str:
    observation, _ = env.reset(seed=0, options={"task_id": task_id})
    return digest_of(env, task_id, observation["task"])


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


def is_training_id(job_id: str) -> bool:
    """Whether this is the id of the first try at a task of some round, such as ``r2-17``."""
    return re.fullmatch(r"r\d+-\d+", job_id) is not None


def _training_job(name: str, place: int, task: str, seed: int, round: int) -> Job:
    id = f"{name}-{place}"
    return Job(id, "train", task, stable_seed(id, task, seed), seed, round, place)


def _default_mix(env: Env) -> str:
    return "balanced" if hook(env, "balances_types") else "benchmark"
