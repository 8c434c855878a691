import functools
import json
import os
import random
import resource
import signal
import sqlite3
import subprocess
import time
from collections import Counter
from contextlib import closing
from pathlib import Path

import lab
import psutil
import pytest
from mock_server import MockServer

from jc_envs import ModelUnavailableError, UsageError
from jc_envs.experiments import compare

STATED = {"/v1/models": {"data": [{"id": "mock", "max_model_len": 8192}]}}
SMALL = {"demos": 0, "rounds": 2, "train_tasks": 15, "seeds": 2}
WITH_LAB = {**os.environ, "PYTHONPATH": str(Path(lab.__file__).parent)}
doors = functools.partial(compare, "Doors-v0", actor=lab.reader, progress=False, resume=True)


def summary(folder):
    return (folder / "summary.json").read_bytes()


def stored_episodes(folder):
    try:
        with closing(sqlite3.connect(f"file:{folder}/run.sqlite?mode=rw", uri=True)) as db:
            return db.execute("SELECT count(*) FROM episodes").fetchone()[0]
    except sqlite3.OperationalError:
        return 0


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def assert_all_end(processes):
    def ended(process):
        try:
            return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    wait_until(lambda: all(map(ended, processes)), 30)


@pytest.fixture
def faults(tmp_path, monkeypatch):
    (tmp_path / "faults").mkdir()
    monkeypatch.setenv("LAB_FAULTS", str(tmp_path / "faults"))
    return tmp_path / "faults"


def test_adding_policies_and_seeds_gives_what_one_run_would(tmp_path):
    both = ["none", "anti-persistence"]
    doors(both, out=tmp_path / "whole", **SMALL)
    doors(both[:1], out=tmp_path / "grown", **SMALL | {"seeds": 1})
    doors(both, out=tmp_path / "grown", **SMALL)
    for name in ("summary.json", "episodes.csv"):
        assert (tmp_path / "grown" / name).read_bytes() == (tmp_path / "whole" / name).read_bytes()


@pytest.mark.parametrize(
    ("policies", "change", "named"),
    [
        (["mine=trajectory"], {"rounds": 3}, "rounds was 2 and is now 3"),
        (["mine=trajectory"], {"env_args": {"greeting": "Hi."}}, "greeting was not set"),
        (["mine=trajectory"], {"config": {"memory": {"gamma": 0.9}}}, "gamma was 0.998"),
        (["mine=joint"], {}, "memory was 'trajectory' and is now 'joint'"),
    ],
)
def test_a_change_that_would_alter_results_is_refused(tmp_path, policies, change, named):
    doors(["mine=trajectory"], out=tmp_path, **SMALL)
    before = summary(tmp_path)
    with pytest.raises(UsageError, match=named):
        doors(policies, out=tmp_path, **SMALL | change)
    assert summary(tmp_path) == before


def test_a_newer_or_damaged_run_is_refused(tmp_path):
    doors(["none"], out=tmp_path)
    with closing(sqlite3.connect(tmp_path / "run.sqlite")) as db:
        db.execute("PRAGMA user_version = 99")
    with pytest.raises(UsageError, match="Upgrade jc-envs"):
        doors(["none"], out=tmp_path)
    (tmp_path / "run.sqlite").write_text("no database " * 100)
    with pytest.raises(UsageError, match="damaged"):
        doors(["none"], out=tmp_path)


@pytest.mark.parametrize("fault", ["test-03", "train-04", "learn"])
def test_a_crash_is_no_failure_and_is_tried_again(tmp_path, faults, fault):
    policies = {"notes": (lab.Notes, lab.keep_last), "bandit": "anti-persistence"}
    doors(policies, out=tmp_path / "clean", **SMALL)
    (faults / fault).touch()
    row, _ = doors(policies, out=tmp_path / "run", **SMALL)
    assert row["errors"] >= 2
    assert row["episodes"] == {"test-03": 22, "train-04": 24, "learn": 0}[fault]
    assert "errors" in " ".join(json.loads(summary(tmp_path / "run"))["notes"])
    (faults / fault).unlink()
    doors(policies, out=tmp_path / "run", **SMALL)
    assert summary(tmp_path / "run") == summary(tmp_path / "clean")
    saved = [(tmp_path / f"{n}/memories/bandit-seed0.json").read_bytes() for n in ("run", "clean")]
    assert saved[0] == saved[1]


@pytest.mark.parametrize("workers", [1, 4])
def test_an_outage_stops_the_run_and_is_never_an_outcome(tmp_path, workers):
    def run(server, name):
        config = {"model": {"max_retries": 0, "cache": False}}
        options = {"model": "openai:mock", "base_url": server.url, "workers": workers}
        options["resume"] = True
        compare("Doors-v0", ["joint"], out=tmp_path / name, config=config, **options, **SMALL)

    with MockServer("red") as server:
        run(server, "clean")
    with MockServer("red", faults=[None] * 40 + [503] * 99) as down:
        with pytest.raises(ModelUnavailableError):
            run(down, "run")
        kept = stored_episodes(tmp_path / "run")
    with MockServer("red") as moved:
        run(moved, "run")
    assert kept >= 20
    assert len(moved.requests) <= len(server.requests) - kept
    assert summary(tmp_path / "run") == summary(tmp_path / "clean")


def test_a_call_limit_stops_cleanly_and_the_key_is_stored_nowhere(cli, tmp_path):
    env = {**WITH_LAB, "OPENAI_API_KEY": "sk-very-secret"}
    with MockServer("red", pages=STATED) as server:
        command = "compare", "lab:Doors-v0", "-p", "none", "--out", "run", "--cache-dir", "cache"
        command += "--model", "openai:mock", "--base-url", server.url
        stopped = cli(*command, "--max-calls", 10, code=75, env=env)
        assert len(server.requests) == 10
        cli(*command, "--resume", env=env)
        assert len(server.requests) == 36
    assert "run the same command" in stopped.stderr
    assert not any(b"very-secret" in p.read_bytes() for p in tmp_path.rglob("*") if p.is_file())


def test_a_full_disk_keeps_what_was_finished(cli, tmp_path):
    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (250_000, 250_000))

    command = "compare", "lab:Doors-v0", "-p", "trajectory", "--env-arg", "seconds=0.005"
    command += "--seeds", 1, "--out"
    stopped = cli(*command, "run", code=75, env=WITH_LAB, preexec_fn=small_disk)
    assert "space" in stopped.stderr
    assert 0 < stored_episodes(tmp_path / "run") < 312
    cli(*command, "run", "--resume", env=WITH_LAB)
    cli(*command, "clean", env=WITH_LAB)
    assert summary(tmp_path / "run") == summary(tmp_path / "clean")


@pytest.mark.parametrize(("stop", "workers"), [(signal.SIGINT, 2), (signal.SIGTERM, 1)])
def test_a_signal_stops_the_run_and_a_second_process_is_refused(program, tmp_path, stop, workers):
    command = [program, "compare", "lab:Doors-v0", "-p", "none", "--env-arg", "seconds=0.3"]
    command += ["--seeds", "100", "--workers", str(workers), "--out", str(tmp_path)]
    options = {"env": WITH_LAB, "stderr": subprocess.PIPE, "text": True, "start_new_session": True}
    with subprocess.Popen(command, **options) as run:
        try:
            wait_until(lambda: stored_episodes(tmp_path))
            with pytest.raises(UsageError, match="Another process"):
                doors(["none"], out=tmp_path)
            children = psutil.Process(run.pid).children(recursive=True)
            os.killpg(run.pid, stop)
            said = run.communicate(timeout=30)[1]
        finally:
            run.kill()
    assert run.returncode == 75
    assert "run the same command" in said and "Traceback" not in said
    assert_all_end(children)


def test_workers_end_when_the_run_is_killed(program, tmp_path):
    command = [program, "compare", "lab:Doors-v0", "-p", "none", "--env-arg", "seconds=0.3"]
    with subprocess.Popen([*command, "--workers", "2", "--out", tmp_path], env=WITH_LAB) as run:
        wait_until(lambda: stored_episodes(tmp_path))
        children = psutil.Process(run.pid).children(recursive=True)
        run.kill()
    assert len(children) >= 2
    assert_all_end(children)


def test_a_run_killed_again_and_again_pays_for_no_cached_reply_twice(program, tmp_path):
    kills, chance = int(os.environ.get("JC_ENVS_KILLS", 3)), random.Random(0)

    def start(server, name):
        command = (
            f"compare lab:Doors-v0 -p anti-persistence -p joint+gallop --out {name} --seeds 1 "
            f"--demos 3 --rounds 3 --train-tasks 10 --workers 2 --cache-dir {name}-cache "
            f"--model openai:mock --base-url {server.url} --resume"
        )
        return subprocess.Popen([program, *command.split()], cwd=tmp_path, env=WITH_LAB)

    def reply(prompt):
        return lab.DOORS[len(prompt) % 3]

    with MockServer(reply) as clean:
        assert start(clean, "clean").wait() == 0
    with MockServer(reply, latency=0.01) as server:
        for moment in sorted(chance.sample(range(1, len(clean.requests) * 9 // 10), kills)):
            goal = max(moment, len(server.requests) + 1)
            run = start(server, "run")
            wait_until(lambda goal=goal: len(server.requests) >= goal)
            run.kill()
            run.wait()
        assert start(server, "run").wait() == 0
    assert summary(tmp_path / "run") == summary(tmp_path / "clean")
    # Only those in flight at a kill come again: the two workers', and one of a memory that learns.
    assert (Counter(server.prompts) - Counter(clean.prompts)).total() <= 3 * kills
