"""A user's own file as an env."""

import csv
import json
from pathlib import Path

import gymnasium as gym
import pytest

from jc_envs import UsageError, check_contract
from jc_envs.pruning import prune

EXAMPLE = Path(__file__).parents[3] / "examples" / "questions.jsonl"
DOCUMENT = {"text": "Refunds take five days."}
QUESTION = {"question": "How long?", "answer": 5}


@pytest.fixture
def load(tmp_path):
    def load(*lines, start="", end="\n"):
        texts = [x if isinstance(x, str) else json.dumps(x, ensure_ascii=False) for x in lines]
        (tmp_path / "mine.jsonl").write_bytes((start + end.join(texts)).encode())
        return gym.make("Questions-v0", path=tmp_path / "mine.jsonl", split="all").unwrapped

    return load


@pytest.mark.slow
def test_the_example_keeps_the_contract():
    check_contract("Questions-v0", path=EXAMPLE)


def test_questions_have_documents_of_their_own_or_share_some(load):
    env = load(
        {"id": "own", "question": "Who?", "answers": ["Ann", "Ms Lee"], "documents": ["x", "Ann."]}
        | {"evidence": 1, "category": "people", "split": "dev"},
        {"id": "shared", **QUESTION, "evidence": ["Refunds"]},
        {"id": "other", **QUESTION, "corpus": "old"},
        {"title": "Refunds", **DOCUMENT},
        {"id": 7, "text": "Refunds take a week.", "corpus": "old"},
    )
    seen, info = env.reset(options={"task_id": "own"})
    assert [r.text for r in seen["memory"]] == ["x", "Ann."] and info["task_type"] == "people"
    assert [r.text for r in env.oracle_records()] == ["Ann."] and env.corpus_id("own") is None
    assert env.step("ms. lee")[4]["success"] and "own" in env.list_tasks("dev")
    env.reset(options={"task_id": "shared"})
    assert [r.text for r in env.oracle_records()] == ["Refunds: Refunds take five days."]
    assert env.step("5 days")[1] == pytest.approx(2 / 3)
    assert [r.id for r in env.corpus(env.corpus_id("other"))] == ["7"]


def test_a_blank_reply_does_not_match_the_answer_a(load):
    env = load(DOCUMENT, {"question": "Which, A or B?", "answer": "A"})
    for reply, score in (("", 0), ("B", 0), ("A", 1)):
        env.reset()
        assert env.step(reply)[1] == score


def test_a_file_as_it_is_really_saved_gives_the_same_task(load):
    document = {"text": "One\u2028line."}
    blanks = {"id": None, "question": None, "answer": "", "text": None, "notes": "mine"}
    exported = load(blanks | document, "", blanks | QUESTION, " ", start="\ufeff", end="\r\n")
    assert exported.reset() == load(document, QUESTION).reset()


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ([DOCUMENT], "has no question"),
        ([QUESTION], "line 1: It has no documents"),
        ([DOCUMENT, "{'question': 1}"], "line 2: It is not JSON"),
        ([[DOCUMENT, [QUESTION]]], "entry 2: Give an object"),
        ([DOCUMENT, {"question": "Why?"}], "line 2: answer: Field required"),
        ([DOCUMENT, QUESTION | {"answer": True}], "line 2: answer.0: .* valid string"),
        ([DOCUMENT, QUESTION | {"evidence": [1]}], "line 2: The evidence '1'"),
        ([DOCUMENT, QUESTION | {"corpus": "new"}], "line 2: Unknown corpus 'new'"),
        ([DOCUMENT, *[QUESTION | {"id": 1}] * 2], "line 3: Two questions have the id '1'"),
        ([DOCUMENT, DOCUMENT | {"id": 0}, QUESTION], "line 2: Two documents have the id '0'"),
    ],
)
def test_a_fault_is_named_with_its_line(load, lines, message):
    with pytest.raises(UsageError, match=message):
        load(*lines)


TABLE = [
    ["id", "text", "question", "answer", "evidence"],
    ["a", "Refunds take five days,\nor six.", "", "", ""],
    ["b", "We close on Sunday.", "", "", ""],
    ["q", "", "How long?", "['five days', 'six days']", "a; b"],
]
ENTRIES = [
    {"id": "a", "text": "Refunds take five days,\nor six."},
    {"id": "b", "text": "We close on Sunday."},
    {"id": "q", "question": "How long?", "answer": ["five days", "six days"], "evidence": [*"ab"]},
]


def task_in(path):
    env = gym.make("Questions-v0", path=path, split="all").unwrapped
    return env.reset(), env.question.answers, env.oracle_records()


@pytest.mark.parametrize("delimiter", ",;\t")
def test_an_array_and_a_table_give_the_same_task_as_lines(tmp_path, delimiter):
    (tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, ENTRIES)))
    (tmp_path / "a.json").write_text(json.dumps(ENTRIES, indent=2))
    with (tmp_path / "a.CSV").open("w", encoding="utf-8-sig", newline="") as file:
        rows = [["My questions"], [name.title() for name in TABLE[0]], *TABLE[1:], [""] * 5]
        csv.writer(file, delimiter=delimiter).writerows(rows)
    assert task_in(tmp_path / "a.json") == task_in(tmp_path / "a.jsonl")
    assert task_in(tmp_path / "a.CSV") == task_in(tmp_path / "a.jsonl")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("ask,answer\nWhy?,So\n", 'no header with a column "question"'),
        ("question,answer\nWhere?,Rome, Italy\n", "line 2: It has more cells"),
        ("question,answer,documents\nWhy?,,Text\n", "line 2: answer: Field required"),
    ],
)
def test_a_fault_in_a_table_is_named(tmp_path, text, message):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(UsageError, match=message):
        task_in(tmp_path / "a.csv")


@pytest.mark.parametrize(
    ("documents", "question", "answer", "reply"),
    [
        (["书店周一休息。", "老王在杭州开了茶馆。"], "老王在哪里开茶馆？", "杭州", "“杭州”。"),
        (["駅は九時に閉まる。", "ユキの犬はポチです。"], "ユキの犬の名前は？", "ポチ", "「ﾎﾟﾁ」。"),
    ],
)
def test_questions_in_a_language_without_spaces(load, documents, question, answer, reply):
    env = load({"question": question, "answer": answer, "documents": documents})
    seen, _ = env.reset()
    [best] = prune(seen["memory"], len, "bm25:1", question=question).kept
    assert best.text == documents[1] and best.cost == len(best.text)
    assert env.same_action(reply, answer) and env.step(reply)[4]["success"]
    env.reset()
    assert env.step(f"{answer}附近")[1] == pytest.approx(2 / 3)
