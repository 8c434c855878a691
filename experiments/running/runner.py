"""Playing a plan. `play` is the whole story, and `stream.py` tells that of one memory."""

from collections.abc import Sequence
from pathlib import Path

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
from ..planning.policies import Policy
from ..planning.protocols import Play
from .executors import start_executor
from .going_on import check_earlier_release, check_resume, join_run
from .preflight import check_model
from .run import Run
from .store import RunStore
from .stream import Stream
from .tally import Tally

STREAMS_PER_WORKER = 2
"""While one stream's memory learns, another keeps the worker busy."""


def play(plan: Plan, store: RunStore, *, progress: bool = True) -> None:
    """Play every episode that the plan asks for and the store lacks.

    A stream is one policy under one seed. Streams share nothing that alters a result, so the
    results do not depend on how many run at once, or on where the run was stopped.
    """
    spec = plan.spec
    check_resume(plan, store, spec.resume)
    asked = [(policy, seed) for seed in plan.seeds for policy in plan.policies]
    finished = [(policy, seed) for policy, seed in asked if store.is_finished(policy.label, seed)]
    unfinished = [stream for stream in asked if not store.is_finished(stream[0].label, stream[1])]
    reused = sum(store.extent(policy.label, seed)[0] for policy, seed in finished)

    if unfinished:
        check_earlier_release(plan, store)
        join_run(plan, store, spec.resume)
        check_model(plan, store, spec.workers)
        store.describe(added_to(store.earlier_description, plan.description))
        with (
            start_executor(
                plan, store.run_id, spec.executor, spec.workers, spec.ray_address
            ) as pool,
            progress_bar(plan.make_env.spec.id, _tasks(plan, unfinished), show=progress) as advance,
        ):
            tensorboard = Path(spec.tensorboard) if spec.tensorboard else None
            run = Run(plan, store, pool, Tally(advance, bool(plan.model)), tensorboard)
            streams = [Stream(run, policy, seed) for policy, seed in unfinished]
            if pool.parallel:
                _play_side_by_side(run, streams, STREAMS_PER_WORKER * spec.workers)
            else:
                for stream in streams:
                    stream.play()
        reused += run.tally.reused
    elif not store.is_from_earlier_release:
        # A setting that only the report reads may have changed.
        store.describe(added_to(store.description, plan.description))

    store.commit()
    if progress or reused:
        echo(f"{reused:,} stored episodes reused.", err=True)


def _play_side_by_side(run: Run, streams: Sequence[Stream], at_once: int) -> None:
    """Give each stream a thread. The first error stops them all, and is raised."""
    with thread_pool(at_once) as threads:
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


def _tasks(plan: Plan, streams: Sequence[tuple[Policy, int]]) -> int:
    """How many tasks the streams have in all. Every seed of a policy has the same number."""
    policies = {policy.label: policy for policy, _ in streams}
    each = {}
    for label, policy in policies.items():
        stages = plan.schedule(policy, plan.seeds[0])
        each[label] = sum(len(stage.jobs) for stage in stages if isinstance(stage, Play))
    return sum(each[policy.label] for policy, _ in streams)
