"""What every benchmark shares. A benchmark module has `run()`, which yields `Figure`s."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

SUPPORT = Path(__file__).parent.parent / "tests" / "support"
_SERVER = """
import sys
from mock_server import MockServer
def last_listed_action(prompt):
    return prompt.rpartition("Possible actions:")[2].strip().split("\\n\\n")[0].splitlines()[-1]
with MockServer(last_listed_action, latency=float(sys.argv[1])) as server:
    print(server.url, flush=True)
    sys.stdin.read()
"""


@dataclass(frozen=True)
class Figure:
    name: str
    value: float
    unit: str


def seconds(work: Callable[[], object], repeats: int = 1) -> float:
    """The shortest wall time of several runs."""
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return min(times)


def reference() -> Path:
    folder = os.environ.get("JC_ENVS_REFERENCE")
    if not folder:
        raise SystemExit("This benchmark needs the reference data. Set JC_ENVS_REFERENCE.")
    return Path(folder).resolve()


@contextmanager
def slow_server_url(latency: float = 0.1) -> Iterator[str]:
    """A loopback server that takes so many seconds a request, in a process of its own."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    command = [sys.executable, "-c", _SERVER, str(latency)]
    with subprocess.Popen(command, cwd=SUPPORT, **pipes) as server:
        yield server.stdout.readline().strip()


def show(figures: Iterable[Figure]) -> None:
    for figure in figures:
        value = f"{figure.value:,.0f}" if figure.value >= 100 else f"{figure.value:.3g}"
        print(f"{figure.name}: {value} {figure.unit}", flush=True)
