"""The runner: the main job, workers, a slow server, and a long run."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from jc_envs.experiments import compare

from .measure import SUPPORT, Figure, reference, seconds, slow_server_url

sys.path.append(str(SUPPORT))

IMPORTS = ("jc_envs", "gymnasium")
LONG_RUN = """
import resource, sys
from jc_envs.experiments import compare
compare("HiddenRule-v0", ["anti-persistence"], rounds=int(sys.argv[1]), train_tasks=990,
        eval_tasks=100, seeds=1, out="run", progress=False)
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)
"""


def python(*arguments: object) -> tuple[float, str]:
    """The wall time and the output of a new Python in an empty folder."""
    with tempfile.TemporaryDirectory() as folder:
        started = time.perf_counter()
        done = subprocess.run(
            [sys.executable, *map(str, arguments)], cwd=folder, capture_output=True, check=True
        )
        return time.perf_counter() - started, done.stdout.decode()


def command(*arguments: object) -> float:
    return python("-c", "from jc_envs.scripts.main import main; main()", *arguments)[0]


def main_job() -> Iterator[Figure]:
    ours, theirs = (seconds(partial(python, "-c", f"import {name}"), 9) for name in IMPORTS)
    yield Figure("import jc_envs against import gymnasium", ours / theirs, "times as long")
    yield Figure("jc-envs compare", command("compare"), "s")
    yield Figure("its pruning half", command("compare", "JointCore-v0"), "s")


def processes() -> Iterator[Figure]:
    from alfworld_games import unpack_reference

    with tempfile.TemporaryDirectory() as folder:
        data = unpack_reference(reference(), Path(folder), train_every=1)
        run = "compare", "ALFWorld-v0", f"--env-arg=data_dir={data}"
        one, two = (command(*run, "--workers", count) for count in (1, 2))
    yield Figure("five memories on ALFWorld, 1 worker", one, "s")
    yield Figure("the same, 2 workers against 1", one / two, "times as fast")


def slow_server() -> Iterator[Figure]:
    def episodes_a_second(workers: int, tasks: int) -> float:
        options = {"base_url": url, "cache_dir": Path(cache, str(tasks)), "seeds": 1}
        options |= {"model": "openai:mock", "workers": workers, "progress": False}
        return tasks / seconds(lambda: compare("JointCore-v0", "full", eval_tasks=tasks, **options))

    with slow_server_url() as url, tempfile.TemporaryDirectory() as cache:
        episodes_a_second(1, 1)  # The client's import is no part of either side.
        ratio = episodes_a_second(32, 512) / episodes_a_second(1, 16)
    yield Figure("100 ms server, 32 episodes at once against 1", ratio, "times as fast")


def long_run() -> Iterator[Figure]:
    (short, _), (long, megabytes) = (python("-c", LONG_RUN, rounds) for rounds in (10, 101))
    yield Figure("100,090 episodes, peak memory", float(megabytes), "MB")
    yield Figure("their time an episode", long / 100_090 * 1000, "ms")
    yield Figure("the same against 10,000 episodes", (long / 100_090) / (short / 10_000), "times")


def run() -> Iterator[Figure]:
    for part in (main_job, processes, slow_server, long_run):
        yield from part()
