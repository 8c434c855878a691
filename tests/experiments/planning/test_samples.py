import functools
import json

import lab
import pytest
from alfworld_games import unpack_reference

from jc_envs import UsageError
from jc_envs.experiments import compare
from jc_envs.experiments.planning.task_lists import BUILT_IN, read_task_list
from jc_envs.experiments.running.store import open_run

doors = functools.partial(compare, "Doors-v0", actor=lab.reader, progress=False, seeds=1)


def described(folder):
    with open_run(folder) as store:
        return store.description


def test_a_listed_task_never_enters_training_and_the_run_says_so(tmp_path):
    listed = ["train/03", "test/01", "train/04"]
    (file := tmp_path / "mine.txt").write_bytes(
        ("\ufeff# Ours\r\n" + " \r\n\r\n".join(listed)).encode()
    )
    doors({"p": lab.Notes}, task_list=file, out=tmp_path, rounds=2, demos=30)
    tasks = described(tmp_path).to_json()
    learned = {task for own in tasks["training"]["0"].values() for task in own}
    assert tasks["held_out"] == listed
    assert len(learned) == 28 and learned.isdisjoint(listed)
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert summary["about"]["left_out"] == 2 and str(tmp_path) not in str(summary)


@pytest.mark.parametrize(
    ("text", "message"),
    [("test/01\ntest/99", "lacks 1 of the 2"), ("test/01\ntest/01", "2 times"), ("\n", "no task")],
)
def test_a_bad_list_is_named(tmp_path, text, message):
    (tmp_path / "mine.txt").write_text(text)
    with pytest.raises(UsageError, match=message):
        doors(["none"], task_list=tmp_path / "mine.txt")


def test_a_list_may_be_a_json_array_also_of_numbers(tmp_path):
    (tmp_path / "mine.json").write_text('[\n 7,\n "test/01"\n]')
    assert read_task_list(str(tmp_path / "mine.json"), "Doors-v0").task_ids == ["7", "test/01"]


def test_a_published_list_is_for_its_own_env():
    with pytest.raises(UsageError, match="tasks of ALFWorld-v0"):
        doors(["none"], task_list="expel-134")
    with pytest.raises(UsageError, match="Did you mean 'expel-134'"):
        doors(["none"], task_list="expel134")


@pytest.mark.slow
def test_the_published_lists_are_built_in_with_their_limits(reference, tmp_path):
    def read(paths):
        return sorted(json.loads(path.read_text())["task_ids"] for path in paths)

    assert read(BUILT_IN.values()) == read((reference / "task_lists").glob("*.json"))
    data = {"data_dir": unpack_reference(reference, tmp_path / "games", train_every=10**6)}
    [row] = compare("ALFWorld-v0", ["none"], env_args=data, task_list="expel-134", seeds=1)
    assert row["episodes"] == 134 and 15 < row["steps"] <= 20


def test_a_list_may_give_each_type_its_own_step_limit(tmp_path):
    listed = {"task_ids": ["or-test-0001", "and-test-0001"], "max_steps": {"or": 1, "and": 3}}
    (tmp_path / "list.json").write_text(json.dumps(listed))
    [row] = compare("JointCore-v0", ["full"], task_list=tmp_path / "list.json", seeds=1)
    assert {kind: own["success"] for kind, own in row["by_type"].items()} == {"or": 0, "and": 1}


def test_a_sample_is_balanced_or_has_the_benchmarks_own_mix(tmp_path, monkeypatch):
    monkeypatch.setitem(lab.SIZES, "test", 100)
    monkeypatch.setattr(
        lab.Doors, "task_type", lambda self, id: "rare" if id[-1] == "0" else "usual"
    )
    for mix, (low, high) in {"balanced": (0.5, 0.5), "benchmark": (0, 0.3)}.items():
        doors(["none"], task_mix=mix, eval_tasks=20, out=tmp_path / mix)
        sampled, in_split = described(tmp_path / mix).about.type_shares["rare"]
        assert low <= sampled <= high and in_split == 0.1


def test_a_pool_is_shared_by_the_seeds(tmp_path):
    doors({"p": lab.Notes}, train_pool=6, rounds=2, train_tasks=9, seeds=2, out=tmp_path)
    first, second = (seed.rounds for seed in described(tmp_path).training.values())
    assert first != second and set(first) == set(second) and len(set(first)) == 6
