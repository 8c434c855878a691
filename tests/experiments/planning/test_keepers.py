import functools
import json

import pytest

from jc_envs import UsageError
from jc_envs.experiments import compare, explain
from jc_envs.keeping import Keeper

run = functools.partial(compare, eval_tasks=20, seeds=1, progress=False)
STREAM = "JointCore-Stream-v0"


def test_a_capacity_alone_compares_the_fixed_rules_on_the_questions_of_a_flat_env():
    rows = {row["policy"]: row for row in run("JointCore-Keep-v0", capacity=0.15)}
    assert {"keep:fifo", "keep:novel", "keep:oracle"} <= rows.keys()
    assert rows["keep:oracle"]["evidence_kept"] > rows["keep:fifo"]["evidence_kept"]


def test_a_policy_may_have_a_capacity_of_its_own_and_a_pruner_after_its_keeper():
    config = {"policies": {"roomy": {"spec": "keep:fifo", "capacity": 0.9}}}
    small, pruned, roomy = run(
        STREAM, ["keep:fifo", "keep:fifo+bm25:2"], capacity=0.2, config=config
    )
    assert pruned["memory_cost"] < small["memory_cost"] < roomy["memory_cost"]
    assert pruned["evidence_kept"] == small["evidence_kept"] < roomy["evidence_kept"]


def test_another_capacity_is_another_policy(tmp_path):
    run(STREAM, ["keep:fifo"], capacity=0.2, eval_tasks=2, out=tmp_path)
    with pytest.raises(UsageError, match=r"capacity was 0\.2 and is now 0\.3"):
        run(STREAM, ["keep:fifo"], capacity=0.3, eval_tasks=2, out=tmp_path)


def test_a_failed_episode_is_replayed_with_its_keeper(tmp_path):
    run(STREAM, ["keep:fifo", "empty"], capacity=0.1, eval_tasks=4, out=tmp_path)
    assert json.loads((tmp_path / "summary.json").read_text())["about"]["capacity"] == 0.1
    for label in ("keep:fifo", "empty"):
        for place in range(4):
            found = explain(tmp_path, f"{label}/0/test-{place}", max_replays=2, progress=False)
            assert found.task_id


@pytest.mark.parametrize(
    ("env_id", "policy", "capacity", "message"),
    [
        (STREAM, "keep:fifo", None, "Add --capacity"),
        (STREAM, "full", 0.1, "no policy has a keeper"),
        (STREAM, "keep:fifo+keep:lru", 0.1, "more than one keeper"),
        (STREAM, "keep:fiffo", 0.1, "Did you mean 'fifo'"),
        (STREAM, "keep:missing.zip", 0.1, "missing.zip"),
        (STREAM, "keep:fifo", 1, "fits"),
        (STREAM, "keep:fifo", -1, "capacity"),
        ("HiddenRule-v0", "keep:lru", 100, r"trajectory\+keep:lru"),
    ],
)
def test_a_keeper_that_cannot_work_is_refused_before_any_work(
    tmp_path, env_id, policy, capacity, message
):
    with pytest.raises(UsageError, match=message):
        run(env_id, [policy], capacity=capacity, out=tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_a_keeper_makes_a_memory_of_episodes_forget():
    sizes = {"rounds": 1, "train_tasks": 20, "demos": 4, "eval_tasks": 4}
    whole, kept = run("HiddenRule-v0", ["trajectory", "trajectory+keep:lru"], capacity=300, **sizes)
    assert 0 < kept["memory_facts"]["figures"]["stored_tokens"] <= 300
    assert kept["memory_cost"] < whole["memory_cost"]


def test_a_users_keeper_is_known_by_its_arguments_and_needs_resume(tmp_path):
    def shortest(record, store):
        return -record.cost

    again = functools.partial(run, STREAM, {"mine": shortest}, capacity=0.2, out=tmp_path)
    [row] = again(eval_tasks=3)
    assert row["keeper"].startswith("py:shortest") and row["errors"] == 0
    with pytest.raises(UsageError, match=r"your keeper py:shortest.*--resume"):
        again(eval_tasks=3)


def by_size(record, store, sign=0):
    return sign * record.cost


class BySize(Keeper):
    def __init__(self, sign=0):
        self.sign = sign

    def priority(self, record, store):
        return by_size(record, store, self.sign)


@pytest.mark.parametrize("table", ["settings", "keeper"])
@pytest.mark.parametrize("keeper", [by_size, BySize])
def test_a_users_keeper_takes_settings_like_any_other_part(keeper, table):
    policies = {"long": keeper, "plain": keeper, "longest": "keep:longest", "fifo": "keep:fifo"}
    config = {"policies": {"long": {table: {"sign": 1}}}}
    rows = run(STREAM, policies, capacity=0.2, eval_tasks=4, config=config)
    long, plain, longest, fifo = (row["memory_cost"] for row in rows)
    assert long == longest != plain == fifo
    with pytest.raises(UsageError, match="Did you mean 'sign'"):
        run(STREAM, policies, capacity=0.2, config={"policies": {"long": {table: {"sing": 1}}}})


def test_a_keepers_settings_can_be_swept_beside_a_memory():
    sizes = {"capacity": 400, "rounds": 0, "eval_tasks": 4}
    sweep = {"policies.mine.keeper.sign": [-1, 1]}
    [row] = run("HiddenRule-v0", {"mine": ("trajectory", BySize)}, sweep=sweep, **sizes)
    assert row["memory_facts"]["figures"]["forgotten_items"] > 0
