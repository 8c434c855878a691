"""A few calls before a run spends any more."""

from contextlib import closing

from jc_envs import Observation
from jc_envs.agents.language.reading_check import check_replies
from jc_envs.usage import metered
from jc_envs.wrappers.deciders import side_by_side

from ..planning.jobs import Job
from ..planning.plan import Plan
from .crashes import Failure, contained
from .store import RunStore

CHECKED_TASKS = 4


def check_model(plan: Plan, store: RunStore) -> None:
    """Stop if the model cannot be reached, or its replies cannot be read."""
    if not plan.model:
        return
    plan.model.check()
    if any(store.extent(label, plan.seeds[0])[0] for label in plan.players):
        return  # A run that is under way has passed.
    jobs = plan.samples.held_out_jobs(plan.seeds[0], 0)[:CHECKED_TASKS]
    with closing(plan.make_env(plan.spec.eval_split)) as env:

        def first_observation(job: Job) -> Observation:
            return env.reset(seed=job.reset_seed, options={"task_id": job.task_id})[0]

        starts = [contained(first_observation, job) for job in jobs]
    observations = [start for start in starts if not isinstance(start, Failure)]
    actor = next(iter(plan.players.values())).actor
    at_once = plan.spec.workers >= CHECKED_TASKS and plan.model.concurrent
    gather = side_by_side if at_once else map
    # As in the run, so that a policy with no memory gets these replies from the cache.
    with metered("acting", repetition=jobs[0].repetition, run=store.run_id):
        contained(check_replies, actor, observations, gather)
