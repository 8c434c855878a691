import json
import math
import random
import re
import zipfile
from dataclasses import replace

import gymnasium as gym
import pytest
from mock_server import MockServer

from jc_envs import Record, UsageError
from jc_envs.agents.training.scorer import train_scorer
from jc_envs.experiments import compare
from jc_envs.pruning import prune, training_cost
from jc_envs.pruning.policy_file import load_policy
from jc_envs.usage import count_call

pytestmark = pytest.mark.slow


def question(number, split):
    """A film's page names its director, whose page has the answer and no word of the question."""
    chance = random.Random(number)
    film, *others = (f"F{n}" for n in chance.sample(range(9999), 5))
    person, *strangers = (f"P{n}" for n in chance.sample(range(9999), 5))
    two_hops = number % 2
    pages = {film: f"A film by {person}." if two_hops else f"A film by one born in T{number}."}
    pages |= dict.fromkeys(others, "Where the director of the film was at work.")
    pages |= {name: f"Grew up at T{chance.randrange(10**6)}, far off." for name in strangers}
    pages[person] = f"Grew up at T{number}, far off." if two_hops else "Grew up at sea, far off."
    documents = [{"id": title, "title": title, "text": text} for title, text in pages.items()]
    chance.shuffle(documents)
    return {
        "id": str(number),
        "question": f"Where was the director of {film} born?",
        "answer": f"T{number}",
        "documents": documents,
        "split": split,
    }


def read(text):
    film = re.search(r"director of (F\d+) born", text)[1]
    page = re.search(rf"{film}: A film by (?:(P\d+)|one born in (T\d+))", text)
    home = page and page[1] and re.search(rf"{page[1]}: Grew up at (T\d+)", text)
    return home[1] if home else (page and page[2]) or "unknown"


def reader(observation, history, seed):
    text = " ".join([*(record.text for record in observation["memory"]), observation["task"]])
    count_call(len(text.split()), 1)
    return read(text)


def write_questions(path, **changes):
    lines = [question(n, "train" if n < 30 else "test") | changes for n in range(50)]
    path.write_text("\n".join(map(json.dumps, lines)))
    return path


def train(path, out, reader=reader, split="train", **options):
    env = gym.make("Questions-v0", path=path, split=split)
    options = {"keep": 0.15, "reranker": None, "show_progress": False, **options}
    return train_scorer(env, reader, out, **options)


@pytest.fixture(scope="module")
def questions(tmp_path_factory):
    return write_questions(tmp_path_factory.mktemp("scorer") / "questions.jsonl")


@pytest.fixture(scope="module")
def trained(questions):
    train(questions, path := questions.with_name("scorer.zip"))
    return path


def test_it_finds_the_second_hop_and_keeps_as_many_records_as_each_question_needs(
    questions, trained
):
    env = gym.make("Questions-v0", path=questions, split="test")
    for task_id in env.unwrapped.task_ids:
        observation, _ = env.reset(options={"task_id": task_id})
        kept, by_words = (
            prune(observation["memory"], pytest.fail, method, question=observation["task"]).kept
            for method in (f"distilled:{trained}", "bm25:5")
        )
        assert len(kept) == 1 + int(task_id) % 2
        assert reader({**observation, "memory": kept}, (), 0) == f"T{task_id}"
        if int(task_id) % 2:
            assert reader({**observation, "memory": by_words}, (), 0) == "unknown"


@pytest.mark.parametrize("texts", [[], [""], ["", "?", "?"], [f"a: {n}" for n in range(300)]])
def test_it_takes_any_memory(trained, texts):
    records = [Record(str(i), text) for i, text in enumerate(texts)]
    kept = prune(records, pytest.fail, f"distilled:{trained}", question="a?").kept
    assert min(len(texts), 1) <= len(kept) <= 50


def test_gold_plays_no_part(trained, tmp_path):
    train(write_questions(tmp_path / "wrong.jsonl", answer="x"), tmp_path / "scorer.zip")
    ours, theirs = (zipfile.ZipFile(path) for path in (trained, tmp_path / "scorer.zip"))
    assert ours.namelist() == ["policy.json", "weights.safetensors"]
    assert ours.read("weights.safetensors") == theirs.read("weights.safetensors")


def test_a_question_answered_from_no_memory_costs_tokens_and_teaches_nothing(questions, tmp_path):
    asked = []

    def knows_some(observation, history, seed):
        asked.append(len(" ".join(r.text for r in observation["memory"]).split()))
        count_call(asked[-1], 1)
        known = observation["task"] in {question(n, "")["question"] for n in range(7)}
        return "Rome" if known else read(str(observation))

    assert train(questions, out := tmp_path / "a.zip", knows_some).taught == 23
    cost = {"questions": 30, "calls": len(asked), "tokens": sum(asked) + len(asked)}
    assert training_cost(f"trajectory+bm25:9+distilled:{out}") == cost
    assert training_cost("bm25:9") is None


def test_the_report_says_when_training_has_paid_for_itself(questions, trained, tmp_path):
    policies = ["full", f"ours=distilled:{trained}"]
    full, ours = compare(str(questions), policies, actor=reader, seeds=1, out=tmp_path)
    spent = training_cost(f"distilled:{trained}")["tokens"]
    after = math.ceil(spent / (full["prompt_tokens"] - ours["prompt_tokens"]))
    assert after > 30  # Each of the 30 searches read a whole memory, and more.
    assert f"paid for itself after {after} questions" in (tmp_path / "report.html").read_text()


def test_it_is_not_ranked_on_questions_that_it_was_trained_on(questions, trained):
    def unranked(split):
        policy = f"distilled:{trained}"
        return compare(str(questions), policy, actor=reader, seeds=1, eval_split=split)[0][
            "unranked"
        ]

    assert unranked("test") is None
    assert "met 30 of the 50 held-out tasks" in unranked("all")


def test_work_with_a_reader_of_ones_own_is_reused_only_with_resume(questions, trained, tmp_path):
    asked = []

    def stopping(observation, history, seed):
        asked.append(observation["task"])
        if len(asked) == 100:
            raise KeyboardInterrupt
        return reader(observation, history, seed)

    with pytest.raises(KeyboardInterrupt):
        train(questions, out := tmp_path / "scorer.zip", stopping)
    for unfinished_or_finished in (out, trained):
        with pytest.raises(UsageError, match="--resume"):
            train(questions, unfinished_or_finished, stopping)
    train(questions, out, stopping, resume=True)
    assert len(set(asked[:100]) & set(asked[100:])) == 1
    assert out.read_bytes() == trained.read_bytes()


def test_a_file_is_never_overwritten(questions, trained):
    before = trained.read_bytes()
    assert train(questions, trained, resume=True).taught == 30
    with pytest.raises(UsageError, match=r"keep was 0.15 and is now 0.5"):
        train(questions, trained, keep=0.5)
    with pytest.raises(UsageError, match="no scorer policy that can be read"):
        train(questions, questions)
    assert trained.read_bytes() == before


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"split": "test"}, "training questions"),
        ({"keep": 30}, "between 0 and 1"),
        ({"questions": 2}, "5 or more"),
        ({"reader": lambda *_: "yes"}, "Only 0 of 30 questions teach"),
    ],
)
def test_bad_arguments_leave_nothing_behind(questions, tmp_path, options, message):
    with pytest.raises(UsageError, match=message):
        train(questions, tmp_path / "scorer.zip", **options)
    assert not list(tmp_path.iterdir())


def test_a_file_without_its_threshold_is_refused(trained, tmp_path):
    replace(load_policy(trained, "scorer"), training={}).save(tmp_path / "bad.zip")
    with pytest.raises(UsageError, match="damaged"):
        prune([], len, f"distilled:{tmp_path / 'bad.zip'}")


def test_the_command_with_a_server_and_the_cross_encoder(cli, questions, tmp_path):
    out = tmp_path / "scorer.zip"
    with MockServer(read) as server:
        model = "--model", "openai:reader", "--base-url", server.url, "--cache-dir", tmp_path
        done = cli("train", "scorer", questions, "--questions", 6, "--out", out, *model)
    assert "It learned from 6 of 6 questions" in done.stdout
    assert training_cost(f"distilled:{out}")["calls"] == len(server.requests)
