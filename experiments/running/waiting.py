"""Running several generators side by side, each of which yields the futures that it waits for."""

from collections.abc import Callable, Collection, Generator, Iterable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import ExitStack, closing
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")
Waits = Generator[Collection[Future[Any]], None, Result]


def each(
    items: Iterable[Item],
    start: Callable[[Item], Future[Result]],
    finish: Callable[[Item, Result], None],
) -> Waits[None]:
    """Start every item, and hand each result to `finish` as it comes, also when the run stops."""
    pending: dict[Future[Result], Item] = {}

    def collect(futures: Iterable[Future[Result]]) -> None:
        for future in [future for future in futures if future.done()]:
            finish(pending.pop(future), future.result())

    try:
        for item in items:
            future = start(item)
            pending[future] = item
            collect([future])
        while pending:
            yield list(pending)
            collect(pending)
    finally:
        collect(f for f in pending if f.done() and not f.cancelled() and not f.exception())


def run_all(generators: Iterable[Waits[None]]) -> None:
    """Go on with each generator whenever one of its futures is done, until all have ended."""
    with ExitStack() as stack:
        waiting: dict[Waits[None], Collection[Future[Any]]] = {
            stack.enter_context(closing(generator)): () for generator in generators
        }
        while waiting:
            for generator, futures in list(waiting.items()):
                if not futures or any(future.done() for future in futures):
                    try:
                        waiting[generator] = next(generator)
                    except StopIteration:
                        del waiting[generator]
            wait({f for futures in waiting.values() for f in futures}, return_when=FIRST_COMPLETED)
