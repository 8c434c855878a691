from collections import Counter

import gymnasium as gym
import lab
import pytest
from evidence_files import unpacked
from hypothesis import given
from hypothesis import strategies as st

from jc_envs import Decision, Record, UsageError, metered
from jc_envs.agents import CaseBasedActor, load_memory
from jc_envs.experiments import compare
from jc_envs.experiments.running.store import open_run
from jc_envs.wrappers import JointCorePruning, MemoryObservation, play_episode


class Fixed:
    def __init__(self, *texts):
        self.records = [Record(f"m{place}", text) for place, text in enumerate(texts)]

    def recall(self, task):
        return self.records


@pytest.mark.parametrize("method", ["gallop", "leave-one-out", "random"])
def test_a_users_own_loop_gets_the_decisions_and_costs_of_compare(tmp_path, method):
    policies = {"p": f"anti-persistence:random+{method}"}
    sizes = {"rounds": 1, "eval_tasks": 12, "seeds": 1, "memory_budget": 400}
    compare("HiddenRule-v0", policies, out=tmp_path, progress=False, **sizes)
    actor, memory = CaseBasedActor(), load_memory(tmp_path / "memories" / "p-seed0.json")
    env = MemoryObservation(gym.make("HiddenRule-v0", split="test"), memory, budget=400)
    env = JointCorePruning(env, actor, method)
    with open_run(tmp_path) as store:
        played = [(row, store.transcript("p", 0, row.id)) for row in store.rows("p", "test")]
    assert len({row.mode for row, _ in played}) > 1
    for row, stored in played:
        start = {"seed": stored.reset_seed, "options": {"task_id": row.task_id}}
        with metered("acting") as meter:
            observation, info = env.reset(**start)
        action = info["decided"] or actor(observation, env.history, env.actor_seed)
        action = getattr(action, "action", action)
        assert action == stored.episode.steps[0].action
        assert env.step(action)[-1]["success"] == row.success
        calls = meter.counts + Counter(acting_calls=info["decided"] is None)
        for name in ("acting_calls", "selection_calls", "synthesis_calls"):
            assert calls[name] == row.figures.get(name, 0)
        assert sum(record.cost for record in observation["memory"]) == row.figures["memory_cost"]
        assert play_episode(env, actor, **start).figures == row.figures


@given(st.lists(st.text("ab ", max_size=60), max_size=8), st.integers(0, 40))
def test_a_budget_shows_whole_records_and_leaves_no_room_unused(texts, budget):
    memory = Fixed(*texts)
    env = MemoryObservation(lab.Doors(), memory, budget=budget, count_tokens=len)
    own, *shown = env.reset(seed=0)[0]["memory"]
    assert not own.recalled and all(record.recalled for record in shown)
    assert shown == [record for record in memory.records if record in shown]
    room = budget - sum(len(record.text) for record in shown)
    assert room >= 0
    assert all(len(record.text) > room for record in memory.records if record not in shown)


def test_only_what_reached_the_model_is_counted_and_credited():
    def short_sighted(observation, history, seed):
        return Decision("red", shown=("m1",))

    played = play_episode(MemoryObservation(lab.Doors(), Fixed("long ago", "red")), short_sighted)
    assert (played.figures["memory_cost"], played.shown) == (3, (("m1",),))
    assert [record.id for record in played.episode.recalled] == ["m1"]


def test_a_pruned_actor_sees_its_own_thoughts_and_is_not_asked_twice():
    asked = []

    def thinker(observation, history, seed):
        asked.append((len(observation["memory"]), [step.thought for step in history]))
        return Decision(observation["actions"][0], f"step {len(history)}")

    env = JointCorePruning(gym.make("JointCore-v0"), thinker)
    played = play_episode(env, thinker, seed=0)
    assert asked == [(16, []), (16, ["step 0"]), (0, ["step 0"]), (16, ["step 0", "step 1"])]
    assert (played.figures["acting_calls"], played.figures["selection_calls"]) == (3, 1)


def test_a_memory_may_be_asked_at_every_step(tmp_path):
    class Echo:
        recalls_every_step = True

        def learn(self, episodes):
            pass

        def recall(self, task):
            return [Record(f"step-{len(task.history)}", task.observation, cost=len(task.history))]

    def follow(observation, history, seed):
        assert all(
            r.text == observation["observation"] for r in observation["memory"] if r.recalled
        )
        return observation["actions"][0]

    sizes = {"rounds": 0, "eval_tasks": 3, "seeds": 1, "env_args": {"horizon": 2}}
    policies = {"0": "none", "e": Echo}
    for _ in range(2):
        bare, row = compare(
            "JointCore-v0", policies, actor=follow, out=tmp_path, resume=True, **sizes
        )
        assert (row["errors"], row["memory_cost"] - bare["memory_cost"]) == (0, pytest.approx(2))


def test_an_id_that_the_env_has_too_is_refused():
    memory = Fixed("x")
    memory.records = [Record("sign", "x")]
    with pytest.raises(UsageError, match="both have a record 'sign'"):
        MemoryObservation(lab.Doors(), memory).reset(seed=0)


def test_a_step_works_after_a_failed_and_then_a_good_reset():
    env = gym.make("HiddenRule-v0")
    with pytest.raises(UsageError):
        env.reset(options={"task_id": "no such task"})
    env.reset(seed=0)
    assert env.step("HOLD")[2]


def test_recalled_records_cost_tokens_where_the_envs_own_do(reference, tmp_path):
    class Quoting(Fixed):
        trains = False

        def __init__(self):
            self.records = [Record("m0", "Three long words."), Record("m1", "priced", cost=100)]

        def learn(self, episodes):
            pass

    sizes = {"env_args": {"data_dir": str(unpacked(reference))}, "eval_tasks": 2, "demos": 0}
    for seeds in (1, 2):
        policies = {"bare": "none", "quoting": Quoting}
        bare, row = compare(
            "HotpotQA-v0", policies, out=tmp_path, seeds=seeds, resume=True, **sizes
        )
        assert row["memory_cost"] - bare["memory_cost"] == pytest.approx(4 + 100)
