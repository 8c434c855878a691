"""Each broken env has one fault, and the check must name that rule alone."""

import dataclasses
import random
from pathlib import Path

import pytest
from plug_in_envs import DoorsEnv, ScoreEnv

from jc_envs import ContractError, TaskEnv, UsageError, check_contract
from jc_envs.contract import FIXES


def variant(**members):
    return type("Broken", (ScoreEnv,), members)


def with_scenes(change):
    def show(self, text, valid=True):
        scene = ScoreEnv.show(self, text, valid)
        return dataclasses.replace(scene, **change(self, scene))

    return variant(show=show)


def with_steps(change):
    return variant(step=lambda self, action: change(*ScoreEnv.step(self, action)))


def counts_episodes(self, task_id):
    self.episodes = getattr(self, "episodes", 0) + 1
    task, scene = ScoreEnv.start(self, task_id)
    return task, dataclasses.replace(scene, info={"episodes": self.episodes})


def ignores_the_chosen_task(self, *, seed=None, options=None):
    return ScoreEnv.reset(self, seed=seed, options={"task_id": self.task_ids[0]})


def wins_by_ending(self, action):
    scene = ScoreEnv.act(self, action)
    return dataclasses.replace(scene, done=not scene.valid or scene.done, success=True)


def not_here():
    raise KeyError("lost")


BROKEN = [
    ("task-env", DoorsEnv),
    ("task-env", lambda split: DoorsEnv()),
    ("split", variant(__init__=lambda self: ScoreEnv.__init__(self))),
    ("task-ids", variant(list_tasks=lambda self, split: [split, split])),
    ("task-ids", variant(list_tasks=lambda self, split: [len(split)])),
    ("task-ids", variant(list_all_tasks=lambda self: ["train-1"])),
    ("empty-split", variant(list_tasks=lambda self, split: ["a"] if split == "train" else [])),
    ("overlap", variant(list_tasks=lambda self, split: [split, "shared"])),
    ("chosen-task", variant(reset=ignores_the_chosen_task)),
    ("observation", with_scenes(lambda env, scene: {"observation": 7})),
    ("observation", with_scenes(lambda env, scene: {"memory": ["a note"]})),
    ("record-ids", with_scenes(lambda env, scene: {"memory": scene.memory * 2})),
    ("info", with_scenes(lambda env, scene: {"info": {"success": int(scene.success)}})),
    ("score", with_scenes(lambda env, scene: {"score": 100 * scene.score})),
    ("rewards", with_steps(lambda seen, reward, *rest: (seen, reward - 0.01, *rest))),
    ("sample", with_scenes(lambda env, scene: {"actions": ["0.5", "dance"]})),
    ("sample", with_scenes(lambda env, scene: {"actions": []})),
    ("wrong-action", with_scenes(lambda env, scene: {"valid": True})),
    ("wrong-action", variant(act=lambda self, action: ScoreEnv.act(self, str(float(action))))),
    ("success", variant(act=wins_by_ending)),
    ("repeatable", with_scenes(lambda env, scene: {"observation": str(random.random())})),
    ("repeatable", variant(start=counts_episodes)),
    ("other-process", with_scenes(lambda env, scene: {"observation": str(set("abcdefghijkl"))})),
    ("other-process", variant(list_tasks=lambda self, split: [f"{split}{hash(split)}"])),
    ("demonstration", variant(demonstrate=lambda self, task_id: ["0.5"])),
    ("demonstration", variant(demonstrate=lambda self, task_id: not_here())),
    ("crash", variant(start=lambda self, task_id: not_here())),
    (
        "gymnasium",
        variant(reset=lambda self, *, seed=1, **rest: TaskEnv.reset(self, seed=seed, **rest)),
    ),
]


def test_every_rule_has_a_broken_env():
    assert {rule for rule, _ in BROKEN} == set(FIXES)


@pytest.mark.parametrize(("rule", "make"), BROKEN, ids=[rule for rule, _ in BROKEN])
def test_a_breach_is_named_with_its_fix(rule, make):
    with pytest.raises(ContractError) as raised:
        check_contract(make)
    assert list(raised.value.breaches) == [rule]
    assert f"- {rule}: {raised.value.breaches[rule]} {FIXES[rule]}" in str(raised.value)


def test_all_breaches_are_reported_together():
    broken = with_scenes(lambda env, scene: {"valid": True, "memory": scene.memory * 2})
    with pytest.raises(ContractError) as raised:
        check_contract(broken)
    assert set(raised.value.breaches) == {"wrong-action", "record-ids"}


def test_sound_envs_pass_by_class_and_by_id(monkeypatch):
    check_contract(ScoreEnv)
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "examples")
    check_contract("my_env:MyEnv-v0")


@pytest.mark.parametrize(
    ("env", "arguments", "message"),
    [
        (ScoreEnv(), {}, "Give the env's id or class"),
        (ScoreEnv, {"steps": 0}, "Give 1 or more"),
        ("no_such_module:Env-v0", {}, "Cannot load"),
        ("HiddenRul-v0", {}, "Did you mean 'HiddenRule-v0'"),
        ("ScienceWorld-v0", {"task_types": "boyl"}, "Did you mean 'boil'"),
    ],
)
def test_a_wrong_call_is_no_breach(env, arguments, message):
    with pytest.raises(UsageError, match=message) as raised:
        check_contract(env, **arguments)
    assert not isinstance(raised.value, ContractError)
