"""Ctrl-C ends a command whatever its threads are doing, and never waits for a server."""

import signal
import subprocess
import threading
import time
from contextlib import contextmanager

import pytest
from mock_server import MockServer

PLUG_INS = """
import pathlib, signal, threading, time

def wait_until(name):
    while not pathlib.Path(name).exists():
        time.sleep(0.01)

class Late:
    def __init__(self, model):
        self.model = model

    def learn(self, episodes):
        pass

    def recall(self, task):
        pathlib.Path("waiting").touch()
        wait_until("stopped")
        self.model.generate("late")
        return []

def signal_elsewhere():
    wait_until("signal")
    signal.raise_signal(signal.SIGINT)

threading.Thread(target=signal_elsewhere, daemon=True).start()

def stuck(observation, history, seed):
    pathlib.Path("waiting").touch()
    wait_until("never")

class Stuck(Late):
    def learn(self, episodes):
        stuck(*range(3))

class Plain(Late):
    def recall(self, task):
        return []
"""
COMPARE = "compare JointCore-OR-v0 --context-size 4096 --max-calls 99"
CHECKED = 5  # The calls that test the model, and whether its server cuts prompts.


@pytest.fixture
def start(program, tmp_path):
    """Run a command against a server that answers some requests, and hangs on all later ones."""
    (tmp_path / "plug_ins.py").write_text(PLUG_INS)

    @contextmanager
    def started(arguments, answered):
        with MockServer("hang", faults=["Action: CONTINUE"] * answered) as server:
            options = f"--out run --cache-dir replies --model openai:hangs --base-url {server.url}"
            command = [program, *arguments.split(), *options.split()]
            with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as run:
                deadline = threading.Timer(100, run.kill)
                deadline.start()
                try:
                    yield run, server
                finally:
                    deadline.cancel()
                    run.kill()

    return started


def wait_until(condition, run):
    while not condition():
        assert run.poll() is None, run.stderr.read()
        time.sleep(0.001)


def assert_stopped(run):
    assert "same command" in run.stderr.read()
    assert run.wait() == 75


@pytest.mark.parametrize(
    ("arguments", "answered"),
    [
        (f"{COMPARE} -p full --workers 4", 0),
        (f"{COMPARE} -p full --workers 4", CHECKED),
        (f"{COMPARE} -p leave-one-out", CHECKED + 3),
        ("reproduce model --tasks 27 --workers 4 --max-calls 99", 0),
    ],
    ids=["the check", "episodes", "a search's queries", "a study's tasks"],
)
def test_it_does_not_wait_for_requests(start, arguments, answered):
    with start(arguments, answered) as (run, server):
        wait_until(lambda: len(server.requests) > answered, run)
        run.send_signal(signal.SIGINT)
        assert_stopped(run)


@pytest.mark.parametrize(("workers", "answered"), [(1, 0), (4, 0), (4, CHECKED)])
def test_it_is_noticed_even_if_it_wakes_no_main_thread(start, workers, answered, tmp_path):
    """As when it comes just before that thread sleeps. Here another thread takes it."""
    with start(f"{COMPARE} -p py:plug_ins.Plain --workers {workers}", answered) as (run, server):
        wait_until(lambda: len(server.requests) > answered, run)
        time.sleep(1)
        (tmp_path / "signal").touch()
        assert_stopped(run)


def test_a_thread_that_was_between_calls_makes_no_other(start, tmp_path):
    with start(f"{COMPARE} -p py:plug_ins.Late --workers 4", CHECKED) as (run, server):
        wait_until((tmp_path / "waiting").exists, run)
        run.send_signal(signal.SIGINT)
        assert any("same command" in line for line in run.stderr)
        (tmp_path / "stopped").touch()
        assert run.wait() == 75 and "late" not in server.prompts


@pytest.mark.parametrize("plug_in", ["-p py:plug_ins.Stuck", "-p none --actor py:plug_ins.stuck"])
def test_it_does_not_wait_for_a_plug_in_that_hangs_in_a_thread(program, tmp_path, plug_in):
    (tmp_path / "plug_ins.py").write_text(PLUG_INS)
    command = [program, *f"compare HiddenRule-v0 {plug_in} --workers 2 --executor threads".split()]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as run:
        try:
            wait_until((tmp_path / "waiting").exists, run)
            run.send_signal(signal.SIGINT)
            assert run.wait(100) == 75
        finally:
            run.kill()
