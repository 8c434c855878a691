"""The protocols. Each is a schedule: what is played, when a memory learns, when it is measured."""

import itertools
import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal, TypeVar

from jc_envs._util.seeding import stable_seed
from jc_envs.abilities import Abilities

from .config import Config
from .jobs import Job
from .samples import Samples

Item = TypeVar("Item")
Phase = Literal["train", "curve", "test", "ahead", "replay", "misled", "relearn", "repaired"]
TASKS_AHEAD = 3


@dataclass(frozen=True, slots=True)
class Play:
    """Play tasks on one snapshot of the memory. With `training`, they are kept for `Learn`."""

    phase: Phase
    jobs: Sequence[Job]
    training: bool = False

    @property
    def scored(self) -> bool:
        """Whether its outcomes are results, and not only lessons."""
        return self.phase not in ("train", "relearn")


@dataclass(frozen=True, slots=True)
class Learn:
    """Learn the training episodes since the last `Learn`, or else the seed's demonstrations."""

    demonstrations: bool = False


@dataclass(frozen=True, slots=True)
class Ingest:
    """Start a new memory, which takes in one of the env's corpora."""

    corpus: str


@dataclass(frozen=True, slots=True)
class Save:
    """The memory has learned all that it will."""


Stage = Play | Learn | Ingest | Save
Schedule = Callable[[Samples, Config, int, Abilities], Iterator[Stage]]


def frozen(tasks: Samples, config: Config, seed: int, memory: Abilities) -> Iterator[Stage]:
    """Rounds of training, and then the held-out tasks."""
    if memory.ingest and tasks.corpora:
        yield from _from_corpora(tasks, config, seed)
        return
    yield Learn(demonstrations=True)
    for done, jobs in enumerate(tasks.rounds(seed) if memory.trains else ()):
        if config.eval_every and done % config.eval_every == 0:
            yield Play("curve", tasks.held_out_jobs(seed, done, f"r{done}-test"))
        for batch in groups(jobs, config.batch_size):
            yield Play("train", batch, training=True)
        yield Learn()
    yield Save()
    yield Play("test", tasks.held_out_jobs(seed, config.rounds))


def online(tasks: Samples, config: Config, seed: int, memory: Abilities) -> Iterator[Stage]:
    """One stream of the held-out tasks. Each is scored, and then learned."""
    return _along(tasks, config, seed, memory, 1, lambda stream, done: ())


def transfer(tasks: Samples, config: Config, seed: int, memory: Abilities) -> Iterator[Stage]:
    """`frozen` after training in another env. With none: online, and a look at tasks to come."""

    def look_ahead(stream: Sequence[Job], done: int) -> Iterator[Stage]:
        for job in stream[done - 1 + TASKS_AHEAD :][:1]:
            yield Play("ahead", [_again(job, "ahead", done)])

    if config.train_env:
        return frozen(tasks, config, seed, memory)
    return _along(tasks, config, seed, memory, 1, look_ahead)


def replay(tasks: Samples, config: Config, seed: int, memory: Abilities) -> Iterator[Stage]:
    """Online, and after every group as many of the tasks learned so far are played again."""

    def look_back(stream: Sequence[Job], done: int) -> Iterator[Stage]:
        chance = random.Random(stable_seed("replay", seed, done))
        drawn = chance.sample(stream[:done], min(config.group_size, done))
        yield Play("replay", [_again(job, f"replay{done}", done) for job in drawn])

    return _along(tasks, config, seed, memory, config.group_size, look_back)


def repair(tasks: Samples, config: Config, seed: int, memory: Abilities) -> Iterator[Stage]:
    """Each group is learned with flipped outcomes, tested, learned truly, and tested again."""

    def mend(stream: Sequence[Job], done: int) -> Iterator[Stage]:
        group = stream[(done - 1) // config.group_size * config.group_size : done]
        yield Play("misled", [_again(job, "misled", done) for job in group])
        yield from _one_by_one("relearn", [_again(job, "relearn", job.round) for job in group])
        yield Play("repaired", [_again(job, "repaired", done) for job in group])

    return _along(tasks, config, seed, memory, config.group_size, mend, config.flipped_share)


PROTOCOLS: dict[str, Schedule] = {
    schedule.__name__: schedule for schedule in (frozen, online, transfer, replay, repair)
}


def groups(items: Sequence[Item], size: int) -> list[Sequence[Item]]:
    return [items[start : start + size] for start in range(0, len(items), size)]


def _along(
    tasks: Samples,
    config: Config,
    seed: int,
    memory: Abilities,
    every: int,
    measure: Callable[[Sequence[Job], int], Iterator[Stage] | Sequence[Stage]],
    flipped_share: float = 0.0,
) -> Iterator[Stage]:
    """The seed's stream, with `measure` after every so many tasks and after the last."""
    jobs = sorted(
        tasks.held_out_jobs(seed, 0), key=lambda j: stable_seed("stream", seed, j.task_id)
    )
    stream = [
        replace(
            job, round=done, flipped=int(done * flipped_share) > int((done - 1) * flipped_share)
        )
        for done, job in enumerate(jobs, 1)
    ]
    yield Learn(demonstrations=True)
    if not memory.trains:
        yield Play("test", stream)
    for group in groups(stream, every) if memory.trains else ():
        yield from _one_by_one("test", group)
        yield from measure(stream, group[-1].round)
    yield Save()


def _one_by_one(phase: Phase, jobs: Sequence[Job]) -> Iterator[Stage]:
    for job in jobs:
        yield Play(phase, [job], training=True)
        yield Learn()


def _again(job: Job, name: str, round: int) -> Job:
    """The same episode, so that only the memory differs."""
    return replace(job, id=f"{name}-{job.position}", round=round)


def _from_corpora(tasks: Samples, config: Config, seed: int) -> Iterator[Stage]:
    def corpus(job: Job) -> str:
        return tasks.corpora[job.task_id]

    jobs = sorted(tasks.held_out_jobs(seed, config.rounds), key=corpus)
    for name, own in itertools.groupby(jobs, corpus):
        yield Ingest(name)
        yield Play("test", [replace(job, hidden=True) for job in own])
