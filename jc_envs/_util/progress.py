"""Progress on standard error: a bar in a terminal, and plain lines in a log."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

from .terminal import echo, printable, visible

SECONDS_BETWEEN_LINES = 10.0


@contextmanager
def progress(title: str, total: float, *, show: bool = True) -> Iterator[Callable[..., None]]:
    """Yield ``advance(amount=1, note="")``. With ``timed=False``, work was done earlier."""
    console = Console(stderr=True)
    columns = TextColumn("{task.description}", markup=False), BarColumn(bar_width=20)
    bar = Progress(
        *columns,
        TextColumn("{task.fields[status]}", markup=False),
        console=console,
        transient=True,
        disable=not (show and console.is_terminal),
    )
    task = bar.add_task(printable(visible(title), sys.stderr), total=total, status="")
    started = last_update = time.monotonic()
    interval = 0.1 if console.is_terminal else SECONDS_BETWEEN_LINES
    done = done_now = 0.0

    def advance(amount: float = 1, note: str = "", *, timed: bool = True) -> None:
        nonlocal done, done_now, last_update
        done += amount
        if timed:
            done_now += amount
        now = time.monotonic()
        if not show or now - last_update < interval:
            return
        last_update = now
        status = f"{done:,.0f}/{total:,.0f}"
        if done_now:
            left = timedelta(seconds=round(max(total - done, 0) * (now - started) / done_now))
            status += f", {left} left"
        if note:
            status += f", {note}"
        if console.is_terminal:
            bar.update(task, completed=done, status=printable(visible(status), sys.stderr))
        else:
            echo(visible(f"{title}: {status}"), err=True)

    if bar.disable:
        yield advance
    else:
        with bar:
            yield advance
