import os
import pickle
import subprocess
import sys

import gymnasium as gym
import pytest
from alfworld_games import write_games
from hypothesis import given, settings
from hypothesis import strategies as st
from model_free_play import Forge, Lock, actions_of, play, solved, texts
from webshop_catalog import write_catalog

from jc_envs import Episode, Record, Step
from jc_envs.agents.model_free import CaseBasedActor, model_free_actor
from jc_envs.agents.model_free.rule_actor import RuleActor
from jc_envs.experiments import compare


def test_a_case_carries_over_to_other_words_and_places():
    env = Forge()
    case = texts([solved(env, "tin/smith/cave")])
    assert all(play(env, task_id, case, limit=14).success for task_id in env.task_ids)
    assert sum(play(env, task_id, limit=14).success for task_id in env.task_ids) < 10


def test_it_looks_first_where_a_failure_saw_the_thing():
    env = Forge()
    glimpse = play(env, "copper/smith/marsh", actions=["walk to dune", "walk to marsh"])
    shown = texts([solved(env, "tin/smith/cave"), glimpse])
    task_id = "copper/mason/marsh"
    assert actions_of(play(env, task_id, shown)) == env.demonstrate(task_id)


def test_detours_and_undone_steps_are_not_copied():
    env = Forge()
    wandering = [
        *("walk to mason", "walk to smith", "shout", "walk to cave", "dig tin from cave"),
        *("bury tin in cave", "walk to dune", "walk to cave", "dig tin from cave", "walk to ridge"),
        *env.demonstrate("tin/smith/cave")[2:],
    ]
    case = play(env, "tin/smith/cave", actions=wandering)
    assert case.success
    task_id = "copper/jeweller/cave"
    assert actions_of(play(env, task_id, texts([case]))) == env.demonstrate(task_id)


def test_with_no_actions_listed_it_types_whole_names():
    env = Forge(listed=False)
    pair = ("tin/smith/cave", "pale gold/mason/cave")
    for known, new in (pair, pair[::-1]):
        assert actions_of(play(env, new, texts([solved(env, known)]))) == env.demonstrate(new)


def test_a_last_action_that_is_always_possible_waits_for_its_route():
    env = Lock()
    assert play(env, "lock", texts([solved(env, "lock")])).success


def test_plain_notes_count_where_they_spell_out_an_action():
    env = Forge()
    notes = ["Never walk to cave. It pays to walk to creek, and then to walk to dune."]
    for seed in range(5):
        episode = play(env, "tin/smith/ridge", notes, seed=seed, limit=6)
        assert actions_of(episode)[:2] == ["walk to creek", "walk to dune"]
        assert "walk to cave" not in actions_of(episode)


def test_records_that_say_nothing_change_nothing():
    env = Forge()
    noise = ["", "Task: half a\nObservation: trajectory", 'For a task like "x":\n1. Do "\\q".']
    for shown in ([], texts([solved(env, "tin/smith/cave")])):
        assert play(env, "tin/mason/dune", shown + noise) == play(env, "tin/mason/dune", shown)


def test_a_step_can_be_asked_again_in_any_order_and_by_a_copy():
    env = Forge()
    shown = texts([solved(env, "tin/smith/cave")])
    episode = play(env, "copper/mason/dune", shown, seed=3)
    actor = pickle.loads(pickle.dumps(CaseBasedActor()))
    for number, step in reversed(list(enumerate(episode.steps))):
        seen = {"task": episode.task, "observation": step.observation, "actions": step.actions}
        actor({**seen, "memory": ()}, episode.steps[:number], 3)
        memory = (Record("m", shown[0]),)
        assert actor({**seen, "memory": memory}, episode.steps[:number], 3) == step.action


PHRASES = st.lists(
    st.sampled_from(["dig", "tin", "to", "cave", "1", "[", "]", "", "\\", "É", "<the task>"]),
    max_size=4,
).map(" ".join)
LISTS = st.lists(PHRASES, max_size=3).map(tuple)
STEPS = st.lists(st.builds(Step, PHRASES, LISTS, PHRASES, valid=st.booleans()), max_size=4)


@settings(max_examples=200)
@given(PHRASES, PHRASES, STEPS, STEPS, LISTS)
def test_any_text_gets_an_answer(task, old_task, old_steps, history, actions):
    case = Episode("e", "t", old_task, tuple(old_steps), "Done.", True, 1.0)
    memory = (Record("m", texts([case])[0]),)
    seen = {"task": task, "observation": "A cave.", "actions": actions, "memory": memory}
    answer = CaseBasedActor()(seen, history, 0)
    typed = not actions or any("<the task>" in step.action for step in old_steps)
    assert isinstance(answer, str) if typed else answer in actions


def test_each_env_gets_the_actor_that_can_read_it():
    assert isinstance(model_free_actor(gym.make("JointCore-OR-v0")), RuleActor)
    assert isinstance(model_free_actor(gym.make("HiddenRule-v0")), CaseBasedActor)


@pytest.fixture(scope="module")
def games(tmp_path_factory):
    return str(write_games(tmp_path_factory.mktemp("games")))


def test_every_memory_beats_none_on_alfworld_and_pruning_changes_no_outcome(games):
    memories = ["trajectory", "abstraction", "joint", "anti-persistence"]
    rows = compare(
        "ALFWorld-v0",
        ["none", *memories, "trajectory+jointcore"],
        env_args={"data_dir": games},
        demos=12,
        rounds=1,
        train_tasks=6,
        seeds=1,
        progress=False,
    )
    none, *others, pruned = rows
    assert all(row["success"] >= none["success"] + 0.4 for row in others)
    assert (pruned["success"], pruned["steps"]) == (others[0]["success"], others[0]["steps"])
    assert pruned["memory_cost"] < 0.4 * others[0]["memory_cost"]


def test_it_searches_opens_ticks_and_buys_in_a_shop(tmp_path):
    write_catalog(tmp_path)
    train, test = (gym.make("WebShop-v0", data_dir=tmp_path, split=s) for s in ("train", "test"))
    shown = texts(solved(train.unwrapped, task_id) for task_id in train.unwrapped.task_ids[:4])
    episodes = [play(test, task_id, shown, limit=15) for task_id in test.unwrapped.task_ids[:20]]
    assert all(actions_of(e)[0] == f"search[{e.task}]" for e in episodes)
    assert all(actions_of(e)[-1] == "click[buy now]" for e in episodes)
    assert any(e.success and len(e.steps) > 3 for e in episodes)


def test_results_do_not_depend_on_the_hash_seed(games):
    script = f"""
from jc_envs.experiments import compare
for env, args in (("ALFWorld-v0", {{"data_dir": {games!r}}}), ("HiddenRule-v0", {{}})):
    print(compare(env, ["joint", "anti-persistence"], env_args=args, demos=6, rounds=1,
                  train_tasks=12, eval_tasks=12, seeds=1, progress=False))
"""
    outputs = [
        subprocess.check_output(
            [sys.executable, "-c", script], env={**os.environ, "PYTHONHASHSEED": seed}
        )
        for seed in ("1", "2")
    ]
    assert outputs[0] == outputs[1]
