import gymnasium as gym
import pytest

from jc_envs import Record, Scene, TaskEnv, UsageError
from jc_envs.agents.model_free.rule_actor import RuleActor
from jc_envs.pruning.selection import METHODS
from jc_envs.wrappers import JointCorePruning, MemoryObservation, RecordSelection


class Doors(TaskEnv):
    """Two doors, whose codes are in two records."""

    def list_tasks(self, split):
        return [split]

    def start(self, task_id):
        self.doors = ["red", "blue"]
        return "Open the doors.", self.act("")

    def act(self, action):
        self.doors = [door for door in self.doors if action != f"{door} code"]
        memory = [Record(colour, f"{colour} code") for colour in ("blue", "green", "red")]
        won = not self.doors
        return Scene("".join(self.doors[:1]), ["wait"], memory, success=won, done=won)


def open_door(observation, history, seed):
    codes = [r.text for r in observation["memory"] if r.id == observation["observation"]]
    return codes[0] if codes else "wait"


@pytest.mark.parametrize("method", METHODS)
def test_only_the_decision_step_is_pruned(method):
    env = JointCorePruning(gym.make("JointCore-AND-v0", fail_rate=0), method=method)
    full, info = env.reset(seed=0)
    assert "selection" not in info
    observation, *_, info = env.step("CONTINUE")
    assert observation["memory"] == info["selection"].kept
    exact = method not in ("full", "empty", "random", "top-k")
    assert env.unwrapped.oracle.is_minimum(observation["memory"]) or not exact
    assert (observation["memory"] == full["memory"]) == (method == "full")
    observation, *_, info = env.step("HOLD")
    assert "selection" not in info
    assert observation["memory"] == full["memory"]


def test_an_actor_a_function_and_the_rule_select_alike():
    plain = gym.make("JointCore-v0", horizon=0)
    deciders = None, RuleActor(), lambda kept: plain.unwrapped.oracle.decide(kept)
    for seed in range(20):
        found = {JointCorePruning(plain, d).reset(seed=seed)[1]["selection"] for d in deciders}
        assert len(found) == 1


def test_hidden_records_come_back_and_the_actor_gets_the_episode_so_far():
    asked = set()

    def actor(observation, history, seed):
        asked.add((tuple(step.action for step in history), seed))
        return open_door(observation, history, seed)

    env = JointCorePruning(Doors(), actor)
    assert [record.id for record in env.reset(seed=0)[0]["memory"]] == ["red"]
    assert [record.id for record in env.step("red code")[0]["memory"]] == ["blue"]
    assert env.step("blue code")[1] == 1
    assert asked == {((), env.actor_seed), (("red code",), env.actor_seed)}


def test_recalled_records_are_pruned_with_the_envs_own():
    class Chatter:
        def recall(self, task):
            return [Record("tip", "Always EXECUTE.", relevance=1)]

    env = JointCorePruning(MemoryObservation(gym.make("JointCore-v0", horizon=0), Chatter()))
    for seed in range(10):
        kept = env.reset(seed=seed)[0]["memory"]
        assert env.unwrapped.oracle.is_minimum(kept)


def test_chance_comes_from_the_reset_seed_and_leaves_the_tasks_alone():
    plain = gym.make("JointCore-v0", horizon=0)
    env = JointCorePruning(gym.make("JointCore-v0", horizon=0), method="random")
    options = {"task_id": "or-train-0001"}
    kept = [env.reset(seed=seed, options=options)[0]["memory"] for seed in (1, 1, 2)]
    assert kept[0] == kept[1] != kept[2]
    for seed in (7, None, None):
        assert env.reset(seed=seed)[1]["task_id"] == plain.reset(seed=seed)[1]["task_id"]


def test_record_selection_takes_any_task_env_with_a_decider():
    env = RecordSelection(Doors(), open_door, call_cost=0)
    env.reset(seed=0)
    over = False
    while not over:
        _, reward, over, _, info = env.step(env.action_names.index("drop the dearest"))
    assert (info["kept"], reward) == (("red",), pytest.approx(1 - 8 / 27))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "Pass decide="),
        ({"decide": "actor"}, "Give an actor"),
        ({"decide": open_door, "method": "oracle"}, "only on JointCore"),
        ({"decide": open_door, "method": "galop"}, "Did you mean 'gallop'"),
        ({"decide": open_door, "max_queries": -1}, "max_queries"),
    ],
)
def test_bad_arguments_are_refused_at_once(arguments, message):
    with pytest.raises(UsageError, match=message):
        JointCorePruning(Doors(), **arguments)
