import functools
import json
import re

import lab
import pytest
from mock_server import MockServer

from jc_envs import Decision, Record, UsageError
from jc_envs.experiments import compare
from jc_envs.experiments.running.store import open_run

doors = functools.partial(compare, "Doors-v0", progress=False, rounds=0, demos=3, seeds=2)


class Partial(lab.Notes):
    """Knows the doors of so many kinds of guest on dev, and of the other kinds on test."""

    def __init__(self, kinds=1):
        super().__init__()
        self.known = ("cat", "dog", "owl")[:kinds]

    def recall(self, task):
        knows = (task.text.split()[3] in self.known) == ("dev/" in task.text)
        return super().recall(task) if knows else [Record("none", "")]


def stubborn(observation, history, seed):
    return next((r.text for r in observation["memory"] if r.text in lab.DOORS), "wall")


@pytest.mark.slow
def test_a_sweep_chooses_on_dev_and_plays_that_point_alone_on_test(tmp_path, capsys):
    sweep = {"policies.mine.settings.kinds": [1, 3, 2]}
    run = functools.partial(doors, {"none": "none", "mine": Partial}, actor=stubborn, sweep=sweep)
    rows = run(out=tmp_path)
    assert [(row["policy"], row["success"]) for row in rows] == [("none", 0), ("mine", 0)]
    points = json.loads((tmp_path / "summary.json").read_text())["sweep"]["points"]
    found = [(p["policy"], round(3 * p["score"]), p["chosen"]) for p in points]
    assert found == [("mine", 1, False), ("mine", 3, True), ("mine", 2, False)]
    with open_run(tmp_path / "dev") as store:
        assert {
            row.task_id[:3] for own in store.description.policies for row in store.rows(own)
        } == {"dev"}
    assert run(out=tmp_path, resume=True) == rows
    assert re.findall(r"(\d+) stored episodes reused", capsys.readouterr().err) == ["36", "48"]


def test_a_sweep_never_chooses_a_point_that_is_not_ranked(tmp_path):
    def actor(observation, history, seed):
        """It does better with a note, but then has no room for the env's own record."""
        notes = [record.id for record in observation["memory"] if record.recalled]
        return Decision("red", shown=tuple(notes)) if notes else "wall"

    class Two(lab.Notes):
        def __init__(self, shown=1):
            super().__init__()
            self.shown = shown

        def recall(self, task):
            return [Record("note", "x")][: self.shown]

    sweep = {"policies.mine.settings.shown": [1, 0]}
    doors({"mine": Two}, actor=actor, sweep=sweep, out=tmp_path)
    points = json.loads((tmp_path / "summary.json").read_text())["sweep"]["points"]
    assert [(point["score"] > 0, point["chosen"]) for point in points] == [
        (True, False),
        (False, True),
    ]


@pytest.mark.slow
def test_a_memory_that_does_not_read_a_setting_is_not_tuned_on_it(tmp_path):
    sweep = {"memory.gamma": [0.5, 1]}
    doors(["trajectory", "anti-persistence"], actor=stubborn, sweep=sweep, out=tmp_path)
    points = json.loads((tmp_path / "summary.json").read_text())["sweep"]["points"]
    assert [point["policy"] for point in points] == ["anti-persistence"] * 2


@pytest.mark.slow
def test_models_can_be_swept(tmp_path):
    def serve(body):
        guest = [kind in str(body["messages"]) for kind in ("the cat", "the dog")]
        return "blue" if body["model"] == "weak" or not any(guest) else lab.DOORS[guest.index(True)]

    with MockServer(serve=serve) as server:
        sweep = {"model": ["openai:weak", "openai:strong"]}
        [row] = doors(["none"], sweep=sweep, base_url=server.url, out=tmp_path, cache_dir=tmp_path)
    assert row["success"] == 1
    assert len(list(tmp_path.glob("dev/*/summary.json"))) == 2


@pytest.mark.parametrize(
    ("sweep", "message"),
    [
        ({"memory.gama": [1, 2]}, "gama"),
        ({"memory.gamma": [0.9]}, "two or more"),
        ({"pruning.k": [1, 2]}, "No policy reads pruning.k"),
        ({"memory.lessons": [1, 2]}, "No policy reads memory.lessons"),
        ({"seeds": [1, 2]}, "cannot be tuned"),
        ({"demos": list(range(40)), "rounds": list(range(40))}, "at most 1,000"),
    ],
)
def test_a_bad_sweep_is_refused_before_any_work(tmp_path, sweep, message):
    with pytest.raises(UsageError, match=message):
        doors(["anti-persistence"], sweep=sweep, out=tmp_path / "run")
    assert not (tmp_path / "run").exists()
