"""A policy gains nothing by raising, by learning from the test, or by losing records unseen."""

import functools
import random

import gymnasium as gym
import lab
import pytest

from jc_envs import Decision, Record, Scene
from jc_envs.experiments import compare
from jc_envs.experiments.running.store import open_run

SMALL = {"demos": 3, "rounds": 1, "train_tasks": 6, "seeds": 2}
doors = functools.partial(compare, "Doors-v0", actor=lab.reader, progress=False, **SMALL)


class Shy(lab.Notes):
    def recall(self, task):
        if "owl" in task.text:
            raise KeyError("no owls")
        return super().recall(task)


class ShyAtEveryStep(Shy):
    recalls_every_step = True


def shy_pruner(records, sufficient):
    if any(record.text == "blue" for record in records):
        raise KeyError("no owls")
    return records


@pytest.mark.parametrize("workers", [1, 3])
@pytest.mark.parametrize("policy", [Shy, ShyAtEveryStep, (lab.Notes, shy_pruner)])
def test_an_episode_in_which_the_policy_raises_is_a_failure(policy, workers, tmp_path):
    options = {"out": tmp_path, "workers": workers, "executor": "threads"}
    [row] = doors({"shy": policy}, **options)
    assert (row["episodes"], row["missing"], row["success"]) == (24, 0, pytest.approx(2 / 3))
    assert "no owls" in (tmp_path / "report.html").read_text("utf-8")
    assert doors({"shy": policy}, resume=True, **options) == [row]


def test_a_failure_of_the_policy_is_not_tried_again_until_it_goes_well(tmp_path, monkeypatch):
    monkeypatch.setenv("LAB_FAULTS", str(tmp_path))
    policies = {"mine": (lab.Notes, lab.keep_last)}
    for fault in ("pruner", "test-03"):
        (tmp_path / fault).touch()
    doors(policies, out=tmp_path / "run")
    (tmp_path / "pruner").unlink()
    [row] = doors(policies, out=tmp_path / "run", resume=True)
    assert (row["episodes"], row["success"]) == (24, 0)


def test_a_pruner_that_raises_midway_gets_no_score_and_saves_no_steps(tmp_path, monkeypatch):
    halfway = Scene("Ajar.", lab.DOORS, [Record("late", "")], score=0.5)
    monkeypatch.setattr(lab.Doors, "act", lambda self, action: halfway)
    [row] = doors({"p": lambda records, sufficient: records if records[0].text else 1 / 0})
    assert (row["episodes"], row["steps"], row["score"]) == (24, None, 0)


def test_an_actor_that_raises_while_a_pruner_asks_it_leaves_the_episode_missing():
    def actor(observation, history, seed):
        return lab.reader(observation, history, seed) if len(observation["memory"]) > 1 else 1 / 0

    [row] = doors({"p": (lab.Notes, lab.keep_last)}, actor=actor)
    assert (row["episodes"], row["missing"]) == (0, 24)


class Remembers(lab.Notes):
    """Shows how many different tasks it has been asked about."""

    def __init__(self):
        super().__init__()
        self.met = set()

    def recall(self, task):
        self.met.add(task.text)
        return [Record("met", str(len(self.met)))]


class RemembersAtEveryStep(Remembers):
    recalls_every_step = True


class Counts(lab.Notes):
    asked = 0

    def recall(self, task):
        Counts.asked += 1
        return [Record("asked", str(Counts.asked))]


class UsesUp(lab.Notes):
    def __init__(self, folder):
        super().__init__()
        self.file = folder / "tip"
        self.file.touch()

    def recall(self, task):
        tips = [Record("tip", "red")] if self.file.exists() else []
        if not task.training:
            self.file.unlink(missing_ok=True)
        return tips


class Caches(lab.Notes):
    def recall(self, task):
        self.last_task = task
        return super().recall(task)


class DrawsLots(lab.Notes):
    def recall(self, task):
        return [Record("lot", str(random.random()))]


@pytest.mark.parametrize(
    ("memory", "changes"),
    [
        *((memory, True) for memory in (Remembers, RemembersAtEveryStep, Counts, UsesUp)),
        *((memory, False) for memory in (lab.Notes, Caches, DrawsLots)),
    ],
)
def test_a_memory_that_a_frozen_test_changes_is_unranked(memory, changes):
    rows = doors({"mine": memory, "none": "none"})
    assert {row["policy"]: bool(row["unranked"]) for row in rows} == {
        "mine": changes,
        "none": False,
    }


def test_records_that_an_actor_left_out_unrank_and_those_over_the_budget_do_not(tmp_path):
    def hasty(observation, history, seed):
        return Decision("red", shown=("sign",))

    assert doors({"mine": lab.Notes}, actor=hasty)[0]["unranked"]
    assert not doors({"mine": lab.Notes}, memory_budget=1, out=tmp_path)[0]["unranked"]
    with open_run(tmp_path) as store:
        [left_out] = store.transcript("mine", 0, next(store.rows("mine", "test")).id).left_out
    assert (left_out.total, [record.id for record in left_out.records]) == (1, ["filler"])


@pytest.mark.parametrize("pruner", ["top-k", "random", "oracle", "bm25:2", "gallop", "full"])
def test_an_episode_says_which_records_were_left_out_and_which_of_them_it_needed(pruner, tmp_path):
    compare("JointCore-AND-v0", [pruner], eval_tasks=6, seeds=1, out=tmp_path, progress=False)
    env = gym.make("JointCore-AND-v0", split="test")
    with open_run(tmp_path) as store:
        for row in store.rows(pruner):
            stored = store.transcript(pruner, 0, row.id)
            seen, _ = env.reset(seed=stored.reset_seed, options={"task_id": row.task_id})
            shown = stored.shown[1]  # The steps before and after the decision are formalities.
            absent = {record for record in seen["memory"] if record.id not in shown}
            needed = absent.intersection(env.unwrapped.oracle_records())
            found = [(x.total, set(x.records), set(x.records[: x.needed])) for x in stored.left_out]
            assert found == ([(len(absent), absent, needed)] if absent else [])
