"""The cache, the counts and the call limit, which are the same for every back end."""

import itertools
import json
import pickle
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from mock_server import MockServer

from jc_envs import ModelUnavailableError, UsageError
from jc_envs._util.interruption import interrupt_calls
from jc_envs.agents.models import ModelSettings, load_model
from jc_envs.errors import CallLimitError
from jc_envs.usage import metered

WORKER = """
import pickle, sys
from jc_envs.errors import CallLimitError
model = pickle.load(open(sys.argv[1], "rb"))
try:
    for prompt in sys.argv[2:]:
        print(model.generate(prompt), flush=True)
except CallLimitError:
    pass
"""


@pytest.fixture
def server():
    """Never gives the same reply twice."""
    numbers = itertools.count()
    with MockServer(lambda prompt: f"reply-{next(numbers)}") as server:
        yield server


@pytest.fixture
def connect(server, tmp_path):
    return lambda name="mock", **settings: load_model(
        f"openai:{name}",
        **{"base_url": server.url, "cache_dir": tmp_path / "replies", "revision": "1", **settings},
    )


@pytest.fixture
def start_worker(tmp_path):
    def start(model, prompts):
        path = tmp_path / "model.pickle"
        if not path.exists():
            path.write_bytes(pickle.dumps(model))
        command = [sys.executable, "-c", WORKER, path, *prompts]
        return subprocess.Popen(command, stdout=subprocess.PIPE, text=True)

    return start


def hang_on(server, wanted):
    """Leave the request for one prompt unanswered, once. The event says that it has come."""
    arrived, reply = threading.Event(), server.reply

    def answer(prompt):
        if wanted not in prompt or arrived.is_set():
            return reply(prompt)
        arrived.set()
        return "hang"

    server.reply = answer
    return arrived


def test_a_repeat_is_free_and_counts_the_same(connect):
    meters = []
    for _ in range(2):
        with metered("acting") as meter:
            assert connect().generate("naïve 記憶 \ud800") == "reply-0"
            with metered("selection"):
                assert connect().choose("b", ["reply-1", "other"]) == "reply-1"
        meters.append(meter)
    assert meters[0].counts == meters[1].counts
    assert meters[0].counts["acting_calls"] == meters[0].counts["selection_calls"] == 1
    assert [meter.paid_calls for meter in meters] == [2, 0]


def test_whatever_can_change_a_reply_is_in_the_key(connect):
    models = [
        connect(),
        connect("other"),
        connect(revision="2"),
        connect(temperature=0.5),
        connect(thinking_tokens=9),
        connect(extra_body={"top_k": 1}),
    ]
    replies = [model.generate("a") for model in models]
    replies += [connect().generate("a", max_tokens=9), connect().generate("a", stop=["!"])]
    replies.append(connect().generate([{"role": "system", "content": "a"}]))
    with metered("acting", repetition="second"):
        replies.append(connect().generate("a"))
    assert len(set(replies)) == 10


def test_what_is_free_to_change_is_not_in_the_key(connect):
    first = connect().generate("a")
    with MockServer() as moved:
        free = {"base_url": moved.url, "timeout": 1, "max_retries": 0, "max_calls": 0}
        assert connect(**free).generate([{"role": "user", "content": "a"}]) == first
    assert set(free) <= ModelSettings.FREE_TO_CHANGE <= set(ModelSettings.model_fields)


def test_a_meter_replays_its_replies_without_the_cache(connect, tmp_path):
    cached = connect().generate("a")
    with metered("acting", replies={}) as first:
        replies = [connect().generate(prompt) for prompt in "ab"]
    assert replies[0] == cached
    elsewhere = connect(cache_dir=tmp_path / "empty", max_calls=0)
    with metered("acting", replies=json.loads(json.dumps(first.replies))) as again:
        assert [elsewhere.generate(prompt) for prompt in "ab"] == replies
    assert again.counts == first.counts


def test_the_uncached_view_neither_reads_nor_writes(connect):
    model = connect()
    asked = [model.uncached(), model, model.uncached(), model, connect(cache=False)]
    with metered("acting"):
        assert [each.generate("a")[-1] for each in asked] == list("01213")


def test_repeat_agreement_is_measured_past_the_cache(server, connect):
    server.faults.extend(["YES", "YES", "NO", "YES", "YES"])
    model = connect()
    model.choose("a", ["YES", "NO"])
    assert model.repeat_agreement("a", ["YES", "NO"], repeats=4) == 0.75


def test_sampling_is_seeded_by_the_request_but_not_in_the_uncached_view(server, connect):
    model = connect(temperature=1, cache=False)
    for each in (model, model, model.uncached(), model.uncached()):
        each.generate("a")
    seeds = [body["seed"] for body in server.requests]
    assert seeds[0] == seeds[1] and len(set(seeds)) == 3


def test_threads_that_ask_the_same_at_once_share_one_call(server, connect):
    server.latency = 0.1
    with ThreadPoolExecutor(16) as pool:
        assert set(pool.map(connect().generate, "a" * 16)) == {"reply-0"}
    assert len(server.requests) == 1


def test_processes_share_the_cache(server, connect, start_worker):
    server.latency = 0.02
    prompts = [str(number) for number in range(40)]
    workers = [start_worker(connect(), prompts) for _ in range(2)]
    first, second = (worker.communicate()[0].split() for worker in workers)
    assert first == second
    assert len(set(first)) == len(server.requests) == 40


def test_processes_share_the_call_limit(server, connect, start_worker):
    model = connect(max_calls=15)
    model.generate("here")
    workers = [start_worker(model, [f"{name}{n}" for n in range(10)]) for name in "ab"]
    assert sum(len(worker.communicate()[0].split()) for worker in workers) == 14
    assert len(server.requests) == 15


def test_a_killed_process_loses_only_the_call_under_way(server, connect, start_worker):
    arrived = hang_on(server, "c")
    with start_worker(connect(), "abc") as worker:
        assert arrived.wait(120)
        worker.kill()
    assert [connect().generate(prompt) for prompt in "abc"] == ["reply-0", "reply-1", "reply-2"]
    assert server.prompts == list("abcc")


def test_the_call_limit_spares_cached_replies_and_a_new_run_goes_on(server, connect):
    model = connect(max_calls=2)
    assert len({model.generate(prompt) for prompt in "abab"}) == 2
    for refused in (model, model.uncached()):
        with pytest.raises(CallLimitError, match="--max-calls"):
            refused.generate("c")
    again = connect(max_calls=2)
    assert len({again.generate(prompt) for prompt in "abcd"}) == len(server.requests) == 4


def test_an_interruption_ends_the_calls_under_way_and_no_later_one(server, connect):
    arrived = hang_on(server, "a")
    model = connect()
    with ThreadPoolExecutor(1) as pool:
        call = pool.submit(model.generate, "a")
        assert arrived.wait(120)
        interrupt_calls()
        assert isinstance(call.exception(120), ModelUnavailableError)
    assert model.generate("a") == "reply-0"


def test_a_damaged_reply_is_asked_again_and_a_newer_one_refused(connect, tmp_path):
    model = connect()
    model.generate("a")
    (path,) = (tmp_path / "replies").rglob("*.*")
    path.write_bytes(b"\0\xff")
    assert model.generate("a") == model.generate("a") == "reply-1"
    path.write_text('{"format": 2}')
    with pytest.raises(UsageError, match="Upgrade jc-envs"):
        model.generate("a")


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda connect: load_model("gpt-4o"), "hf:NAME"),
        (lambda connect: load_model("ollama:qwen3"), "openai:NAME"),
        (lambda connect: connect(""), "openai:NAME"),
        (lambda connect: connect(temprature=None), "temprature"),
        (lambda connect: connect(max_calls=-1), "max_calls"),
        (lambda connect: connect(thinking_tokens=9000, context_size=8192), "--context-size"),
        (lambda connect: connect(extra_body={"stream": True}), "'stream'"),
        (lambda connect: connect().generate(["hello"]), "'role'"),
        (lambda connect: connect().generate("a", stop="END"), "list of strings"),
        (lambda connect: connect().generate("a", max_tokens=0), "max_tokens"),
        (lambda connect: connect().choose("a", []), "at least one"),
    ],
)
def test_a_mistake_is_named(connect, mistake, message):
    with pytest.raises(UsageError, match=message):
        mistake(connect)
