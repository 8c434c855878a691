"""The protocols, one in each file of this folder.

A protocol is a schedule: it says which tasks are played, when a memory learns, and when it is
measured. This module holds the stages that a schedule is made of.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal, TypeVar, cast

from jc_envs._util.seeding import stable_seed
from jc_envs.abilities import Abilities
from jc_envs.registry import Part, find

from ..jobs import Job
from ..samples import Samples
from ..spec import RunSpec

Item = TypeVar("Item")
Phase = Literal["train", "curve", "test", "ahead", "replay", "misled", "relearn", "repaired"]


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
Schedule = Callable[[Samples, RunSpec, int, Abilities], Iterator[Stage]]


@dataclass(frozen=True)
class ProtocolPart(Part):
    """A protocol. Its `source` is its `Schedule`.

    Attributes:
        has_rounds: Whether memories learn in rounds of the env's own training tasks.
        reads: The settings of `RunSpec` that only some protocols read.
        needs_baseline: Whether its figures are gains over no memory, so that ``none`` is added.
    """

    has_rounds: bool = False
    reads: tuple[str, ...] = ()
    needs_baseline: bool = False


def find_protocol(name: str) -> ProtocolPart:
    return cast(ProtocolPart, find("protocol", name)[0])


def schedule(tasks: Samples, spec: RunSpec, seed: int, memory: Abilities | None) -> Iterator[Stage]:
    """One seed's stages under the spec's protocol. A policy without a memory only plays."""
    protocol: Schedule = find_protocol(spec.protocol).load()
    if memory:
        return protocol(tasks, spec, seed, memory)
    stages = protocol(tasks, spec, seed, Abilities(trains=False))
    return (stage for stage in stages if isinstance(stage, Play))


def trains_on_tasks(tasks: Samples, spec: RunSpec, memory: Abilities) -> bool:
    """Whether a memory needs the training split, for demonstrations or for rounds."""
    first = next(schedule(tasks, spec, spec.first_seed, memory), None)
    return isinstance(first, Learn) and bool(tasks.demos or (spec.rounds and memory.trains))


def groups(items: Sequence[Item], size: int) -> list[Sequence[Item]]:
    return [items[start : start + size] for start in range(0, len(items), size)]


def stream_of(tasks: Samples, seed: int) -> list[Job]:
    """The held-out tasks in the seed's order. A job's `round` is its place, from 1."""
    jobs = tasks.held_out_jobs(seed, round=0)
    jobs.sort(key=lambda job: stable_seed("stream", seed, job.task_id))
    return [replace(job, round=place) for place, job in enumerate(jobs, 1)]


def one_by_one(phase: Phase, jobs: Sequence[Job]) -> Iterator[Stage]:
    """Play each task, and learn from it before the next."""
    for job in jobs:
        yield Play(phase, [job], training=True)
        yield Learn()


def again(job: Job, name: str, round: int) -> Job:
    """The same episode under another id, so that only the memory differs."""
    return replace(job, id=f"{name}-{job.position}", round=round)
