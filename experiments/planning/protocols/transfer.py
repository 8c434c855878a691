"""Whether what a memory learned helps with other tasks."""

from collections.abc import Iterator

from jc_envs.abilities import Abilities

from ..samples import Samples
from ..spec import RunSpec
from . import Learn, Play, ProtocolPart, Save, Stage, again, one_by_one, stream_of
from .frozen import frozen
from .online import online

TASKS_AHEAD = 3


def transfer(tasks: Samples, spec: RunSpec, seed: int, memory: Abilities) -> Iterator[Stage]:
    if spec.train_env:
        return frozen(tasks, spec, seed, memory)
    if not memory.trains:
        return online(tasks, spec, seed, memory)
    return _looking_ahead(tasks, seed)


def _looking_ahead(tasks: Samples, seed: int) -> Iterator[Stage]:
    """After each task is learned, a later one is played without being learned."""
    stream = stream_of(tasks, seed)
    yield Learn(demonstrations=True)
    for place, job in enumerate(stream):
        yield from one_by_one("test", [job])
        if place + TASKS_AHEAD < len(stream):
            yield Play("ahead", [again(stream[place + TASKS_AHEAD], "ahead", job.round)])
    yield Save()


PARTS = [
    ProtocolPart(
        "transfer",
        "learning in another env or, without one, a look at tasks that are still to come",
        transfer,
        reads=("train_env",),
        needs_baseline=True,
    )
]
