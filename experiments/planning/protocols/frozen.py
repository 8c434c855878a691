"""The default protocol: learn first, and then be measured."""

import itertools
from collections.abc import Iterator
from dataclasses import replace

from jc_envs.abilities import Abilities

from ..samples import Samples
from ..spec import RunSpec
from . import Ingest, Learn, Play, ProtocolPart, Save, Stage, groups


def frozen(tasks: Samples, spec: RunSpec, seed: int, memory: Abilities) -> Iterator[Stage]:
    if memory.ingest and tasks.corpora:
        yield from _corpus_by_corpus(tasks, spec, seed)
        return
    yield Learn(demonstrations=True)
    if memory.trains:
        for done, jobs in enumerate(tasks.rounds(seed)):
            if spec.eval_every and done % spec.eval_every == 0:
                yield Play("curve", tasks.held_out_jobs(seed, done, f"r{done}-test"))
            for batch in groups(jobs, spec.batch_size):
                yield Play("train", batch, training=True)
            yield Learn()
    yield Save()
    yield Play("test", tasks.held_out_jobs(seed, spec.rounds))


def _corpus_by_corpus(tasks: Samples, spec: RunSpec, seed: int) -> Iterator[Stage]:
    """The memory takes in a corpus, and then stands in for it on that corpus's tasks."""
    jobs = sorted(tasks.held_out_jobs(seed, spec.rounds), key=lambda j: tasks.corpora[j.task_id])
    for corpus, its_jobs in itertools.groupby(jobs, lambda job: tasks.corpora[job.task_id]):
        yield Ingest(corpus)
        yield Play("test", [replace(job, hidden=True) for job in its_jobs])


PARTS = [
    ProtocolPart(
        "frozen", "rounds of training, and then the held-out tasks", frozen, has_rounds=True
    )
]
