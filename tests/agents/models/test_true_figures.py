"""Faults of a server that could crown the wrong policy, through a whole comparison."""

import json
import re

import pytest
from mock_server import Answer, MockServer

from jc_envs import UsageError
from jc_envs.errors import CallLimitError
from jc_envs.experiments import compare

BOXES = 12


def read(text):
    """A perfect reader."""
    box = re.findall(r"code of (box\d+)\?", text)
    found = box and re.search(rf"{box[-1]} is (\w+)", text)
    return found[1] if found else "unknown"


@pytest.fixture
def server():
    with MockServer(read) as server:
        yield server


@pytest.fixture
def run(server, tmp_path):
    """Compares the whole memory with two records of it, and gives the summary."""

    def run(out, filler=0, resume=False, **model):
        words = "some plain filler text " * filler
        rows = [{"id": f"d{i}", "text": f"box{i} is word{i}. {words}"} for i in range(BOXES)]
        rows += [
            {"question": f"What is the code of box{i}?", "answer": f"word{i}"} for i in range(BOXES)
        ]
        questions = tmp_path / "questions.jsonl"
        questions.write_text("\n".join(map(json.dumps, rows)))
        model |= {"base_url": server.url, "cache_dir": str(tmp_path / "cache"), "max_retries": 0}
        sizes = {"eval_split": "all", "seeds": 1, "progress": False, "config": {"model": model}}
        policies, folder = ["full", "bm25:2"], tmp_path / out
        compare(str(questions), policies, model="openai:m", out=folder, resume=resume, **sizes)
        return json.loads((folder / "summary.json").read_bytes())["policies"]

    return run


def test_other_weights_at_the_same_address_get_their_own_figures(server, run):
    assert run("first")["full"]["score"] == 1
    server.reply = "rubbish"
    with pytest.raises(UsageError, match="--resume"):
        run("first")
    assert run("second")["full"]["score"] == 0


def test_a_stopped_run_pays_for_nothing_twice(server, run):
    with pytest.raises(CallLimitError):
        run("stopped", filler=20, max_calls=9)
    assert run("stopped", filler=20, resume=True)["full"]["score"] == 1
    assert len(set(server.prompts)) == len(server.prompts)


def test_a_server_of_unknown_size_gets_the_whole_memory(run):
    full = run("long", filler=250)["full"]
    assert (full["score"], full["unranked"]) == (1, None) and full["prompt_tokens"] > 16_000


@pytest.mark.parametrize("stated", [None, 32768])
def test_a_server_that_cuts_a_little_leaves_no_figure_behind(server, run, stated):
    server.pages["/v1/models"] = {"data": [{"id": "m", "max_model_len": stated}]}
    kept = 4 * 2500
    server.reply = lambda text: Answer(
        read(text[-kept:]), usage={"prompt_tokens": len(text[-kept:]) // 4}
    )
    full = run("cut", filler=40)["full"]
    assert (full["score"], full["missing"]) == (None, BOXES) and full["unranked"]
    server.reply = read
    assert run("cut", filler=40, resume=True)["full"]["score"] == 1


@pytest.mark.parametrize("reply", [Answer(""), Answer("Looking at the passages, I", "length")])
def test_replies_that_are_no_answers_unrank_and_a_mended_server_is_asked(server, run, reply):
    server.reply = lambda text: reply if text.count(" is word") > 2 else read(text)
    policies = run("sick", revision="1")
    assert policies["full"]["unranked"] and policies["bm25:2"]["unranked"] is None
    if not reply.content:
        server.reply = read
        assert run("mended", revision="1")["full"]["score"] == 1
