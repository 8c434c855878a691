"""This code beside the first release, on the same jobs. It needs the repository's history."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from .measure import SUPPORT, Figure, reference

sys.path.append(str(SUPPORT))

RELEASE = "877778d"
ROOT = Path(__file__).resolve().parent.parent
REPEATS = 2
COMMAND = "from jc_envs.scripts.main import main; main()"
OWN_LOOP = """
import gymnasium as gym
from jc_envs.wrappers import JointCorePruning
env = JointCorePruning(gym.make("JointCore-v0", horizon=0))
for seed in range(3000):
    env.step(env.reset(seed=seed)[0]["actions"][0])
"""
ALFWORLD = "ALFWorld-v0 --env-arg data_dir=../games --seeds 1 --rounds 2 --eval-tasks 60"
# In this order, since `report` reads what `compare` wrote.
JOBS = {
    "import jc_envs": ["import jc_envs"],
    "a loop of one's own over JointCorePruning": [OWN_LOOP],
    **{
        f"jc-envs {line.partition(' --env-arg')[0]}": [COMMAND, *line.split()]
        for line in (
            "--help",
            "compare",
            "report runs",
            "compare HiddenRule-v0 -p joint -p anti-persistence --seeds 2",
            "compare JointCore-v0 -p jointcore -p gallop -p ddmin --eval-tasks 400",
            f"compare {ALFWORLD}",
            "reproduce exact",
            "train mode --steps 200",
            "train selector --steps 20000",
        )
    },
}


def timed(code: Path, folder: Path, job: list[str]) -> tuple[float, float]:
    """The seconds until a new Python ends, and until it prints a table's heading of success."""
    started, first_table = time.perf_counter(), float("inf")
    with subprocess.Popen(
        [sys.executable, "-u", "-c", *job],
        cwd=folder,
        env={**os.environ, "PYTHONPATH": str(code), "PYTHONDONTWRITEBYTECODE": ""},
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    ) as process:
        for line in process.stdout:
            if b"success" in line:
                first_table = min(first_table, time.perf_counter() - started)
    if process.returncode:
        raise SystemExit(f"{job[1:] or job} failed with the code in {code}.")
    return time.perf_counter() - started, first_table


def run() -> Iterator[Figure]:
    from alfworld_games import unpack_reference

    with tempfile.TemporaryDirectory() as name:
        scratch, old = Path(name), Path(name, RELEASE)
        archive = subprocess.check_output(
            ["git", "archive", f"--prefix={RELEASE}/", RELEASE], cwd=ROOT
        )
        subprocess.run(["tar", "-x"], input=archive, cwd=scratch, check=True)
        unpack_reference(reference(), scratch / "games", train_every=10)
        for code in (old, ROOT):
            # This also compiles each side's modules, which is no part of a job.
            check = (
                f"import jc_envs.experiments.comparison as c; assert {str(code)!r} in c.__file__"
            )
            timed(code, scratch, [check])
        folders = [[Path(tempfile.mkdtemp(dir=scratch)) for _ in "ab"] for _ in range(REPEATS)]
        for title, job in JOBS.items():
            # The sides take turns, so that a busy spell meets both.
            turns = [(timed(old, a, job), timed(ROOT, b, job)) for a, b in folders]
            (before, table_before), (now, table_now) = map(min, zip(*turns, strict=True))
            yield Figure(f"{title}, {now:.1f} s", now / before, f"of {RELEASE}'s {before:.1f} s")
            if title == "jc-envs compare":
                yield Figure(f"  its first table ({RELEASE}: {table_before:.1f} s)", table_now, "s")
