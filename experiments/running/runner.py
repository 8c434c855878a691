"""Playing a plan. `play` is the whole story, and `stream.py` tells that of one memory."""

from collections.abc import Sequence
from itertools import product

from jc_envs._util.interruption import (
    SECONDS_TO_WIND_DOWN,
    as_they_finish,
    interrupt_calls,
    thread_pool,
)
from jc_envs._util.progress import progress as progress_bar
from jc_envs._util.terminal import echo

from ..planning.continuing import added_to
from ..planning.plan import Plan
from ..planning.policies import PlannedPolicy
from ..planning.protocols import Play
from .executors import start_executor
from .preflight import check_earlier_release, check_model, check_resume, join_run
from .run import LiveRun
from .store import RunStore
from .stream import PolicyStream
from .tally import RunTally

STREAMS_PER_WORKER = 2
"""While one stream's memory learns, another keeps the worker busy."""


def play(plan: Plan, store: RunStore, *, progress: bool = True) -> None:
    """Play every episode that the plan asks for and the store lacks.

    A stream is one policy under one seed. Streams share nothing that alters a result, so the
    results do not depend on how many run at once, or on where the run was stopped.
    """
    check_resume(plan, store)
    reused, unfinished = 0, []
    for seed, policy in product(plan.seeds, plan.policies):
        if store.is_finished(policy.label, seed):
            reused += store.extent(policy.label, seed)[0]
        else:
            unfinished.append((policy, seed))

    if unfinished:
        check_earlier_release(plan, store)
        join_run(plan, store)
        check_model(plan, store)
    # An earlier release's finished run stays as it is. In ours, a setting that only the report
    # reads may have changed.
    if unfinished or not store.is_from_earlier_release:
        store.describe(added_to(store.earlier_description, plan.description))
    if unfinished:
        reused += _play_streams(plan, store, unfinished, progress)

    store.commit()
    if progress or reused:
        echo(f"{reused:,} stored episodes reused.", err=True)


def _play_streams(
    plan: Plan, store: RunStore, unfinished: Sequence[tuple[PlannedPolicy, int]], progress: bool
) -> int:
    """Play the streams to their ends, and return how many stored episodes they reused."""
    with (
        start_executor(plan, store.run_id) as executor,
        progress_bar(plan.about.env, _tasks(plan, unfinished), show=progress) as advance,
    ):
        run = LiveRun(plan, store, executor, RunTally(advance, bool(plan.model)))
        streams = [PolicyStream(run, policy, seed) for policy, seed in unfinished]
        if executor.parallel:
            _play_side_by_side(run, streams)
        else:
            for stream in streams:
                stream.play()
    return run.tally.reused


def _play_side_by_side(run: LiveRun, streams: Sequence[PolicyStream]) -> None:
    """Give each stream a thread. The first error stops them all, and is raised."""
    with thread_pool(STREAMS_PER_WORKER * run.plan.spec.workers) as threads:
        try:
            for ended in as_they_finish([threads.submit(stream.play) for stream in streams]):
                ended.result()
        except BaseException as error:
            threads.close()
            run.executor.stop()
            if not isinstance(error, Exception):  # Ctrl-C waits for no server and no plug-in.
                interrupt_calls()
                threads.join(SECONDS_TO_WIND_DOWN)
            raise


def _tasks(plan: Plan, streams: Sequence[tuple[PlannedPolicy, int]]) -> int:
    """How many tasks the streams have in all. Every seed of a policy has the same number."""
    policies = {policy.label: policy for policy, _ in streams}
    each = {}
    for label, policy in policies.items():
        stages = plan.schedule(policy, plan.seeds[0])
        each[label] = sum(len(stage.jobs) for stage in stages if isinstance(stage, Play))
    return sum(each[policy.label] for policy, _ in streams)
