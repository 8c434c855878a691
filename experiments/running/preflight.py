"""A few calls before a run spends any more."""

from jc_envs.agents.language.reading_check import check_replies
from jc_envs.usage import metered
from jc_envs.wrappers.deciders import side_by_side

from ..planning.plan import Plan
from .crashes import Failure, contained
from .store import RunStore
from .worker import Worker

CHECKED_TASKS = 4


def check_model(plan: Plan, store: RunStore, worker: Worker, workers: int) -> None:
    """Stop if the model cannot be reached or its replies read. A run under way has passed."""
    if not plan.model or any(store.extent(label, plan.seeds[0])[0] for label in plan.players):
        return
    env, jobs = worker.env(plan.config.eval_split), plan.samples.held_out_jobs(plan.seeds[0], 0)
    starts = [
        contained(lambda j: env.reset(seed=j.reset_seed, options={"task_id": j.task_id})[0], job)
        for job in jobs[:CHECKED_TASKS]
    ]
    observations = [start for start in starts if not isinstance(start, Failure)]
    gather = side_by_side if workers >= CHECKED_TASKS and plan.model.concurrent else map
    # As in the run, so that a policy with no memory gets these replies from the cache.
    with metered("acting", repetition=jobs[0].repetition):
        contained(check_replies, next(iter(plan.players.values())).actor, observations, gather)
