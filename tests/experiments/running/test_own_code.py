"""Episodes that rest on a user's code, or on unknown weights, are reused only if they say so."""

import functools
import itertools
import json
import os
import random
from pathlib import Path

import lab
import pytest
from mock_server import MockServer

from jc_envs import Record, Scene, UsageError
from jc_envs.experiments import compare

SMALL = {"demos": 3, "rounds": 2, "train_tasks": 6, "seeds": 2}
doors = functools.partial(compare, "Doors-v0", actor=lab.reader, progress=False, **SMALL)
rules = functools.partial(compare, "HiddenRule-v0", progress=False, eval_tasks=4, **SMALL)


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def stop_after(calls, function):
    """The function, which presses Ctrl-C once."""
    counter = itertools.count(1)

    def stopping(*arguments):
        if next(counter) == calls:
            raise KeyboardInterrupt
        return function(*arguments)

    return stopping


class Empty:
    def learn(self, episodes):
        pass

    def recall(self, task):
        return []


@pytest.mark.parametrize(
    "run",
    [
        functools.partial(doors, ["none"], actor=None),
        functools.partial(rules, ["none"], actor=lambda seen, history, seed: seen["actions"][0]),
        functools.partial(rules, {"mine": Empty}),
        functools.partial(rules, {"mine": ("trajectory", lambda records, sufficient: records)}),
    ],
    ids=["env", "actor", "memory", "pruner"],
)
def test_without_the_flag_nothing_is_reused_and_nothing_is_lost(run, tmp_path, capsys):
    first, before = run(out=tmp_path), files(tmp_path)
    for more in ({}, {"seeds": 3}):
        with pytest.raises(UsageError, match=r"--resume.*another --out"):
            run(out=tmp_path, **more)
    assert files(tmp_path) == before
    assert run(out=tmp_path, resume=True) == first
    assert "stored episodes reused" in capsys.readouterr().err
    assert run(out=tmp_path, resume=True, seeds=3) == run(seeds=3)


def test_a_stored_policy_of_ones_own_needs_the_flag_although_it_is_not_asked_for(tmp_path):
    rules(["none"], out=tmp_path)
    rules(["none"], out=tmp_path, seeds=3)
    rules({"mine": Empty}, out=tmp_path)
    with pytest.raises(UsageError, match=r"Empty.*--resume"):
        rules(["trajectory"], out=tmp_path)
    assert len(rules(["trajectory"], out=tmp_path, resume=True)) == 3


def test_with_the_flag_no_stored_episode_is_played_again_even_after_an_edit(tmp_path):
    calls = []
    first = doors(["none"], actor=lambda *asked: lab.reader(*asked), out=tmp_path)
    again = doors(["none"], actor=lambda *asked: calls.append(asked), out=tmp_path, resume=True)
    assert (again, calls) == (first, [])


def test_an_env_that_never_repeats_itself_goes_on(tmp_path, monkeypatch):
    def start(self, task_id):
        self.door = random.SystemRandom().choice(lab.DOORS)
        return f"Let in the guest{os.urandom(4).hex()} now", Scene(os.urandom(4).hex(), lab.DOORS)

    monkeypatch.setattr(lab.Doors, "start", start)
    decisions = []
    actor = stop_after(30, lambda *asked: decisions.append(asked) or "red")
    with pytest.raises(KeyboardInterrupt) as stop:
        doors({"mine": lab.Notes}, actor=actor, out=tmp_path)
    assert "--resume" in stop.value.__notes__[0]
    [row] = doors({"mine": lab.Notes}, actor=actor, out=tmp_path, resume=True)
    assert (row["episodes"], row["unranked"], len(decisions)) == (24, None, 48)


@pytest.mark.parametrize("every_step", [False, True])
def test_a_memory_that_takes_note_of_its_training_recalls_is_rebuilt(tmp_path, every_step):
    class Counting(Empty):
        recalls_every_step, asked = every_step, 0

        def recall(self, task):
            self.asked += task.training
            return [Record("count", "x" * self.asked)]

    run = functools.partial(doors, {"mine": Counting}, actor=stop_after(9, lab.reader))
    with pytest.raises(KeyboardInterrupt):
        run(out=tmp_path)
    assert run(out=tmp_path, resume=True) == run()


def test_a_memory_is_rebuilt_from_the_runs_own_replies_or_not_at_all(tmp_path):
    wording, stops = ["Sum up."], []

    class Asker(Empty):
        def __init__(self, model):
            self.model = model

        def learn(self, episodes):
            self.model.generate(f"{wording[0]} {episodes[0].id}")
            if episodes[0].round == 2 and not stops:
                stops.append(1)
                raise KeyboardInterrupt

    with MockServer("red") as server:
        options = {"model": "openai:mock", "base_url": server.url, "cache_dir": tmp_path / "cache"}
        run = functools.partial(doors, {"mine": Asker}, actor=None, seeds=1, **options)
        with pytest.raises(KeyboardInterrupt):
            run(out=tmp_path / "run")
        wording[0] = "Be brief."
        with pytest.raises(UsageError, match=r"cannot be rebuilt.*a prompt that it did not get"):
            run(out=tmp_path / "run", resume=True)
        wording[0] = "Sum up."
        run(out=tmp_path / "run", resume=True)
    lessons = [prompt for prompt in server.prompts if prompt.startswith(("Sum up", "Be brief"))]
    assert len(lessons) == len(set(lessons)) == 3


def test_another_server_at_the_same_address_never_gets_the_first_ones_figures(tmp_path):
    with MockServer("EXECUTE") as server:
        options = {"model": "openai:mock", "base_url": server.url, "cache_dir": tmp_path / "cache"}
        run = functools.partial(rules, ["none"], seeds=1, eval_tasks=5, **options)
        [first] = run(out=tmp_path / "run")
        server.reply = "HOLD"
        with pytest.raises(UsageError, match="--resume"):
            run(out=tmp_path / "run")
        [second] = run(out=tmp_path / "other")
    assert first["success"] + second["success"] == pytest.approx(1)


def test_the_command_that_a_stop_prints_has_the_flag(cli, tmp_path):
    env = {**os.environ, "PYTHONPATH": str(Path(lab.__file__).parent)}
    with MockServer("red") as server:
        command = "compare", "lab:Doors-v0", "-p", "none", "--out", "run", "--seeds", 1
        command += "--model", "openai:mock", "--base-url", server.url, "--cache-dir", "cache"
        stopped = cli(*command, "--max-calls", 6, code=75, env=env)
        assert stopped.stderr.strip().endswith("--resume")
        cli(*command, "--resume", env=env)
    assert len(server.requests) == 12
    assert json.loads((tmp_path / "run/summary.json").read_bytes())["policies"]["none"]["episodes"]


@pytest.mark.parametrize("workers", [1, 2])
def test_a_memory_is_asked_about_the_task_that_is_really_played(monkeypatch, workers):
    def start(self, task_id):
        self.door = random.SystemRandom().choice(lab.DOORS)
        return f"Open {self.door}", Scene("", lab.DOORS)

    class Echo(Empty):
        def recall(self, task):
            return [Record("echo", task.text.split()[-1])]

    monkeypatch.setattr(lab.Doors, "start", start)
    [row] = doors({"mine": Echo}, workers=workers, executor="threads")
    assert (row["episodes"], row["success"], row["unranked"]) == (24, 1, None)


@pytest.mark.parametrize("policy", [lab.Notes, ("trajectory", lab.keep_last)])
def test_a_limit_is_refused_where_only_a_users_policy_could_call_a_model(policy):
    with pytest.raises(UsageError, match="--max-usd cannot be enforced"):
        compare("HiddenRule-v0", {"mine": policy}, max_usd=1.0)
