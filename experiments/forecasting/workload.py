"""How much one seed of a policy has to do."""

from dataclasses import dataclass, field
from typing import Self

from ..planning.jobs import Job
from ..planning.plan import Plan
from ..planning.policies import PlannedPolicy
from ..planning.protocols import Ingest, Learn, Play


@dataclass
class Workload:
    """A policy's schedule, sorted by the kind of work.

    Attributes:
        demonstrations: The env's own solutions that its memory starts from.
        corpora: The ids of the corpora that its memory takes in.
        training: The episodes that its memory learns from.
        frozen: All other episodes.
        most_attempts: The episodes of both kinds, if every retry is needed.
        most_learned: The most episodes that its memory can be given.
    """

    demonstrations: list[Job] = field(default_factory=list)
    corpora: list[str] = field(default_factory=list)
    training: list[Job] = field(default_factory=list)
    frozen: list[Job] = field(default_factory=list)
    most_attempts: int = 0
    most_learned: int = 0

    @classmethod
    def of(cls, plan: Plan, policy: PlannedPolicy) -> Self:
        work, seed, abilities = cls(), plan.seeds[0], policy.abilities
        for stage in plan.schedule(policy, seed):
            if isinstance(stage, Play):
                tries = abilities.test_attempts if stage.scored else abilities.train_attempts
                work.most_attempts += tries * len(stage.jobs)
                if stage.training:
                    work.training += stage.jobs
                    work.most_learned += tries * len(stage.jobs)
                else:
                    work.frozen += stage.jobs
            elif isinstance(stage, Ingest):
                work.corpora.append(stage.corpus)
            elif isinstance(stage, Learn) and stage.demonstrations:
                work.demonstrations += plan.samples.demonstration_jobs(seed)
                work.most_learned += len(work.demonstrations) + len(plan.imported)
        return work
