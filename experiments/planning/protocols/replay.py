"""Whether a memory forgets what it once could do."""

import random
from collections.abc import Iterator

from jc_envs._util.seeding import stable_seed
from jc_envs.abilities import Abilities

from ..samples import Samples
from ..spec import RunSpec
from . import Learn, Play, ProtocolPart, Save, Stage, again, groups, one_by_one, stream_of
from .online import online


def replay(tasks: Samples, spec: RunSpec, seed: int, memory: Abilities) -> Iterator[Stage]:
    if not memory.trains:
        yield from online(tasks, spec, seed, memory)
        return
    stream = stream_of(tasks, seed)
    yield Learn(demonstrations=True)
    for group in groups(stream, spec.group_size):
        yield from one_by_one("test", group)
        done = group[-1].round
        chance = random.Random(stable_seed("replay", seed, done))
        drawn = chance.sample(stream[:done], min(spec.group_size, done))
        yield Play("replay", [again(job, f"replay{done}", done) for job in drawn])
    yield Save()


PARTS = [
    ProtocolPart(
        "replay",
        "online, and after each group of tasks some earlier ones are played again",
        replay,
        reads=("group_size",),
    )
]
