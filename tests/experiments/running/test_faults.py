"""What a plug-in, a server or a disk does wrong never becomes a figure."""

import asyncio
import functools
import os
import sqlite3
import sys
import threading
from contextlib import closing
from pathlib import Path

import lab
import pytest
from mock_server import Answer, MockServer

from jc_envs import ModelUnavailableError, Record, Scene, UsageError
from jc_envs.experiments import compare

SMALL = {"demos": 3, "rounds": 1, "train_tasks": 6, "seeds": 2}
doors = functools.partial(compare, "Doors-v0", actor=lab.reader, progress=False, **SMALL)


@pytest.mark.parametrize("score", [float("nan"), 50, float("inf")])
def test_a_score_that_is_no_share_stops_the_run_and_spoils_nothing(tmp_path, score):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(lab.Doors, "act", lambda self, action: Scene("", done=True, score=score))
        with pytest.raises(UsageError, match=f"the score {score}. A score runs from 0 to 1"):
            doors(["none"], out=tmp_path)
    assert doors(["none"], out=tmp_path) == doors(["none"])


@pytest.mark.parametrize("where", ["actor", "recall", "learn", "pruner"])
def test_a_plug_in_that_exits_has_crashed(where):
    def leave(*arguments):
        sys.exit(0)

    memory = type("Leaver", (lab.Notes,), {where: leave})
    pruner = (lambda records, sufficient: leave()) if where == "pruner" else "full"
    [row] = doors({"p": (memory, pruner)}, actor=leave if where == "actor" else lab.reader)
    expected = (24, 0) if where in ("recall", "pruner") else (0, None)
    assert (row["episodes"], row["success"], row["errors"] > 0) == (*expected, True)


@pytest.mark.parametrize("ability", ["save", "provenance", "figures", "close"])
def test_a_failing_extra_is_an_error_and_the_evaluation_goes_on(tmp_path, ability):
    made = []

    def fail(self, *arguments):
        if self is not made[0]:
            raise RuntimeError("no")

    memory = type("Fragile", (lab.Notes,), {ability: fail})
    [row] = doors({"p": lambda: made.append(memory()) or made[-1]}, out=tmp_path)
    assert (row["episodes"], row["success"], row["errors"]) == (24, 1, 2)


def test_many_missing_episodes_give_a_range_and_exit_1(cli, tmp_path):
    for number in range(9):
        (tmp_path / f"test-{number:02}").touch()
    env = {**os.environ, "PYTHONPATH": str(Path(lab.__file__).parent), "LAB_FAULTS": str(tmp_path)}
    command = "compare", "lab:Doors-v0", "-p", "py:lab.Notes", "--actor", "py:lab.reader"
    done = cli(*command, "--rounds", 0, code=1, env=env | {"PYTHONIOENCODING": "ascii"})
    assert "25.0" in done.stdout and "Not ranked: py:lab.Notes" in done.stderr


def test_one_filtered_task_is_missing_and_many_are_an_outage(tmp_path):
    def run(server):
        options = {
            "model": "openai:mock",
            "base_url": server.url,
            "out": tmp_path / server.url[17:22],
        }
        return doors(["none"], actor=None, config={"model": {"cache": False}}, **options)[0]

    filtered = Answer("", finish_reason="content_filter")
    with MockServer(lambda prompt: filtered if "test/03" in prompt else "red") as server:
        row = run(server)
    assert (row["episodes"], row["missing"]) == (22, 2)
    with (
        MockServer(lambda prompt: filtered if "test/" in prompt else "red") as server,
        pytest.raises(ModelUnavailableError, match="filter"),
    ):
        run(server)


def test_a_policy_whose_prompts_are_all_too_long_is_unranked_and_the_others_play(tmp_path):
    class Wordy(lab.Notes):
        def recall(self, task):
            return [Record("essay", "far too much")]

    too_long = Answer("", finish_reason="model_context_window_exceeded")
    with MockServer(lambda prompt: too_long if "far too much" in prompt else "red") as server:
        options = {"model": "openai:mock", "base_url": server.url, "cache_dir": tmp_path}
        wordy, none = doors({"wordy": Wordy, "none": "none"}, actor=None, rounds=0, **options)
    assert (wordy["missing"], bool(wordy["unranked"])) == (24, True)
    assert (none["episodes"], none["unranked"]) == (24, None)


@pytest.mark.parametrize("column", ["transcript", "figures"])
def test_a_flipped_byte_is_named_as_damage(tmp_path, column):
    doors(["none"], out=tmp_path)
    with closing(sqlite3.connect(tmp_path / "run.sqlite")) as db:
        [(value,)] = db.execute(f"SELECT CAST({column} AS BLOB) FROM episodes LIMIT 1")
    file = bytearray((tmp_path / "run.sqlite").read_bytes())
    file[file.index(value) + len(value) - 1] ^= 0xFF
    (tmp_path / "run.sqlite").write_bytes(file)
    with pytest.raises(UsageError, match=r"run\.sqlite is damaged"):
        doors(["none"], out=tmp_path, resume=True)


def test_a_memory_gets_its_settings_a_folder_of_its_own_and_is_closed(tmp_path):
    opened = set()

    class OnDisk(lab.Notes):
        def __init__(self, folder, greeting="hi"):
            super().__init__()
            assert not list(folder.iterdir())
            self.file, self.greeting = folder / "store", greeting
            self.file.touch()
            opened.add(self)

        def figures(self):
            return {"letters": len(self.greeting)}

        def close(self):
            opened.remove(self)

    for seeds in (2, 3):
        config = {"policies": {"p": {"settings": {"greeting": "hello"}}}}
        [row] = doors({"p": OnDisk}, config=config, out=tmp_path, seeds=seeds, resume=True)
        assert (row["memory_facts"]["figures"], opened) == ({"letters": 5}, set())
    assert len(list(tmp_path.glob("stores/*/store"))) == 3


@pytest.mark.parametrize(
    ("policy", "own", "message"),
    [
        (lab.Notes, {"settings": {"shwn": 3}}, "shwn"),
        (lab.Notes, {"memory": {"gamma": 0.9}}, "would ignore it"),
        (lab.Notes(), {"settings": {"a": 1}}, "Give its class"),
        ("trajectory", {"settings": {"sucesses": 1}}, "sucesses"),
        ("memrl", {"settings": {"successes": 1}}, "ignore the setting 'successes'.* shown"),
        ("gallop", {"settings": {"k": 1}}, r"policies\.p\.pruning"),
        (
            type("Live", (lab.Notes,), {"__init__": lambda s: setattr(s, "l", threading.Lock())})(),
            {},
            "cannot be copied",
        ),
    ],
)
def test_what_would_be_ignored_or_shared_is_refused(policy, own, message):
    with pytest.raises(UsageError, match=message):
        doors({"p": policy}, config={"policies": {"p": own}})


@pytest.mark.parametrize("name", ["summary.json", "report.html", "episodes.csv", "stores/mine"])
def test_a_folder_that_is_no_run_keeps_its_files(tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("precious")
    with pytest.raises(UsageError, match="not a run's folder"):
        doors(["none"], out=tmp_path)
    assert [path.read_text() for path in tmp_path.rglob("*") if path.is_file()] == ["precious"]


def test_another_programs_database_is_left_alone(tmp_path):
    with closing(sqlite3.connect(tmp_path / "run.sqlite")) as db:
        db.execute("CREATE TABLE laps (seconds REAL)")
    before = (tmp_path / "run.sqlite").read_bytes()
    with pytest.raises(UsageError, match="another program's database"):
        doors(["none"], out=tmp_path)
    assert (tmp_path / "run.sqlite").read_bytes() == before


@pytest.mark.parametrize("where", ["actor", "recall", "learn", "pruner"])
def test_a_key_in_an_exception_reaches_no_file(tmp_path, monkeypatch, where):
    monkeypatch.setenv("OPENAI_API_KEY", key := "sk-made-up-0123456789")

    def fail(*arguments):
        raise ValueError(f"401 for https://host/?key={key}")

    memory = type("Leaky", (lab.Notes,), {where: fail})
    pruner = (lambda records, sufficient: fail()) if where == "pruner" else "full"
    doors({"p": (memory, pruner)}, actor=fail if where == "actor" else lab.reader, out=tmp_path)
    written = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert b"401 for" in written and key.encode() not in written


@pytest.mark.parametrize("workers", [1, 2])
def test_a_notebooks_running_loop_is_no_obstacle(workers):
    async def cell():
        return doors(
            ["trajectory"], workers=workers, executor="auto" if workers == 1 else "threads"
        )

    assert asyncio.run(cell()) == doors(["trajectory"])


def test_a_plug_in_may_run_a_loop_of_its_own():
    async def decide(*asked):
        return lab.reader(*asked)

    [row] = doors({"mine": lab.Notes}, actor=lambda *asked: asyncio.run(decide(*asked)))
    assert row["success"] == 1
