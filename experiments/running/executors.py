"""Where jobs run: here, in threads, in processes, or on Ray. Each gives standard futures."""

import os
import signal
import threading
import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Future
from contextlib import closing, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from importlib.util import find_spec
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

import cloudpickle
import psutil

from jc_envs import UsageError
from jc_envs._util.interruption import LONGEST_SLEEP, thread_pool
from jc_envs.errors import require, unknown

from ..planning.plan import Plan
from .worker import Worker

EXECUTORS = ("auto", "threads", "processes", "ray")
Item = TypeVar("Item")
Result = TypeVar("Result")
Start = Callable[..., Future[Any]]


def _at_once(work: Callable[..., Result], *arguments: Any) -> Future[Result]:
    future: Future[Result] = Future()
    future.set_result(work(*arguments))
    return future


@dataclass(frozen=True)
class Executor:
    """Starts work and waits for it.

    Attributes:
        worker: This process's worker. Other processes have copies of it.
        submit: ``submit(Worker.play, ...)`` starts that method on some worker.
        nearby: ``nearby(function, ...)`` starts a function in this process, where the memories are.
        parallel: Whether submitted work runs while the caller goes on.
        remote: Whether submitted work crosses to another process.
    """

    worker: Worker
    submit: Start
    nearby: Start = _at_once
    parallel: bool = True
    remote: bool = False

    @property
    def recalls_in_threads(self) -> bool:
        return self.nearby is not _at_once

    def each(
        self,
        items: Iterable[Item],
        start: Callable[[Item], Future[Result]],
        finish: Callable[[Item, Result], None],
    ) -> None:
        """Start every item, and hand each result to `finish` as it comes, also if the run stops."""
        pending: dict[Future[Result], Item] = {}
        done: SimpleQueue[Future[Result]] = SimpleQueue()
        try:
            for item in items:
                self.check()
                future = start(item)
                if future.done():
                    finish(item, future.result())
                else:
                    pending[future] = item
                    future.add_done_callback(done.put)
            while pending:
                self.check()
                with suppress(Empty):
                    future = done.get(timeout=LONGEST_SLEEP)
                    finish(pending.pop(future), future.result())
        finally:
            for future, item in pending.items():
                if future.done() and not future.cancelled() and not future.exception():
                    finish(item, future.result())

    def call(self, method: Callable[..., Result], *arguments: Any) -> Result:
        """Submit one piece of work, and wait for its result."""
        results: list[Result] = []
        self.each(
            [method],
            lambda method: self.submit(method, *arguments),
            lambda _, result: results.append(result),
        )
        return results[0]

    def stop(self) -> None:
        self.worker.stop()

    def check(self) -> None:
        """Raise `Abandoned` if the run has stopped."""
        self.worker.check()


def check_executor(name: str, workers: int, ray_address: str | None) -> None:
    if name not in EXECUTORS:
        raise unknown("executor", name, EXECUTORS)
    if isinstance(workers, bool) or not isinstance(workers, int) or not 1 <= workers <= 1024:
        raise UsageError(f"workers is {workers!r}. Give a whole number from 1 to 1024.")
    if ray_address and name != "ray":
        raise UsageError("A Ray address needs the Ray executor. Add --executor ray.")
    # Ray reads its settings on import, so it is only looked for here.
    if name == "ray" and not find_spec("ray"):
        require("ray", "ray")


@contextmanager
def start_executor(plan: Plan, run_id: str | None) -> Iterator[Executor]:
    """Start the workers. ``auto`` takes threads where the model answers many calls at once."""
    name, workers = plan.spec.executor, plan.spec.workers
    worker = Worker(plan.make_env, plan.make_training_env, plan.players, run_id)
    served = bool(plan.model and plan.model.concurrent)
    with closing(worker), thread_pool(workers) as threads:

        def in_a_thread(method: Callable[..., Any], *arguments: Any) -> Future[Any]:
            return threads.submit(method, worker, *arguments)

        nearby: Start = threads.submit if served and workers > 1 else _at_once
        if name == "ray":
            with _ray(worker, workers, plan.spec.ray_address) as submit:
                yield Executor(worker, submit, nearby, remote=True)
        elif name == "auto" and workers == 1:
            yield Executor(worker, worker.do_now, parallel=False)
        elif name == "threads" or (name == "auto" and served):
            yield Executor(worker, in_a_thread, nearby)
        else:
            with _processes(worker, workers) as submit:
                yield Executor(worker, submit, nearby, remote=True)


@contextmanager
def _processes(worker: Worker, count: int) -> Iterator[Start]:
    import loky

    key = uuid.uuid4().hex
    threads_each = os.environ.get("OMP_NUM_THREADS") or str(max(loky.cpu_count() // count, 1))
    pool = loky.ProcessPoolExecutor(
        count,
        initializer=_start_process,
        initargs=(key, _pickled(worker), os.getpid()),
        env={"OMP_NUM_THREADS": threads_each},
    )
    try:
        yield lambda *job: pool.submit(_do, key, b"", *job)
    except BrokenExecutor as error:
        raise ChildProcessError(
            "A worker process died, perhaps for lack of memory. Try fewer --workers."
        ) from error
    finally:
        pool.shutdown(kill_workers=True)


@contextmanager
def _ray(worker: Worker, count: int, address: str | None) -> Iterator[Start]:
    from .private_ray import private_ray

    address = address or os.environ.get("RAY_ADDRESS")
    handler = signal.getsignal(signal.SIGTERM)
    with nullcontext() if address else private_ray():
        ray = require("ray", "ray")
        if ours := not ray.is_initialized():
            local = {} if address else {"num_cpus": count, "include_dashboard": False}
            ray.init(address or "local", logging_level="ERROR", **local)
    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, handler)  # Ray's own would end the process at once.
    try:
        key, stored = uuid.uuid4().hex, ray.put(_pickled(worker))
        do = ray.remote(max_retries=10)(_do)
        yield lambda *job: do.remote(key, stored, *job).future()
    except ray.exceptions.RayTaskError as error:
        raise error.cause from None
    except ray.exceptions.RayError as error:
        raise ChildProcessError(f"Ray could not finish an episode: {error}") from error
    finally:
        if ours:
            ray.shutdown()


def _pickled(worker: Worker) -> bytes:
    try:
        return bytes(cloudpickle.dumps(worker))
    except Exception as error:
        raise UsageError(
            f"The env, actor or pruner cannot be sent to another process ({error}). "
            "Open files and connections inside it when first used, or use --executor threads."
        ) from error


_workers: dict[str, Worker] = {}


def _do(key: str, pickled: bytes, method: Callable[..., Result], *arguments: Any) -> Result:
    return method(_worker(key, pickled), *arguments)


def _worker(key: str, pickled: bytes) -> Worker:
    """One per process, for as long as the same run sends jobs."""
    if key not in _workers:
        while _workers:
            _workers.popitem()[1].close()
        _workers[key] = cloudpickle.loads(pickled)
    return _workers[key]


def _start_process(key: str, pickled: bytes, parent: int) -> None:
    # The terminal sends Ctrl-C to every process, and only the parent is to act on it.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with, args=(psutil.Process(parent),), daemon=True).start()
    _worker(key, pickled)


def _end_with(parent: psutil.Process) -> None:
    """A parent that gets SIGKILL cannot stop its workers."""
    while os.getppid() == parent.pid and parent.is_running():
        time.sleep(0.2)
    os._exit(1)
