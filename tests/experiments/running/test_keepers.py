"""A keeper as a stage of a policy in `compare`."""

import functools

import pytest

from jc_envs import UsageError
from jc_envs.experiments import compare

stream = functools.partial(
    compare, "JointCore-Stream-v0", capacity=0.15, eval_tasks=12, seeds=1, progress=False
)


def test_the_actor_sees_only_what_was_kept_with_any_number_of_workers():
    policies = ["full", "keep:fifo", "keep:random", "keep:oracle"]
    full, fifo, _, oracle = rows = stream(policies)
    assert fifo["evidence_kept"] < oracle["evidence_kept"]
    assert fifo["memory_cost"] <= 0.15 * full["memory_cost"]
    assert stream(policies, workers=2) == rows


def test_a_memory_takes_in_only_what_was_kept():
    taken = []

    class Shelf:
        def ingest(self, records):
            taken.append(sum(record.cost for record in records))

        def learn(self, episodes):
            pass

        def recall(self, task):
            return []

    stream({"whole": Shelf, "kept": (Shelf, "keep:fifo")})
    whole, kept = taken[: len(taken) // 2], taken[len(taken) // 2 :]
    assert whole and all(0 < part <= 0.15 * total for part, total in zip(kept, whole, strict=True))


def test_a_keeper_that_raises_has_failed_and_kept_no_evidence():
    def keeper(record, store):
        raise KeyError("no room")

    [row] = stream({"mine": keeper})
    assert (row["episodes"], row["success"], row["evidence_kept"]) == (12, 0, 0)


def test_a_keeper_that_overfills_the_store_stops_the_run():
    with pytest.raises(UsageError, match="capacity"):
        stream({"mine": lambda record, store: []})


def test_stored_episodes_are_forgotten_and_seeds_can_be_added(tmp_path):
    sizes = {"capacity": 1500, "rounds": 2, "train_tasks": 8, "eval_tasks": 6, "progress": False}
    run = functools.partial(compare, "HiddenRule-v0", ["trajectory+keep:lru"], **sizes)
    run(seeds=1, out=tmp_path)
    [row] = run(seeds=2, out=tmp_path)
    figures = row["memory_facts"]["figures"]
    assert figures["forgotten_items"] > 0 and figures["stored_tokens"] <= 1500
    assert run(seeds=2) == [row]
