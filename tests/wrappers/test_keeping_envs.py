"""The flat and the text keeping envs, and the wrapper that plays a keeper on questions."""

import json
import warnings

import gymnasium as gym
import numpy as np
import pytest
from evidence_files import unpacked
from gymnasium.utils.env_checker import check_env

from jc_envs import UsageError, check_contract
from jc_envs.usage import metered
from jc_envs.wrappers import Chat, KeepEnv, Keeping, ManageEnv, play_episode

NOTES = ["Ann has a cat.", "It rained.", "Bo has a dog.", "The dog is Rex.", "It was cold."]


def questions(path, evidence=("2", "3"), question="What is Bo's dog called?"):
    entry = {"question": question, "answer": "Rex", "documents": NOTES, "evidence": evidence}
    path.write_text(json.dumps(entry))
    return gym.make("Questions-v0", path=path, split="all")


@pytest.fixture
def asked(tmp_path):
    return questions(tmp_path / "q.jsonl")


def play(env, actions):
    steps = [env.reset()] + [env.step(action) for action in actions]
    return steps, sum(step[1] for step in steps[1:])


@pytest.mark.slow
@pytest.mark.parametrize("name", ["JointCore", "LoCoMo"])
def test_a_flat_env_passes_both_checkers(name, reference):
    from stable_baselines3.common.env_checker import check_env as check_for_sb3

    data = {"data_dir": unpacked(reference)} if name == "LoCoMo" else {}
    env = gym.make(f"{name}-Keep-v0", split="dev", **data).unwrapped
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        check_env(env)
        check_for_sb3(env)


@pytest.mark.parametrize("mode", ["sync", "async"])
def test_a_flat_env_vectorises(mode):
    envs = gym.make_vec("JointCore-Keep-v0", 2, mode, split="dev", length=20)
    envs.reset(seed=0)
    steps = [envs.step(envs.action_space.sample()) for _ in range(25)]
    envs.close()
    assert all(step[0] in envs.observation_space for step in steps) and steps[19][2].all()


def test_rewards_add_up_to_the_gold_kept_less_the_room_used(asked):
    env = KeepEnv(asked, capacity=10, cost_weight=0.1)
    steps, total = play(env, [0.2, 0.1, 0.5, 0.5, 0.3])
    assert total == pytest.approx(0.9) and steps[-1][2:] == (True, False, {"evidence_kept": 1})
    assert play(env, [0.2, 0.1, 0.5, 0.5, 0.9])[1] == pytest.approx(-0.09)
    assert play(env, [-1] * 5)[1] == 0
    with pytest.raises(gym.error.ResetNeeded):
        env.step(0)


def test_no_observation_depends_on_the_question_or_the_gold(asked, tmp_path):
    other = questions(tmp_path / "other.jsonl", ["0"], "Who has a cat?")
    for make, actions in ((KeepEnv, [0.5] * 5), (ManageEnv, ["add"] * 5)):
        first, second = (play(make(env, capacity=10), actions)[0] for env in (asked, other))
        np.testing.assert_equal([step[0] for step in first], [step[0] for step in second])


def test_bad_settings_are_named(asked, tmp_path):
    for make in (KeepEnv, ManageEnv, lambda env, capacity: Keeping(env, "fifo", capacity)):
        with pytest.raises(UsageError, match=r"No record fits the capacity 2: .* smallest .* 3"):
            make(asked, capacity=2)
    with pytest.raises(UsageError, match="has gold evidence"):
        KeepEnv(questions(tmp_path / "none.jsonl", []))
    with pytest.raises(UsageError, match="one priority"):
        play(KeepEnv(asked), [float("nan")])


def test_the_wrapper_says_which_gold_was_dropped_and_when(asked):
    env = Keeping(asked, "fifo", capacity=10)
    assert [record.text for record in env.reset()[0]["memory"]] == NOTES[3:]
    info = env.step("Rex")[4]
    lost = {"id": "2", "text": NOTES[2], "arrived": 3, "dropped": 5, "by": "4", "of": 5}
    assert info["dropped_gold"] == [lost]
    assert (info["figures"]["evidence_kept"], info["figures"]["evidence_kept_x2"]) == (0, 1)
    figures = play_episode(Keeping(asked, "oracle", 0.5), lambda *_: "Rex").figures
    assert (figures["evidence_kept"], figures["evidence_recall"]) == (1, 1)
    assert (figures["capacity_tokens"], figures["stream_tokens"]) == (11, 22)


def test_the_generated_envs_keep_the_contract():
    check_contract("JointCore-Stream-v0", tasks=2, length=20)
    check_contract("JointCore-Manage-v0", tasks=2, length=20)


def test_the_text_env_scores_rewritten_text_only_with_a_reader(asked):
    verbatim = ["add", "noop", "add", '{"op": "delete", "id": 1}', "add", "no-op"]
    merged = ["noop", "noop", "add", 'Sure: {"op": "update", "id": 1, "text": "Rex"}', "what?"]
    env = ManageEnv(asked, capacity=10, cost_weight=0.1)
    assert play(env, verbatim)[1] == pytest.approx(1 - 0.1 * (10 / 10 + 6 / 5))
    steps, total = play(env, merged)
    assert total == pytest.approx(-0.1 * (1 / 10 + 1)) and not steps[-1][4]["valid_action"]
    env = ManageEnv(asked, 10, 0.0, reader=lambda seen, *_: seen["memory"][0].text)
    steps, total = play(env, merged)
    assert total == 1 and steps[-1][4]["evidence_kept"] == 0


def test_the_text_env_is_played_as_a_chat():
    env = Chat(gym.make("JointCore-Manage-v0", split="dev", length=20))
    messages, _ = env.reset(seed=0)
    assert "Entries:\n(none)" in messages[-1]["content"]
    messages, *_, info = env.step('```json\n{"op": "add",\n "text": "A short note"}\n```')
    assert info["valid_action"] and "[1] (3 tokens) A short note" in messages[-1]["content"]


def test_questions_on_one_stream_share_a_store_and_each_seed_of_a_run_has_its_own():
    env = Keeping(gym.make("JointCore-Stream-v0", split="dev"), "random", 0.15)
    first, second = env.unwrapped.task_ids[:2]
    stores = []
    for run_seed in (0, 1):
        with metered("acting", repetition=f"{run_seed}:0"):
            stores.append(env.reset(seed=1, options={"task_id": first})[0]["memory"])
            assert env.reset(seed=2, options={"task_id": second})[0]["memory"] == stores[-1]
            assert env.corpus(env.unwrapped.corpus_id(first)) == stores[-1]
    assert stores[0] != stores[1]
