"""Running several generators side by side, each of which yields the futures that it waits for."""

from collections.abc import Callable, Collection, Generator, Iterable
from concurrent.futures import Future
from contextlib import ExitStack, closing
from functools import partial
from queue import SimpleQueue
from typing import Any, TypeVar

from jc_envs._util.interruption import next_from

Item = TypeVar("Item")
Result = TypeVar("Result")
Waits = Generator[Collection[Future[Any]], Any, Result]
"""Work that yields a future once, and is sent it when it is done."""


def each(
    items: Iterable[Item],
    start: Callable[[Item], Future[Result]],
    finish: Callable[[Item, Result], None],
) -> Waits[None]:
    """Start every item, and hand each result to `finish` as it comes, also when the run stops."""
    pending: dict[Future[Result], Item] = {}

    def collect(future: Future[Result]) -> None:
        finish(pending.pop(future), future.result())

    try:
        for item in items:
            future = start(item)
            pending[future] = item
            if future.done():
                collect(future)
        new = list(pending)
        while pending:
            collect((yield new))
            new = []
    finally:
        for future in [f for f in pending if f.done() and not f.cancelled() and not f.exception()]:
            collect(future)


def run_all(generators: Collection[Waits[None]]) -> None:
    """Go on with each generator whenever one of its futures is done, until all have ended.

    `concurrent.futures.wait` would not do: it locks every future, and a Ctrl-C in there leaves
    them locked, so that their pool never shuts down.
    """
    ready: SimpleQueue[tuple[Waits[None], Future[Any] | None]] = SimpleQueue()

    def wake(generator: Waits[None], done: Future[Any] | None) -> None:
        ready.put((generator, done))

    with ExitStack() as stack:
        for generator in generators:
            wake(stack.enter_context(closing(generator)), None)
        running = set(generators)
        while running:
            generator, done = next_from(ready)
            try:
                for future in generator.send(done):
                    future.add_done_callback(partial(wake, generator))
            except StopIteration:
                running.discard(generator)
