"""The report of a 50,000-episode run: its size, and the time to write, open and search it."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from tests.support.report_browser import CHROMIUM, chromium

from .measure import Figure, seconds, show

POLICIES = ("full", "random", "top-k", "oracle", "jointcore")
TASKS, SEEDS = 5000, 2
PROGRAM = str(Path(sys.executable).with_name("jc-envs"))


def _usage(*arguments: str) -> tuple[float, float]:
    """The CPU seconds and peak megabytes of one command."""
    process = subprocess.Popen([PROGRAM, *arguments], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"jc-envs {arguments[0]} failed.")
    megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    return usage.ru_utime + usage.ru_stime, megabytes


def run() -> Iterator[Figure]:
    if not CHROMIUM:
        raise SystemExit("This benchmark needs chromium on the PATH.")
    name = f"report of {len(POLICIES) * TASKS * SEEDS:,} episodes"
    with tempfile.TemporaryDirectory() as folder:
        sizes = f"--eval-tasks={TASKS}", f"--seeds={SEEDS}"
        policies = (f"--policy={policy}" for policy in POLICIES)
        playing, _ = _usage("compare", "JointCore-v0", *policies, *sizes, "--out", folder)
        page = Path(folder, "report.html")
        page.unlink()
        writing, peak = _usage("report", folder)
        yield Figure(f"{name}: size", page.stat().st_size / 1e6, "MB")
        yield Figure(f"{name}: `jc-envs report`", writing, "CPU s")
        yield Figure(f"{name}: `jc-envs report` against the run", writing / playing, "times")
        yield Figure(f"{name}: peak memory of `jc-envs report`", peak, "MB")
        with chromium() as browser:
            tab = browser.new_page()

            def open_page() -> None:
                tab.goto(page.as_uri())
                tab.wait_for_selector("#reader .pane")

            yield Figure(f"{name}: opening it", seconds(open_page), "s")
            search = seconds(lambda: tab.fill("[name=text]", "checksum"))
            yield Figure(f"{name}: a text search", search, "s")


if __name__ == "__main__":
    show(run())
