"""Learning from the held-out tasks as they come."""

from collections.abc import Iterator

from jc_envs.abilities import Abilities

from ..samples import Samples
from ..spec import RunSpec
from . import Learn, Play, ProtocolPart, Save, Stage, one_by_one, stream_of


def online(tasks: Samples, spec: RunSpec, seed: int, memory: Abilities) -> Iterator[Stage]:
    stream = stream_of(tasks, seed)
    yield Learn(demonstrations=True)
    if memory.trains:
        yield from one_by_one("test", stream)
    else:
        yield Play("test", stream)
    yield Save()


PARTS = [ProtocolPart("online", "each held-out task is scored, and then learned from", online)]
