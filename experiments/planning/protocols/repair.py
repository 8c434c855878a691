"""Whether a memory recovers from being told wrong outcomes."""

from collections.abc import Iterator
from dataclasses import replace

from jc_envs.abilities import Abilities

from ..samples import Samples
from ..spec import RunSpec
from . import Learn, Play, ProtocolPart, Save, Stage, again, groups, one_by_one, stream_of
from .online import online


def repair(tasks: Samples, spec: RunSpec, seed: int, memory: Abilities) -> Iterator[Stage]:
    if not memory.trains:
        yield from online(tasks, spec, seed, memory)
        return
    stream = [
        replace(job, flipped=_is_flipped(job.round, spec.flipped_share))
        for job in stream_of(tasks, seed)
    ]
    yield Learn(demonstrations=True)
    for group in groups(stream, spec.group_size):
        done = group[-1].round
        yield from one_by_one("test", group)
        yield Play("misled", [again(job, "misled", done) for job in group])
        yield from one_by_one("relearn", [again(job, "relearn", job.round) for job in group])
        yield Play("repaired", [again(job, "repaired", done) for job in group])
    yield Save()


def _is_flipped(place: int, share: float) -> bool:
    """This spreads the flipped tasks evenly along the stream."""
    return int(place * share) > int((place - 1) * share)


PARTS = [
    ProtocolPart(
        "repair",
        "each group of tasks is learned with wrong outcomes, and then with the true ones",
        repair,
        reads=("group_size", "flipped_share"),
    )
]
