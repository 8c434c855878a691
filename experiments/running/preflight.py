"""The checks before any episode is played: may the stored ones be used, and does the model work?"""

import uuid
from contextlib import closing
from dataclasses import replace

from jc_envs import Observation, UsageError
from jc_envs.agents.language.reading_check import check_replies
from jc_envs.errors import UnpaidCallError
from jc_envs.usage import metered
from jc_envs.wrappers.deciders import side_by_side

from ..planning.jobs import Job
from ..planning.plan import Plan
from .crashes import Failure, contained
from .playing import PlayerEnv
from .replaying import stored_job, stored_player
from .store import RunStore

CHECKED_TASKS = 4


def check_resume(plan: Plan, store: RunStore) -> None:
    """Without ``--resume``, refuse a folder whose episodes rest on something that may have changed.

    That is a user's own code, or a model whose weights are unknown. A stored policy counts even if
    it is not asked for again, since the report still shows it.
    """
    stored, resume = store.earlier_description, plan.spec.resume
    doubts = {label: policy.doubt for label, policy in stored.policies.items()} if stored else {}
    doubts |= {policy.label: policy.doubt for policy in plan.policies if policy.doubt}
    run_doubt = plan.doubt or (stored.doubt if stored else None)
    if run_doubt and store.holds_work():
        store.journal.check_resume(resume, run_doubt)
    for label, doubt in doubts.items():
        if doubt and store.holds_work(label):
            store.journal.check_resume(resume, doubt)
    store.journal.doubt = run_doubt or next(filter(None, doubts.values()), None)


def join_run(plan: Plan, store: RunStore) -> None:
    """Let the model find the replies that this run has already paid for."""
    if store.run_id is None or (plan.doubt and not plan.spec.resume):
        store.run_id = uuid.uuid4().hex


def check_earlier_release(plan: Plan, store: RunStore) -> None:
    """Refuse to add to an earlier release's run if the model is now sent other prompts.

    Every stored episode of the plan's policies is played again from its stored replies, at no cost.
    """
    if not (plan.model and store.is_from_earlier_release):
        return
    unpruned = replace(next(iter(plan.players.values())), pruner=None)
    for label, policy in store.description.policies.items():
        if policy.recalls_every_step or (policy.pruner and label not in plan.players):
            continue
        with closing(plan.make_env(plan.spec.eval_split)) as env:
            for row in store.rows(label, "test"):
                stored = store.transcript(label, row.seed, row.id)
                assert stored is not None
                player = stored_player(plan, plan.players.get(label, unpruned), policy, stored)
                job = stored_job(plan, row, stored, policy)
                try:
                    contained(PlayerEnv(env, player).play, job, True)
                except UnpaidCallError:
                    raise UsageError(
                        f"{store.folder} cannot go on, because an earlier release played it: in "
                        f"episode {label}/{row.seed}/{row.id} the model gets a prompt that it did "
                        "not get then. Finish it with that release, or choose another --out."
                    ) from None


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
