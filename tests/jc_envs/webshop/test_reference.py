"""Against what the original did on the real 1,000 products."""

import json
import lzma
from collections import Counter

import pytest
from webshop_catalog import unpack_reference

from jc_envs.webshop import WebShopEnv
from jc_envs.webshop.analysis import terms
from jc_envs.webshop.goals import Goals
from jc_envs.webshop.index import open_index
from jc_envs.webshop.reward import COLOURS, reward
from jc_envs.webshop.sources import find_sources


@pytest.fixture(scope="module")
def data(reference, tmp_path_factory):
    return unpack_reference(reference, tmp_path_factory.mktemp("webshop"))


@pytest.fixture(scope="module")
def index(data):
    return open_index(find_sources(data, "small"))


@pytest.fixture(scope="module")
def recorded(reference):
    def read(name):
        with lzma.open(reference / "webshop" / f"{name}.xz") as file:
            return [*map(json.loads, file)] if name.endswith(".jsonl") else json.load(file)

    return read


@pytest.mark.parametrize(("kind", "count"), [("synthetic", 6910), ("human", 13)])
def test_every_goal_matches(data, index, recorded, kind, count):
    env = WebShopEnv("all", data_dir=data, goals=kind)
    goals, original = Goals(index, kind, 0), recorded("goals.json")
    assert len(env.task_ids) == len(original[kind]) == count
    assert goals.prices.tolist() == list(original["prices"].values())
    for number, expected in enumerate(original[kind]):
        observation, info = env.reset(options={"task_id": str(number)})
        assert observation["task"] == expected["instruction_text"]
        assert info["task_type"] == expected["category"]
        goal = goals[number]
        assert (goal.target.asin, goal.target.query) == (expected["asin"], expected["query"])
        assert (goal.attributes, goal.price_cap) == (
            expected["attributes"],
            expected["price_upper"],
        )
        assert (list if kind == "human" else dict)(goal.options) == expected["goal_options"]


def test_every_document_has_lucenes_terms(index, recorded):
    products = map(index.product, range(len(index)))
    found = {product.asin: terms(product.searchable_text.lower()) for product in products}
    assert found == recorded("document_tokens.json")


def test_every_search_matches(index, recorded):
    searches = recorded("searches.jsonl")
    assert len(searches) == 682
    for search in searches:
        assert terms(search["query"]) == search["tokens"]
        found = [index.product(number).asin for number in index.search(search["query"])]
        assert found == [asin for asin, _ in search["hits"]], search["query"]


@pytest.mark.parametrize("mode", ["text", "text_rich"])
def test_every_recording_replays(data, recorded, mode):
    envs = [
        WebShopEnv("all", data_dir=data, goals=kind, observation_mode=mode)
        for kind in ("synthetic", "human")
    ]
    episodes = recorded("recordings.jsonl")
    assert len(episodes) == 156
    for episode in episodes:
        env = envs[episode["human_goals"]]
        observation, _ = env.reset(options={"task_id": str(episode["goal_index"])})
        assert observation["observation"] == episode["reset"][mode]
        for step in episode["steps"]:
            observation, paid, done, _, info = env.step(step["action"])
            assert (paid, done, info["success"]) == (step["reward"], step["done"], paid == 1)
            clicks = [f"click[{name}]" for name in step["clickables"] if name != "search"]
            assert list(observation["actions"]) == clicks
            assert done or observation["observation"] == step[mode]


def test_the_reward_for_every_target_matches(index, recorded, reference):
    assert json.loads((reference / "webshop" / "colour_words.json").read_bytes()) == COLOURS
    goals = Goals(index, "synthetic", 0)
    scores = [
        reward(goal, goal.target, dict(goal.options).values(), goals.prices.item(goal.number))
        for goal in map(goals.__getitem__, range(len(goals)))
    ]
    assert scores == recorded("target_rewards.json")


def test_splits_share_no_product_and_hold_every_goal_that_can_be_won(data, recorded):
    goals, split_of, kept = recorded("goals.json"), {}, set()
    for kind in ("human", "synthetic"):
        for split in ("train", "dev", "test"):
            env = WebShopEnv(split, data_dir=data, goals=kind)
            assert env.task_ids
            for task_id in env.task_ids:
                assert split_of.setdefault(goals[kind][int(task_id)]["asin"], split) == split
            if kind == "synthetic":
                assert len(Counter(map(env.task_type, env.task_ids))) == 5
                kept.update(map(int, env.task_ids))
    assert kept == {n for n, score in enumerate(recorded("target_rewards.json")) if score == 1}


@pytest.mark.parametrize("kind", ["synthetic", "human"])
@pytest.mark.parametrize("split", ["train", "dev", "test"])
def test_a_demonstration_wins_every_task_within_the_step_limit(data, kind, split):
    env = WebShopEnv(split, data_dir=data, goals=kind)
    for task_id in env.task_ids:
        actions = env.demonstrate(task_id)
        env.reset(options={"task_id": task_id})
        infos = [env.step(action)[4] for action in actions]
        assert len(actions) <= 15
        assert infos[-1]["success"]
        assert all(info["valid_action"] for info in infos)
