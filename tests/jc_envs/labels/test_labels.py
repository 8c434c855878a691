import json
from collections import Counter

import gymnasium as gym
import pytest
from labelled_files import ROWS, TOPICS, unpack_banking77, write_labels

from jc_envs import UsageError, check_contract, data
from jc_envs.experiments import compare

LABEL_OF = dict(ROWS)


@pytest.fixture
def path(tmp_path):
    return write_labels(tmp_path / "mine.csv")


def told(path, split="train", **arguments):
    """The desk that the feedback names for each text."""
    env, found = gym.make("Labels-v0", path=path, split=split, **arguments), {}
    for task_id in env.unwrapped.task_ids:
        observation, _ = env.reset(options={"task_id": task_id})
        after, reward, over, _, info = env.step(observation["actions"][0])
        assert over and after["observation"].endswith(f"desk {info['right_answer']}.")
        assert reward == (observation["actions"][0] == info["right_answer"])
        found[observation["task"]] = info["right_answer"]
    return found


def test_it_keeps_the_contract(path):
    check_contract("Labels-v0", path=path)


def test_nothing_before_the_outcome_tells_the_label(path):
    env = gym.make("Labels-v0", path=path, split="all")
    starts = [env.reset(options={"task_id": task_id}) for task_id in env.unwrapped.task_ids]
    assert {(seen["actions"], info["task_type"]) for seen, info in starts} == {
        (("A", "B", "C"), "all")
    }
    in_order_of_id = [LABEL_OF[seen["task"]] for seen, _ in starts]
    assert len(set(in_order_of_id[:20])) == 3


def test_the_seed_draws_the_names_and_the_labels(path):
    def desks(**arguments):
        return gym.make("Labels-v0", path=path, **arguments).unwrapped.desks

    assert len({desks(seed=seed)["cards"] for seed in range(12)}) == 3
    assert len({frozenset(desks(seed=seed, labels=2)) for seed in range(12)}) == 3
    assert desks(opaque=False) == {label: label for label in TOPICS}
    assert {LABEL_OF[text] for text in told(path, labels=2)} == set(desks(labels=2))


def test_wrong_feedback_is_consistent_and_stays_in_training(path):
    true, partly, wholly = (told(path, wrong_feedback=share) for share in (0, 0.3, 1))
    assert 0.15 < sum(partly[text] != true[text] for text in true) / len(true) < 0.45
    mistakes = {(true[text], wholly[text]) for text in true}
    assert len(mistakes) == 3 and all(right != wrong for right, wrong in mistakes)
    for split in ("dev", "test", "all"):
        assert told(path, split, wrong_feedback=1) == told(path, split)


def test_equal_texts_stay_in_one_split(tmp_path):
    rows = [*ROWS, *((f" {text.upper()}", label) for text, label in ROWS)]
    path = write_labels(tmp_path / "twice.csv", rows)
    splits = [{text.lower() for text in told(path, split)} for split in ("train", "dev", "test")]
    assert sum(map(len, splits)) == len(ROWS) and all(splits)
    named = [("x", "a", "train"), ("X", "a", "test"), ("y", "b", "train")]
    path = write_labels(tmp_path / "named.csv", named, ("text", "label", "split"))
    assert (set(told(path, "train")), set(told(path, "test"))) == ({"y"}, {"X"})


def test_a_file_gives_the_same_tasks_however_it_was_saved(path, tmp_path):
    excel = write_labels(tmp_path / "excel.csv", ROWS, (" Text", "LABEL"), delimiter=";")
    excel.write_bytes(b"\xef\xbb\xbfTickets of May\r\n\r\n" + excel.read_bytes() + b";\r\n")
    lines = tmp_path / "mine.jsonl"
    entries = ({"id": 1, "Text": text, "label": label} for text, label in reversed(ROWS))
    lines.write_text("\n".join(map(json.dumps, entries)))
    spelled = [*ROWS[:-1], (ROWS[-1][0], "Login ")]
    for other in (excel, lines, write_labels(tmp_path / "spelled.tsv", spelled, delimiter="\t")):
        assert told(other, "all") == told(path, "all")


@pytest.mark.parametrize(
    ("content", "arguments", "message"),
    [
        ("message,label\nHi,a", {}, 'column "text"'),
        ("text,label\nHi,a\nHo,", {}, "line 3: It has no label"),
        ("text,label\nHi, you,a", {}, "line 2: It has more cells"),
        ("text,label\n", {}, "holds no texts"),
        ("text,label\nHi,a\nHo,A", {}, "the same label"),
        ("text,label,split\nHi,a,validation", {}, "validation"),
        ("text,label\nHi,a\nHo,b", {"labels": 3}, "the data has 2"),
        ("text,label\nHi,a\nHo,b", {"wrong_feedback": 20}, "wrong_feedback"),
    ],
)
def test_bad_input_is_named(content, arguments, message, tmp_path):
    (path := tmp_path / "bad.csv").write_text(content)
    with pytest.raises(UsageError, match=message):
        gym.make("Labels-v0", path=path, **arguments)


def test_banking77_is_imported_and_learned_from_its_nearest_examples(
    reference, tmp_path, monkeypatch
):
    monkeypatch.setenv("JC_ENVS_CACHE", str(tmp_path / "cache"))
    with pytest.raises(UsageError, match="data download banking77"):
        gym.make("Banking77-v0")
    data.import_from("banking77", *unpack_banking77(reference, tmp_path / "files").glob("*.csv"))
    env = gym.make("Banking77-v0", split="test").unwrapped
    assert Counter(Counter(map(env.task_answer, env.task_ids)).values()) == {40: 77}
    assert len(set(env.desks.values())) == 77
    sizes = {"rounds": 2, "eval_tasks": 100, "seeds": 1, "progress": False}
    policies = ["none", "placebo", "trajectory", "anti-persistence"]
    none, placebo, trajectory, _ = rows = compare(
        "Banking77-v0", policies, env_args={"labels": 8}, **sizes
    )
    assert max(none["success"], placebo["success"]) < 0.35 and trajectory["success"] > 0.5
    assert not any(row["errors"] for row in rows)
