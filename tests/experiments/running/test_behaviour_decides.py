"""A stored run goes on where things behave the same, whatever their source looks like."""

import functools
import itertools
import json
import random
import sqlite3
from contextlib import closing

import lab
import pytest
from mock_server import MockServer

from jc_envs import Record, UsageError
from jc_envs.agents.memories import MemorySettings
from jc_envs.agents.model_free.actor import CaseBasedActor
from jc_envs.experiments import compare

SMALL = {"demos": 3, "rounds": 2, "train_tasks": 6, "seeds": 2}
doors = functools.partial(compare, "Doors-v0", actor=lab.reader, progress=False, **SMALL)


def stored(folder):
    with closing(sqlite3.connect(folder / "run.sqlite")) as db:
        return list(db.iterdump())


def from_a_cell(comment):
    cell = {"__name__": "__main__", "lab": lab}
    exec(f"class Mine(lab.Notes):\n    {comment!r}\n    def unused(self): return {comment!r}", cell)
    return {"mine": cell["Mine"]}


def test_an_edit_that_changes_nothing_goes_on_and_says_what_was_reused(tmp_path, capsys):
    first = doors(from_a_cell("first"), out=tmp_path)[0]
    assert doors(from_a_cell("second"), out=tmp_path, seeds=3)[0]["success"] == first["success"]
    assert "48 stored episodes reused" in capsys.readouterr().err


def test_a_default_of_ours_that_changes_nothing_locks_no_run_out(tmp_path):
    before = doors(["trajectory"], out=tmp_path)
    with closing(sqlite3.connect(tmp_path / "run.sqlite")) as db, db:
        [(text,)] = db.execute("SELECT value FROM meta WHERE key = 'policies'")
        policies = json.loads(text)
        del policies["trajectory"]["settings"]["lessons"]
        policies["trajectory"]["settings"]["gamma"] = MemorySettings().gamma / 2
        db.execute("UPDATE meta SET value = ? WHERE key = 'policies'", [json.dumps(policies)])
    assert doors(["trajectory"], out=tmp_path) == before


@pytest.mark.parametrize("seeds", [{}, {"first_seed": 5}])
def test_a_memory_whose_data_changed_for_one_task_is_refused(tmp_path, seeds):
    advice = {}

    class Table:
        trains = False

        def learn(self, episodes):
            pass

        def recall(self, task):
            return [Record("tip", advice.get(task.text, "red"))]

    doors({"mine": Table}, out=tmp_path)
    before = stored(tmp_path)
    advice["Let in the owl (test/11)"] = "blue"
    with pytest.raises(UsageError, match=r"record tip was 'red' and is now 'blue'.*another --out"):
        doors({"mine": Table, "new": "none"}, out=tmp_path, **seeds)
    assert stored(tmp_path) == before


def test_a_pruner_or_env_that_changed_is_refused(tmp_path, monkeypatch):
    kept = [1]
    policies = {"mine": (lab.Notes, lambda records, sufficient: records[-kept[0] :])}
    doors(policies, out=tmp_path)
    kept[0] = 2
    with pytest.raises(UsageError, match="records shown at step 1"):
        doors(policies, out=tmp_path)
    kept[0] = 1
    monkeypatch.setattr(lab, "DOORS", ("green", "red", "blue"))
    with pytest.raises(UsageError, match="behaves differently"):
        doors(policies, out=tmp_path)


def test_a_changed_built_in_actor_is_not_mixed_in_by_a_new_policy(tmp_path, monkeypatch):
    doors(["none"], actor=None, out=tmp_path)
    monkeypatch.setattr(CaseBasedActor, "__call__", lambda *asked: "purple")
    with pytest.raises(UsageError, match=r"action at step 1 was .* is now 'purple'"):
        doors(["trajectory"], actor=None, out=tmp_path)


def test_a_memory_that_cannot_be_rebuilt_is_never_mixed_with_its_earlier_self(tmp_path):
    countdown = itertools.count(20, -1)

    class Erratic(lab.Notes):
        def learn(self, episodes):
            self.mood = random.SystemRandom().random()

        def recall(self, task):
            if next(countdown) == 0:
                raise KeyboardInterrupt
            return [Record("mood", str(self.mood))]

    with pytest.raises(KeyboardInterrupt):
        doors({"mine": Erratic}, out=tmp_path)
    with pytest.raises(UsageError, match="record mood was"):
        doors({"mine": Erratic}, out=tmp_path)


def test_an_actor_that_never_repeats_itself_goes_on_with_a_warning(tmp_path, capsys):
    turns = itertools.count()

    def restless(observation, history, seed):
        return f"door {next(turns)}"

    doors(["none"], actor=restless, out=tmp_path)
    assert doors(["none"], actor=restless, out=tmp_path, seeds=3)[0]["episodes"] == 36
    assert "does not repeat itself" in capsys.readouterr().err


def test_with_a_model_prompts_are_compared_and_no_call_is_paid(tmp_path):
    (prompts := tmp_path / "prompts").mkdir()
    wording = ["Sum up."]

    class Asker(lab.Notes):
        def __init__(self, model):
            self.model = model

        def learn(self, episodes):
            self.note = self.model.generate(f"{wording[0]} {len(episodes)} episodes were played.")

        def recall(self, task):
            return [Record("note", self.note)]

    with MockServer("red") as server:
        config = {
            "model": {"cache": False, "base_url": server.url},
            "actor": {"prompts": str(prompts)},
        }
        run = functools.partial(doors, {"mine": Asker}, actor=None, model="openai:mock")
        before = run(config=config, out=tmp_path / "run")
        paid = len(server.requests)
        assert run(config=config, out=tmp_path / "run") == before
        wording[0] = "Be brief."
        with pytest.raises(
            UsageError, match=r"rebuilding the memory.*a prompt that it did not get"
        ):
            run(config=config, out=tmp_path / "run")
        wording[0] = "Sum up."
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(lab.Doors, "action_syntax", "Name a door.")
            with pytest.raises(UsageError, match=r"episode mine/0/.*a prompt that it did not get"):
                run(config=config, out=tmp_path / "run")
        assert len(server.requests) == paid
