"""Each provider's ways, as its reference describes them, played by a mock on loopback."""

import json
import pickle
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from mock_server import Answer, MockServer, Raw

from jc_envs import ModelUnavailableError, UsageError
from jc_envs._util.interruption import Interruptible
from jc_envs.agents.models import load_model
from jc_envs.model import NO_KNOWN_LIMIT, PromptError
from jc_envs.usage import metered

ACTIONS = ["look", "go to desk 1", "search[...]"]
CHAT = [{"role": "system", "content": "Find a pen."}, {"role": "user", "content": "A room."}]


@pytest.fixture
def server():
    with MockServer("fine") as server:
        yield server


@pytest.fixture
def connect(server, tmp_path):
    return lambda **settings: load_model(
        "openai:mock",
        **{"base_url": server.url, "cache_dir": tmp_path, "revision": "1", **settings},
    )


def counted(ask, *arguments, **options):
    with metered("acting") as meter:
        return ask(*arguments, **options), meter.counts


def refusal(message, status=400):
    return Raw(status, {"error": {"message": message}})


def reasoning_model(body):
    if "max_tokens" in body:
        return refusal(
            "'max_tokens' is not supported with this model. Use 'max_completion_tokens'."
        )
    if body.get("temperature", 1) != 1:
        return refusal("Unsupported value: 'temperature' does not support 0 with this model.")
    if "logprobs" in body:
        return refusal("You are not allowed to request logprobs from this model", 403)
    used = min(body["max_completion_tokens"], 301)
    usage = {
        "completion_tokens": used,
        "completion_tokens_details": {"reasoning_tokens": min(used, 300)},
    }
    return Answer("YES", usage=usage) if used > 300 else Answer("", "length", usage=usage)


def gemini(body):
    if unknown := sorted({"seed", "logprobs"} & body.keys()):
        return Raw(
            400, [{"error": {"message": f'Unknown name "{unknown[0]}": Cannot find field.'}}]
        )
    thought = min(body["max_tokens"] - 1, 300)
    text, reason = ("YES", "stop") if thought == 300 else (None, "length")
    written = int(bool(text))
    usage = {"prompt_tokens": 9, "completion_tokens": written}
    return Answer(text, reason, usage=usage | {"total_tokens": 9 + written + thought})


def opens_its_thinking(body):
    """vLLM without a reasoning parser, where the template holds the opening tag."""
    if body["max_tokens"] < 301:
        return Answer("NO, or perhaps", "length", usage={"completion_tokens": body["max_tokens"]})
    return Answer("NO, or perhaps not.</think>YES", usage={"completion_tokens": 301})


@pytest.mark.parametrize(
    ("provider", "left_out"),
    [
        (reasoning_model, {"max_tokens", "temperature", "logprobs"}),
        (gemini, {"logprobs", "seed"}),
        (opens_its_thinking, set()),
    ],
)
def test_a_thinking_model_works_at_once_and_counts_the_same_in_any_order(
    server, connect, provider, left_out
):
    server.serve = provider
    asks = [
        lambda model: counted(model.generate, "a", temperature=0.5),
        lambda model: counted(model.choose, "b", ["YES", "NO"]),
    ] * 4
    alone = [ask(connect(cache=False)) for ask in asks]
    model = connect(cache=False)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda ask: ask(model), asks[::-1])) == alone[::-1]
    for reply, counts in alone:
        assert (reply, counts["acting_calls"], counts["acting_reply_tokens"]) == ("YES", 1, 301)
        assert 250 < counts["acting_thinking_tokens"] <= 300
    events = {name for _, counts in alone for name in counts if name.startswith("left_out_")}
    assert events == {f"left_out_{name}" for name in left_out}
    server.requests.clear()
    assert [ask(model) for ask in asks] == alone
    assert len(server.requests) == len(asks)


def test_a_temperature_that_is_taken_is_sent_after_another_was_refused(server, connect):
    server.serve = reasoning_model
    model = connect()
    model.generate("a")
    assert "left_out_temperature" not in counted(model.generate, "a", temperature=1)[1]
    assert server.requests[-1]["temperature"] == 1


def test_a_thought_without_a_mark_that_uses_up_its_stated_room_is_no_answer(server, connect):
    server.serve = opens_its_thinking
    with pytest.raises(PromptError, match="thinking_tokens"):
        connect(thinking_tokens=10).choose("a", ["YES", "NO"])


def test_a_model_that_only_rambles_gets_no_more_room(server, connect):
    server.serve = lambda body: Answer(
        "on and on", "length", usage={"completion_tokens": body["max_tokens"]}
    )
    model = connect()
    assert [counted(model.generate, prompt)[1]["cut_replies"] for prompt in "ab"] == [1, 1]
    assert [body["max_tokens"] for body in server.requests] == [256, 1024, 256]


@pytest.mark.parametrize("stated", [1000, None])
def test_room_to_think_stays_within_the_context(server, connect, stated):
    full = refusal("This model's maximum context length is 1000 tokens")
    server.serve = lambda body: gemini(body) if body["max_tokens"] < 1000 else full
    server.pages["/v1/models"] = {"data": [{"id": "mock", "max_model_len": stated}]}
    model = connect(context_size=None if stated else 1000)
    assert model.generate("a") == "YES"
    assert server.requests[-1]["max_tokens"] == 1000 - model.count_tokens("a")


def test_room_to_think_is_found_on_a_small_server_of_unknown_size(server, connect):
    full = refusal("This model's maximum context length is 1000 tokens")
    server.serve = lambda body: gemini(body) if body["max_tokens"] < 1000 else full
    assert connect().generate("a") == "YES"


@pytest.mark.parametrize(
    "words",
    [
        "System role not supported",
        "Conversation roles must alternate user/assistant/user/assistant/...",
        "Developer instruction is not enabled for models/gemma-3-27b-it",
        "Unsupported value: 'messages[0].role' does not support 'system' with this model.",
    ],
)
def test_a_refused_system_message_joins_the_first_turn(server, connect, words):
    server.serve = lambda body: refusal(words) if body["messages"][0]["role"] == "system" else None
    assert counted(connect().generate, CHAT)[1]["left_out_system_role"] == 1
    assert server.requests[-1]["messages"] == [
        {"role": "user", "content": "Find a pen.\n\nA room."}
    ]


@pytest.mark.parametrize(
    ("written", "reply", "event"),
    [
        ('{"action": "go to desk 1"}', "go to desk 1", "enforced"),
        ('```json\n{"action": "search[red mug]"}\n```', "search[red mug]", "enforced"),
        ('{"action": "go to desk 11"}', "go to desk 11", "unenforced"),
        ("Action: look", "Action: look", "unenforced"),
    ],
)
def test_listed_actions_go_as_a_schema_and_the_reply_is_checked(
    server, connect, written, reply, event
):
    server.reply = written
    found, counts = counted(connect().generate, CHAT, allowed=ACTIONS)
    assert (found, counts[f"{event}_actions"]) == (reply, 1)
    schema = server.requests[0]["response_format"]["json_schema"]["schema"]
    assert schema["properties"]["action"]["anyOf"][0]["enum"] == ACTIONS[:2]


@pytest.mark.parametrize(
    ("fault", "tries_again"),
    [
        (refusal("This response_format type is unavailable now"), False),
        (refusal("Invalid schema for response_format: a quote is not allowed"), True),
        (refusal("Failed to parse input at pos 22", 500), True),
        (Answer('{"action": "go to de', "length"), True),
    ],
)
def test_a_schema_that_fails_is_left_out(server, connect, fault, tries_again):
    server.faults.append(fault)
    model = connect()
    reply, counts = counted(model.generate, "a", allowed=ACTIONS)
    assert (reply, counts["left_out_response_format"], counts["unenforced_actions"]) == (
        "fine",
        1,
        1,
    )
    model.generate("b", allowed=ACTIONS)
    assert ["response_format" in body for body in server.requests] == [True, False, tries_again]


@pytest.mark.parametrize(
    "fault",
    [
        Answer(None, message={"refusal": "No. I would rather look away."}),
        Raw(200, {"choices": [{"finish_reason": "content_filter: PROHIBITED_CONTENT"}]}),
        Answer("look", "SAFETY"),
        Answer("look", "OTHER"),
        Answer("look", "model_context_window_exceeded"),
        refusal("Your chosen model requires moderation and your input was flagged", 403),
        refusal("The input token count (9000) exceeds the maximum number of tokens allowed"),
    ],
)
def test_a_fault_of_one_prompt_is_told_from_an_outage(server, connect, fault):
    server.faults.extend([fault, 503])
    model = connect(max_retries=0)
    with pytest.raises(PromptError):
        model.generate("a")
    with pytest.raises(ModelUnavailableError) as outage:
        model.generate("a")
    assert not isinstance(outage.value, PromptError)
    assert model.generate("a") == "fine"


@pytest.fixture
def waits(monkeypatch):
    waits = []
    monkeypatch.setattr(Interruptible, "sleep", lambda call, seconds: waits.append(seconds))
    return waits


@pytest.mark.parametrize(
    ("limit", "seconds"),
    [
        (Raw(429, headers={"Retry-After": "90"}), 90),
        (Raw(402, {"error": {"code": "in_flight_budget_exhausted"}}, {"Retry-After": "3"}), 3),
        (Raw(429, [{"error": {"details": [{"retryDelay": "37s"}]}}], {}), 37),
        (Raw(200, {"error": {"code": 429, "message": "Please try again in 1.5s."}}, {}), 1.5),
        (Raw(503, headers={"Retry-After": "Wed, 21 Oct 2015 07:28:00 GMT"}), 0),
    ],
)
def test_the_wait_is_what_the_server_asks(server, connect, waits, limit, seconds):
    server.faults.append(limit)
    assert connect().generate("a") == "fine"
    assert waits == [seconds]


@pytest.mark.parametrize("headers", [{}, {"Retry-After": "2"}])
def test_a_limit_per_minute_is_waited_out(server, connect, waits, headers):
    server.reply = lambda prompt: Raw(429, headers=headers) if sum(waits) < 60 else "fine"
    assert connect().generate("a") == "fine"


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        (Raw(429, headers={"Retry-After": "7200"}), "a wait of 7,200 s"),
        (Raw(429, {"error": {"code": "insufficient_quota"}}), "Add credit"),
    ],
)
def test_a_wait_that_is_too_long_or_useless_stops_at_once(server, connect, waits, fault, words):
    server.reply = fault
    with pytest.raises(ModelUnavailableError, match=words):
        connect().generate("a")
    assert not waits


def test_full_slots_of_llama_cpp_are_load_and_no_long_prompt(server, connect, waits):
    full = Raw(500, {"error": {"code": 500, "message": "Context size has been exceeded."}}, {})
    server.faults.extend([full] * 9)
    assert connect().generate("a") == "fine"
    server.reply = full
    with pytest.raises(ModelUnavailableError, match="fewer --workers") as outage:
        connect().generate("b")
    assert not isinstance(outage.value, PromptError)


def test_fewer_requests_go_at_once_to_slots_that_fail_together(server, connect):
    full = Raw(500, {"error": {"code": 500, "message": "Context size has been exceeded."}})
    all_arrived, under_way = threading.Barrier(8, timeout=60), []

    def answer(prompt):
        under_way.append(prompt)
        if server.prompts.count(prompt) == 1:
            all_arrived.wait()
        time.sleep(0.02)
        crowded = len(under_way) > 2
        under_way.remove(prompt)
        return full if crowded else "fine"

    server.reply = answer
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(connect(max_retries=3).generate, "abcdefgh")) == ["fine"] * 8


def listing(**entry):
    return {"/v1/models": {"data": [{"id": "other", "max_model_len": 7}, {"id": "mock", **entry}]}}


@pytest.mark.parametrize(
    ("pages", "size"),
    [
        (listing(max_model_len=32768), 32768),
        (listing(context_length=200_000, top_provider={"context_length": 64_000}), 64_000),
        (listing(meta={"n_ctx_train": 131_072}), NO_KNOWN_LIMIT),
        (listing(meta={"n_ctx_train": 2048}), 2048),
        (listing(meta={}) | {"/props": {"default_generation_settings": {"n_ctx": 3000}}}, 3000),
        (listing(max_model_len="many"), NO_KNOWN_LIMIT),
        ({"/v1/models": Raw(200, b"<html>")}, NO_KNOWN_LIMIT),
    ],
)
def test_the_context_size_is_read_without_a_completion(server, connect, pages, size):
    server.pages = pages
    assert connect().context_size == size
    assert not server.requests


def test_ollama_loads_the_model_to_state_its_context(server, connect):
    def load(body):
        server.pages["/api/ps"] = {"models": [{"name": "mock:latest", "context_length": 4096}]}
        return Raw(200, {"done": True})

    server.pages = listing() | {"/api/ps": {"models": []}}
    server.serve = load
    assert connect().context_size == 4096
    assert server.requests == [{"model": "mock"}]


def test_workers_and_runs_without_the_server_keep_its_statement(server, connect):
    server.pages = listing(max_model_len=3000, root="/models/a")
    model = connect()
    copy = pickle.dumps(model)
    model.generate("a")
    server.pages["/v1/models"] = Raw(401)
    for later in (pickle.loads(copy), connect()):
        assert (later.context_size, later.weights, later.generate("a")) == (3000, "a", "fine")
    assert len(server.requests) == 1


def test_a_server_that_was_starting_does_not_leave_a_wrong_size(server, connect):
    server.pages["/v1/models"] = Raw(503)
    model = connect()
    assert not model.context_known
    server.pages = listing(max_model_len=3000)
    with pytest.raises(ModelUnavailableError, match="Start again"):
        model.generate("a")


def test_other_weights_under_one_name_get_their_own_replies(server, connect, tmp_path):
    replies = []
    for file in ("a.gguf", "b.gguf", "a.gguf"):
        server.pages, server.reply = listing(root=f"/secret/{file}"), f"{file} {len(replies)}"
        replies.append(connect().generate("a"))
    assert replies == ["a.gguf 0", "b.gguf 1", "a.gguf 0"]
    assert "secret" not in json.dumps([p.read_text() for p in tmp_path.rglob("*.*")])


def test_the_check_refuses_more_context_than_the_server_states(server, connect):
    server.pages = listing(max_model_len=3000)
    with pytest.raises(UsageError, match="the server takes 3,000"):
        connect(context_size=4000).check()
    model = connect()
    model.check()
    model.generate("a")
    assert server.prompts == ["a"]
