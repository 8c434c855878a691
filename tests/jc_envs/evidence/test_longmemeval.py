"""LongMemEval, on the real file of evidence sessions."""

import json
import lzma
from collections import Counter, defaultdict

import gymnasium as gym
import pytest

from jc_envs import UsageError, check_contract, data

FILE = "longmemeval_oracle.json"


@pytest.fixture(scope="module")
def folder(reference, tmp_path_factory):
    folder = tmp_path_factory.mktemp("longmemeval")
    packed = reference / "longmemeval" / f"{FILE}.xz"
    (folder / FILE).write_bytes(lzma.decompress(packed.read_bytes()))
    return folder


@pytest.fixture(scope="module")
def env(folder):
    return gym.make("LongMemEval-v0", data_dir=folder, history="oracle", split="all").unwrapped


@pytest.fixture(scope="module")
def entries(folder):
    return json.loads((folder / FILE).read_bytes())


def test_contract(folder):
    check_contract("LongMemEval-v0", tasks=2, data_dir=folder, history="oracle")


def test_the_gold_is_the_marked_turns_and_nothing_shown_marks_them(env, entries):
    for entry in entries:
        seen, _ = env.reset(options={"task_id": entry["question_id"]})
        turns = [turn for session in entry["haystack_sessions"] for turn in session]
        assert len(seen["memory"]) == len(turns) and entry["question_date"] in seen["observation"]
        assert not any("answer" in r.id or "has_answer" in r.text for r in seen["memory"])
        dates = [record.text[:24] for record in seen["memory"]]
        assert dates == sorted(dates)
        gold = [f"{t['role']}: {t['content']}" for t in turns if t.get("has_answer")]
        expected = [] if entry["question_id"].endswith("_abs") else gold
        assert Counter(r.text[25:] for r in env.oracle_records()) == Counter(expected)


def test_questions_made_from_the_same_chats_lie_in_one_split(env, entries):
    splits = defaultdict(set)
    for entry in entries:
        split = env.questions[entry["question_id"]].split
        splits[entry["question_id"].removesuffix("_abs")].add(split)
        for session in entry["haystack_sessions"]:
            for turn in session:
                if turn.get("has_answer"):
                    splits[turn["content"]].add(split)
    assert all(len(found) == 1 for found in splits.values())


@pytest.mark.parametrize(
    ("reply", "score"),
    [
        ("Not mentioned.", 1),
        ("I don't know", 1),
        ("The history does not say.", 1),
        ("fixing the fence", 0),
        ("", 0),
    ],
)
def test_an_abstention_scores_only_for_declining(env, reply, score):
    _, info = env.reset(options={"task_id": "gpt4_70e84552_abs"})
    assert info["task_type"] == "abstention" and env.step(reply)[1] == score


def test_every_gold_answer_scores_and_no_answerable_question_pays_for_declining(env):
    for id, question in env.questions.items():
        assert env.demonstrate(id) and question.judging
        env.reset(options={"task_id": id})
        assert env.step("not mentioned")[4]["success"] == id.endswith("_abs")


def test_the_short_histories_never_stand_in_for_the_long_ones(folder, tmp_path, monkeypatch):
    monkeypatch.setenv("JC_ENVS_CACHE", str(tmp_path))
    data.import_from("LongMemEval-v0", folder)
    assert gym.make("LongMemEval-v0", history="oracle").unwrapped.task_ids
    assert "only history=oracle" in data.status("longmemeval")[0].detail
    with pytest.raises(UsageError, match=r"longmemeval_s_cleaned\.json.*data download longmemeval"):
        gym.make("LongMemEval-v0")
