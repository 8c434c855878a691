import gc
import pickle
import shutil
import tracemalloc
import warnings

import gymnasium as gym
import numpy as np
import psutil
import pytest
from alfworld_games import edit_game, game_path, write_games
from gymnasium.utils.env_checker import check_env

from jc_envs import UsageError
from jc_envs.alfworld import TASK_TYPES, ALFWorldEnv


@pytest.fixture
def games(small_games):
    return small_games["move"]


def test_passes_gymnasiums_checker_without_a_warning(games):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        check_env(gym.make("ALFWorld-v0", data_dir=games).unwrapped)


@pytest.mark.parametrize("context", ["fork", "spawn"])
def test_sync_and_async_vector_envs_agree(games, context):
    def play(mode, **options):
        envs = gym.make_vec("ALFWorld-v0", 2, mode, options, data_dir=games)
        seen = [envs.reset(seed=3)[0]]
        for step in range(60):
            actions = [listed[step % len(listed)] for listed in seen[-1]["actions"]]
            seen.append(envs.step(actions)[0])
        envs.close()
        return seen

    assert play("sync") == play("async", context=context)


def test_splits_are_the_official_folders(games):
    folders = {"train": ("train", 24), "dev": ("valid_seen", 6), "test": ("valid_unseen", 12)}
    for split, (folder, count) in folders.items():
        ids = ALFWorldEnv(split, games).task_ids
        assert len(ids) == count
        assert {task_id.split("/")[0] for task_id in ids} == {folder}
    assert len(ALFWorldEnv("all", games).task_ids) == 42


@pytest.mark.parametrize(
    "given", [list(TASK_TYPES[1:3]), ", ".join(TASK_TYPES[1:3]), set(TASK_TYPES[1:3])]
)
def test_task_types_are_filtered_and_reported(games, given):
    env = ALFWorldEnv("test", games, task_types=given)
    reported = [env.reset(options={"task_id": i})[1]["task_type"] for i in env.task_ids]
    assert sorted(reported) == sorted(TASK_TYPES[1:3] * 2)


def test_games_that_the_benchmark_does_not_count_are_left_out(own_games):
    unsolvable, sliced, empty, with_walkthrough, *rest = ALFWorldEnv("dev", own_games).task_ids
    edit_game(own_games, unsolvable, solvable=lambda _: False)
    folder = game_path(own_games, sliced).parents[1]
    folder.rename(f"{folder}Sliced")
    game_path(own_games, empty).unlink()
    path = game_path(own_games, with_walkthrough)
    path.write_text(path.read_text()[:-1] + f', "walkthrough": ["{"look " * 900}"]}}')
    assert ALFWorldEnv("dev", own_games).task_ids == (with_walkthrough, *rest)


@pytest.mark.parametrize("grammar", ["move", "put"])
def test_demonstrations_win_on_their_last_step_and_waste_none(small_games, grammar):
    env = gym.make("ALFWorld-v0", split="all", data_dir=small_games[grammar])
    for task_id in env.unwrapped.task_ids:
        commands = env.unwrapped.demonstrate(task_id)
        env.reset(options={"task_id": task_id})
        results = [env.step(command) for command in commands]
        assert [result[1:3] for result in results] == [(0, False)] * len(results[1:]) + [(1, True)]
        for left_out in range(len(commands)):
            env.reset(options={"task_id": task_id})
            assert not any(env.step(c)[2] for n, c in enumerate(commands) if n != left_out)


def test_the_step_limit_is_no_win(games):
    env = gym.make("ALFWorld-v0", data_dir=games)
    env.reset(seed=0)
    *earlier, (_, reward, terminated, truncated, info) = [env.step("look") for _ in range(50)]
    assert (reward, terminated, truncated, info["success"]) == (0, False, True, False)
    assert not any(result[3] for result in earlier)


def test_the_task_is_the_sentence_of_the_game(games):
    observation, _ = ALFWorldEnv("test", games).reset(seed=1)
    assert observation["observation"].endswith(f"\n\nYour task is to: {observation['task']}")


def test_action_syntax_follows_the_grammar(small_games):
    new, old = (ALFWorldEnv("test", small_games[name]).action_syntax for name in ("move", "put"))
    assert "move OBJECT to RECEPTACLE" in new and "help" in new and "in/on" not in new
    assert "put OBJECT in/on RECEPTACLE" in old and "help" not in old and "move" not in old


def test_identity_tells_data_apart_but_not_places_or_splits(small_games, own_games):
    identity = ALFWorldEnv("train", small_games["move"]).data_identity()
    assert identity == ALFWorldEnv("test", own_games).data_identity()
    assert identity["grammar"] == "move"
    assert ALFWorldEnv("test", small_games["put"]).data_identity()["grammar"] == "put"
    last = ALFWorldEnv("test", own_games).task_ids[-1]
    edit_game(own_games, last, pddl_problem=lambda text: text.replace("?r - ", "?r -  "))
    assert ALFWorldEnv("test", own_games).data_identity() != identity


def test_data_is_found_by_argument_then_variable_then_cache(tmp_path, small_games, monkeypatch):
    def grammar(**arguments):
        return ALFWorldEnv(**arguments).data_identity()["grammar"]

    monkeypatch.setenv("JC_ENVS_CACHE", str(tmp_path))
    write_games(tmp_path / "data" / "alfworld", "move")
    assert grammar() == "move"
    monkeypatch.setenv("ALFWORLD_DATA", str(tmp_path / "empty"))
    assert grammar() == "move"
    monkeypatch.setenv("ALFWORLD_DATA", str(small_games["put"]))
    assert grammar() == "put"
    assert grammar(data_dir=small_games["move"] / "json_2.1.1") == "move"


def test_missing_data_is_an_error_at_once_with_the_mending_command(tmp_path, own_games):
    with pytest.raises(UsageError, match="jc-envs data download alfworld"):
        gym.make("ALFWorld-v0", data_dir=tmp_path / "nowhere")
    shutil.rmtree(own_games / "json_2.1.1" / "train")
    with pytest.raises(UsageError, match=r"split='train'.*jc-envs data download alfworld"):
        ALFWorldEnv("train", own_games)
    assert len(ALFWorldEnv("all", own_games).task_ids) == 18


@pytest.mark.parametrize("content", [b"", b'{"pddl_domain": "(def', b"[]", b"\xff\xfe\xfd"])
def test_a_broken_game_is_named_before_any_is_played(own_games, content):
    path = game_path(own_games, ALFWorldEnv("dev", own_games).task_ids[-1])
    path.write_bytes(content)
    with pytest.raises(UsageError, match="jc-envs data import alfworld") as error:
        ALFWorldEnv("dev", own_games).reset(seed=0)
    assert str(path) in str(error.value)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"backend": "refrence"}, "Did you mean 'reference'"),
        ({"task_types": "pick_two"}, "Unknown task type 'pick_two'"),
        ({"task_types": 3}, "Unknown task type 3"),
        ({"task_types": []}, "Choose from: pick_and_place_simple"),
        ({"data_dir": 5}, "data_dir is 5"),
    ],
)
def test_bad_arguments_are_named(games, arguments, message):
    with pytest.raises(UsageError, match=message):
        ALFWorldEnv(**{"data_dir": games, **arguments})


def test_demonstrating_an_unknown_task_is_refused(games):
    with pytest.raises(UsageError, match="no task 'train/x'"):
        ALFWorldEnv("train", games).demonstrate("train/x")


def test_a_pickled_env_goes_on_where_it_was(games):
    env = ALFWorldEnv("test", games)
    env.reset(seed=0)
    first, *rest = env.demonstrate(env.task_id)
    env.step(first)
    copy = pickle.loads(pickle.dumps(env))
    assert [copy.step(command) for command in rest] == [env.step(command) for command in rest]


def test_a_thousand_resets_leak_nothing(games):
    env, process = ALFWorldEnv("all", games), psutil.Process()

    def play(episodes):
        for _ in range(episodes):
            env.reset()
            env.step(env.action_space.sample())
        gc.collect()
        return tracemalloc.get_traced_memory()[0], process.num_fds(), len(process.children())

    env.reset(seed=0)
    tracemalloc.start()
    try:
        growth = -np.array(play(200)) + play(1000)
    finally:
        tracemalloc.stop()
    assert growth[0] < 50_000 and max(growth[1:]) <= 0


def test_identity_sees_an_edit_that_keeps_a_games_size_and_end(own_games):
    env = ALFWorldEnv("train", own_games)
    before = env.data_identity()
    path = own_games / "json_2.1.1" / env.task_ids[-1] / "game.tw-pddl"
    path.write_bytes(path.read_bytes().replace(b"define", b"DEFINE", 1))
    assert ALFWorldEnv("train", own_games).data_identity() != before
