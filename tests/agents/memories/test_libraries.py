"""Mem0 and LangGraph, on the real libraries."""

import json
import pickle
import re
import socket
from datetime import UTC, datetime

import pytest
from memory_samples import episode
from mock_server import MockServer

from jc_envs import ModelUnavailableError, Record, Task, UsageError
from jc_envs.agents import load_memory, load_model, make_memory
from jc_envs.agents.retrieval import make_embedder
from jc_envs.experiments import compare
from jc_envs.usage import count_call, metered

pytestmark = pytest.mark.slow
MUG, EGG = "put a mug on the shelf", "heat an egg"
TURNS = [Record("D1:1", "Ann: I got a cat."), Record("D1:2", "Bo: I moved to Oslo.")]


def restating(prompt):
    new = prompt.rpartition("## New Messages")[2]
    return json.dumps({"memory": [{"text": text} for text in re.findall(r"user: (.*)", new)]})


def counted_embedder(texts):
    count_call()
    return make_embedder()(texts)


@pytest.fixture
def server(monkeypatch):
    """Also fails a test in which anything looks up another host."""
    look_up, others = socket.getaddrinfo, []

    def only_loopback(host, *arguments, **options):
        if host == "127.0.0.1":
            return look_up(host, *arguments, **options)
        others.append(host)
        raise OSError

    monkeypatch.setattr(socket, "getaddrinfo", only_loopback)
    with MockServer(restating) as running:
        yield running
    assert not others


def connect(server, context_size=32_000):
    model = load_model(
        "openai:mock", base_url=server.url, cache=False, context_size=context_size, max_retries=0
    )
    model.embed = counted_embedder
    return model


def extractions_of(server):
    return [prompt for prompt in server.prompts if "## New Messages" in prompt]


def first_line(memory, task):
    return [record.text.splitlines()[0] for record in memory.recall(Task(task)).records][:1]


@pytest.mark.parametrize("name", ["mem0", "langgraph"])
def test_each_instance_has_its_own_store_which_can_be_saved_and_edited(name, server, tmp_path):
    model = connect(server)
    memory, other = make_memory(name, model=model), make_memory(name, model=model, seed=1)
    memory.learn([episode("a", MUG), episode("b", EGG)])
    other.learn([episode("c", "open the door")])
    with metered("synthesis") as meter:
        recalled = memory.recall(Task(EGG))
    assert meter.counts["synthesis_calls"] == 1
    assert first_line(memory, EGG) == [f"Task: {EGG}"] != first_line(other, EGG)
    memory.save(tmp_path / "memory.json")
    for copy in (load_memory(tmp_path / "memory.json", model), pickle.loads(pickle.dumps(memory))):
        assert copy.recall(Task(EGG)) == recalled
    memory.quarantine("b")
    assert first_line(memory, EGG) != [f"Task: {EGG}"]
    memory.close()


@pytest.mark.parametrize("name", ["mem0", "langgraph"])
def test_a_conversation_is_taken_in_once(name, server):
    memory = make_memory(name, model=connect(server))
    memory.ingest(TURNS)
    assert first_line(memory, "Who moved to Oslo?") == [TURNS[1].text]
    assert len(extractions_of(server)) == (name == "mem0")


@pytest.mark.parametrize(("name", "extractions"), [("mem0", 2), ("langgraph", 0)])
def test_a_run_on_locomo_counts_what_the_store_asks_and_a_resume_adds_nothing(
    name, extractions, server, tmp_path
):
    def conversation(number):
        turn = {"speaker": "Ann", "dia_id": "D1:1", "text": f"I got {number} cats."}
        asked = {"question": "Ann got how many cats?", "answer": number, "category": 4}
        return {
            "sample_id": f"conv-{number}",
            "conversation": {"session_1": [turn], "session_1_date_time": "8 May, 2023"},
            "qa": [asked | {"evidence": ["D1:1"]}],
        }

    def counting_cats(observation, history, seed):
        [record] = observation["memory"]
        assert record.recalled
        return record.text.split()[-2]

    (tmp_path / "locomo10.json").write_text(json.dumps([conversation(26), conversation(30)]))
    asked = {"env_args": {"data_dir": str(tmp_path)}, "eval_split": "all", "out": tmp_path / "run"}
    for seeds in (1, 1, 2):
        players = {"model": connect(server), "actor": counting_cats}
        [row] = compare(
            "LoCoMo-v0", name, seeds=seeds, resume=True, progress=False, **players, **asked
        )
        assert (row["episodes"], row["success"], row["synthesis_calls"]) == (2 * seeds, 1, 1)
        assert row["learning_calls_per_seed"] > extractions
        assert sum("## New Messages" in prompt for prompt in server.prompts) == extractions * seeds


def test_mem0_is_rebuilt_from_stored_replies_on_any_day(server):
    replies, recalled = {}, []
    for offline in (False, True):
        memory = make_memory("mem0", model=connect(server))
        with metered("learning", replies=replies, offline=offline):
            memory.learn([episode("a", MUG), episode("b", EGG), episode("c", EGG)])
        recalled.append(memory.recall(Task(EGG)))
    assert recalled[0] == recalled[1] and len(extractions_of(server)) == 3
    assert (
        datetime.now(UTC).date().isoformat()
        not in extractions_of(server)[0].rpartition("## Summary")[2]
    )
    assert [origin.kind for origin in memory.provenance()].count("fact") == 2


def test_mem0_hides_neither_an_outage_nor_an_unreadable_reply_nor_a_small_context(server):
    memory = make_memory("mem0", model=connect(server))
    replies = iter(
        ["No JSON.", '{"memory": [{"fact": 1}]}', 'In {a}: {"why": 1, "memory": ["Bare."]}', 503]
    )
    server.reply = lambda prompt: next(replies) if "## New Messages" in prompt else "OK"
    with metered("learning") as meter, pytest.raises(ModelUnavailableError):
        memory.learn([episode(id) for id in "abcd"])
    assert meter.counts["unusable_synthesis_replies"] == 2
    assert [record.text for record in memory.stored()] == ["Bare."]
    with pytest.raises(UsageError, match="Raise --context-size"):
        make_memory("mem0", model=connect(server, 8192))
