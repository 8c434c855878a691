"""The adapter on objects that are no Gymnasium envs, and on three real packages."""

import json
import logging
import random
import re
import runpy
from pathlib import Path
from unittest import mock

import gymnasium as gym
import pytest
from mock_server import MockServer

from jc_envs import TextEnvAdapter, UsageError
from jc_envs.agents import LanguageModelActor, load_model
from jc_envs.experiments import compare
from jc_envs.wrappers import Chat, play_episode

EXAMPLES = Path(__file__).parents[2] / "examples"
TOOL = {"type": "function", "function": {"name": "roll"}}


class Dice:
    """It draws from the global generator, and has neither spaces nor `close`."""

    def reset(self, seed=None):
        random.seed(seed)
        return f"{random.random()}", {"tools": [TOOL]}

    def step(self, action):
        return f"{action} {random.random()}", 0, False, False, None


class OldDice(Dice):
    def seed(self, seed):
        self.chosen = seed

    def reset(self):
        return f"Seed {self.chosen}."

    def step(self, action):
        return "Four values.", 0, False, {}


def example(name):
    # GEM would set up logging for the whole process.
    with mock.patch.object(logging, "basicConfig"):
        runpy.run_path(str(EXAMPLES / f"{name}.py"))


def test_envs_that_share_the_global_generator_keep_their_own_draws():
    first, second, before = TextEnvAdapter(Dice), TextEnvAdapter(Dice()), random.getstate()
    first.reset(options={"task_id": "seed-3"}), second.reset(options={"task_id": "seed-4"})
    second.step("a")
    alone = random.Random(3)
    assert first.task == str(alone.random())
    assert first.step("a")[0]["observation"] == f"a {alone.random()}"
    assert random.getstate() == before
    first.close()


def test_the_tools_of_a_reset_stay_on_offer():
    chat = Chat(TextEnvAdapter(Dice))
    chat.reset(seed=0)
    messages, *_, info = chat.step("roll()")
    assert info["tools"] == [TOOL] and messages[-1]["role"] == "tool"
    assert messages[-1]["content"].startswith('{"name": "roll", "arguments": {}} ')


def test_a_seed_method_is_used_and_a_step_of_four_values_is_named():
    env = TextEnvAdapter(OldDice)
    assert env.reset(options={"task_id": "seed-7"})[0]["task"] == "Seed 7."
    with pytest.raises(UsageError, match="Return five values"):
        env.step("a")


def halving(prompt):
    """Guesses the middle of what is left of 1 to 10."""
    hints = re.findall(r"number is (higher|lower) than (\d+)", prompt)
    low = max([0, *(int(number) for hint, number in hints if hint == "higher")])
    high = min([11, *(int(number) for hint, number in hints if hint == "lower")])
    return f"I take the middle.\nSo \\boxed{{{(low + high) // 2}}}"


@pytest.mark.slow
def test_gem_gets_the_box_that_it_asks_for_in_parallel_episodes(tmp_path):
    example("gem_env")
    with MockServer(halving) as server:
        model = load_model("openai:mock", base_url=server.url, cache=False)
        sizes = {"rounds": 0, "eval_tasks": 12, "seeds": 1, "workers": 4, "progress": False}
        compare("GuessTheNumber-v0", ["none"], model=model, out=tmp_path, **sizes)
    row = json.loads((tmp_path / "summary.json").read_bytes())["policies"]["none"]
    assert (row["episodes"], row["success"]) == (12, 1)


@pytest.mark.slow
def test_reasoning_gym_gets_an_answer_of_several_lines():
    example("reasoning_gym_env")
    env = gym.make("Puzzles-v0")
    [board] = env.unwrapped.demonstrate("seed-5")
    with MockServer(board) as server:
        actor = LanguageModelActor(load_model("openai:mock", base_url=server.url, cache=False), "")
        episode = play_episode(env, actor, options={"task_id": "seed-5"}).episode
    assert board.count("\n") == 7 and episode.success and episode.right_answer == board
    env.reset(options={"task_id": "seed-5"})
    assert not env.step(board.splitlines()[0])[4]["success"]


@pytest.mark.slow
def test_textworld_is_won_through_chat(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    example("textworld_env")
    chat = Chat(gym.make("TextWorld-v0"))
    commands = chat.unwrapped.demonstrate("seed-1")
    messages, info = chat.reset(options={"task_id": "seed-1"})
    assert commands[0] in info["actions"] and commands[0] in messages[-1]["content"]
    for command in commands:
        _, reward, terminated, _, info = chat.step(f"That is next.\n**Action:** {command}")
    assert (reward, terminated, info["success"]) == (1, True, True)
