"""Every way in which a server can fake a result, played by a mock on loopback."""

import logging
import pickle
import socket
import traceback
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest
from hypothesis import given
from hypothesis import strategies as st
from mock_server import Answer, MockServer, Raw

from jc_envs import ModelUnavailableError, UsageError
from jc_envs.agents.models import PromptTooLongError, load_model
from jc_envs.agents.models.server.labels import likeliest_option
from jc_envs.chat.wording import named_option
from jc_envs.usage import metered

KEY = "sk-made-up-for-this-test"
LABELS = ["YES", "NO"]


@pytest.fixture
def server():
    with MockServer("fine") as server:
        yield server


@pytest.fixture
def connect(server, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    return lambda **settings: load_model(
        "openai:mock",
        **{"base_url": server.url, "cache_dir": tmp_path, "revision": "1", **settings},
    )


@pytest.mark.parametrize(
    "fault",
    [
        429,
        500,
        529,
        "drop",
        "half",
        Raw(200, {"choices": []}),
        Raw(200, {"error": {"code": 429}}),
        Raw(200, {"choices": [{"message": {"content": "go"}, "error": {"code": 502}}]}),
    ],
)
def test_a_passing_fault_is_retried_and_counted_once(server, connect, fault):
    server.faults.append(fault)
    with metered("acting") as meter:
        assert connect().generate("hello") == "fine"
    assert len(server.requests) == 2
    assert meter.counts["acting_calls"] == meter.paid_calls == 1


@pytest.mark.parametrize(
    "fault",
    [
        429,
        500,
        "hang",
        "trickle",
        "drop",
        "half",
        Raw(402, "Insufficient credits"),
        Answer("go to", finish_reason="insufficient_system_resource"),
        Raw(200, {"choices": [{}]}),
        Raw(200, b"<html>Sign in</html>"),
        Raw(200, {"choices": []}),
        Raw(200, {"error": {"message": "overloaded"}}),
        Answer("go to", finish_reason="abort"),
        Answer(None, finish_reason="content_filter"),
    ],
)
def test_an_outage_is_no_outcome_and_is_not_cached(server, connect, fault):
    server.faults.append(fault)
    model = connect(max_retries=0, timeout=0.5 if fault in ("hang", "trickle") else 60)
    with metered("acting", replies={}) as meter, pytest.raises(ModelUnavailableError):
        model.generate("hello")
    assert not meter.counts and not meter.replies
    assert connect().generate("hello") == "fine"


def test_a_server_that_is_down_is_named(connect):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{reserved.getsockname()[1]}"
        with pytest.raises(ModelUnavailableError, match=f"{address} could not be reached"):
            connect(base_url=f"http://{address}/v1", max_retries=0).generate("hello")


@pytest.mark.parametrize(
    ("refusal", "fix"),
    [
        (Raw(401, f"Incorrect key: {KEY}"), "OPENAI_API_KEY"),
        (Raw(400, [{"error": {"message": "Please pass a valid API key"}}]), "OPENAI_API_KEY"),
        (Raw(200, {"error": {"code": 401, "message": "No auth"}}), "OPENAI_API_KEY"),
        (Raw(404, "no such model"), "a model named 'mock'"),
        (Raw(400, "'max_tokens' is not supported"), 'max_tokens_field = "max_completion_tokens"'),
        (Raw(400, "'temperature' does not support 0"), 'omit_fields = ["temperature"]'),
        (Raw(422, "Unexpected fields: top_k"), "top_k in the extra_body"),
        (Raw(400, "The maximum context length is 2048"), "--context-size"),
        (Raw(500, "the request exceeds the available context size"), "--context-size"),
        (Raw(400, f"Bad header: Bearer {KEY}"), "Bearer [key]"),
    ],
)
def test_a_lasting_refusal_names_the_fix_and_never_the_key(server, connect, refusal, fix):
    server.reply = refusal
    with pytest.raises(UsageError) as caught:
        connect(extra_body={"top_k": 1}, max_retries=0).generate("hello")
    assert fix in str(caught.value)
    assert KEY not in "".join(traceback.format_exception(caught.value))


def test_the_named_fixes_change_the_request(server, connect):
    fixes = {"max_tokens_field": "max_completion_tokens", "omit_fields": ["temperature"]}
    connect(**fixes, extra_body={"top_k": 1}, thinking_tokens=90).generate("hello", max_tokens=10)
    messages = [{"role": "user", "content": "hello"}]
    assert server.requests == [
        {"model": "mock", "messages": messages, "max_completion_tokens": 100, "top_k": 1}
    ]


def test_the_key_reaches_the_server_alone(server, connect, tmp_path, caplog):
    model = connect()
    with caplog.at_level(logging.DEBUG):
        model.generate("hello")
    assert server.keys == [KEY]
    stored = b"".join(path.read_bytes() for path in tmp_path.rglob("*.json"))
    assert b"fine" in stored
    assert KEY.encode() not in stored + pickle.dumps(model) + caplog.text.encode()
    assert model.identity() == {"name": "openai:mock", "revision": "1"}


def test_a_key_that_cannot_be_sent_is_not_quoted(connect, monkeypatch):
    monkeypatch.setenv("OTHER_KEY", f"{KEY}\nmore")
    with pytest.raises(UsageError, match="OTHER_KEY holds a character") as caught:
        connect(api_key_env="OTHER_KEY").generate("hello")
    assert KEY not in str(caught.value)


@pytest.mark.parametrize(
    "url", ["127.0.0.1:8000/v1", f"http://me:{KEY}@127.0.0.1/v1", f"http://127.0.0.1/v1?key={KEY}"]
)
def test_a_bad_address_is_refused_at_once_and_not_quoted(connect, url):
    with pytest.raises(UsageError, match="--base-url") as caught:
        connect(base_url=url)
    assert KEY not in str(caught.value)


def test_an_address_without_its_path_names_the_fix(server, connect):
    with pytest.raises(UsageError, match="ends in /v1"):
        connect(base_url=server.url.removesuffix("/v1")).generate("hello")


@pytest.mark.parametrize(
    "answer",
    [
        "<think>open door\nObservation: no</think>\n\nwait",
        "open door</think>wait",
        "wait <think>or else open door",
        "<thought>open door</thought>wait",
        "[THINK]open door[/THINK]wait",
        "<|channel>thought\nopen door<channel|>wait",
        "<|channel|>analysis<|message|>open door<|end|><|start|>assistant"
        "<|channel|>final<|message|>wait<|return|>",
        "analysisWe could open door.assistantfinalwait",
        "wait\nObservation: the door opens",
        Answer("wait", message={"reasoning": "open door"}),
        Answer("wait", message={"reasoning_content": "open door"}),
        Answer([{"type": "thinking", "text": "open door"}, {"type": "text", "text": "wait"}]),
    ],
)
def test_thinking_and_what_follows_a_stop_are_left_out(server, connect, answer):
    server.reply = answer
    assert connect().generate("hello", stop=["\nObservation"]) == "wait"


@pytest.mark.parametrize(
    "answer",
    [
        Answer("", finish_reason="length"),
        Answer("<think>YES, or perhaps", finish_reason="length"),
        Answer(None, finish_reason="length", message={"reasoning_content": "YES"}),
        Answer(None, message={"reasoning": "YES"}),
        Answer("<|channel|>analysis<|message|>YES, or perhaps", finish_reason="length"),
        Answer("analysisWe say YES, or perhaps", finish_reason="length"),
        Raw(
            400, "Could not finish the message because max_tokens or model output limit was reached"
        ),
    ],
)
def test_a_reply_used_up_by_thinking_is_an_error_with_a_fix(server, connect, answer):
    server.reply = answer
    model = connect()
    for ask in (model.generate, lambda prompt: model.choose(prompt, LABELS)):
        with pytest.raises(UsageError, match="thinking_tokens"):
            ask("hello")
    server.reply = "fine"
    assert model.generate("hello") == "fine"


@pytest.mark.parametrize(
    ("answer", "event"),
    [
        (Answer("go to the", finish_reason="length"), "cut_replies"),
        (Answer("on and on", usage={"completion_tokens": 900}), "overlong_replies"),
    ],
)
def test_an_odd_reply_is_counted_also_from_the_cache(server, connect, answer, event):
    server.reply = answer
    with metered("acting") as meter:
        assert connect().generate("hello") == connect().generate("hello") == answer.content
    assert (meter.counts[event], meter.paid_calls) == (2, 1)


def test_a_prompt_past_the_context_is_never_sent(server, connect):
    with pytest.raises(PromptTooLongError, match="--context-size"):
        connect(context_size=500, max_calls=0).generate("word " * 300)
    assert not server.requests


def test_missing_usage_is_estimated(server, connect):
    server.reply = Raw(200, {"choices": [{"message": {"content": "all is well"}}]})
    model = connect()
    with metered("acting") as meter:
        model.generate("hello")
    assert meter.counts["acting_prompt_tokens"] == model.count_tokens("hello")
    assert meter.counts["acting_reply_tokens"] == 3


@pytest.mark.parametrize(
    ("answer", "label", "event"),
    [
        (Answer("NO", logprobs={"NO": -1.0, "Yes": -1.2, " Y": -1.3}), "NO", "text"),
        (Answer("No.", logprobs={"No": -0.1, "YES": -4.0}), "NO", "logprobs"),
        (Answer("Y", logprobs={"Y": -0.1, "NO": -4.0}), "YES", "logprobs"),
        (Answer("YES, since both of the", finish_reason="length"), "YES", "text"),
        (Answer("It is NO", logprobs={"It": -0.1, "YES": -5.0}), "NO", "text"),
        (Answer("**NO**", logprobs={"**": -0.1, "YES": -5.0}), "NO", "text"),
        (Answer("NO", logprobs={"Yes": -0.1}, message={"reasoning": "Yes?"}), "NO", "text"),
        (Answer("<think>YES</think>NO", logprobs={"<think>": 0, "Y": -9}), "NO", "text"),
        ("Yes.", "YES", "text"),
        ("No, since YES needs both.", "NO", "text"),
        ("There is no doubt: YES", "YES", "text"),
        ("It is not YES but NO.", "NO", "text"),
        ("No word is the same, but the fact is. Verdict: yes", "YES", "text"),
        ("Yes, the town is right. The year is wrong, so no.", "NO", "text"),
        (Answer("Yes, at first sight.\n**Final answer:** no", logprobs={"Yes": 0}), "NO", "text"),
    ],
)
def test_a_label_is_read_and_its_source_recorded(server, connect, answer, label, event):
    server.reply = answer
    with metered("selection") as meter:
        assert connect().choose("Is it?", LABELS) == label
    assert meter.counts[f"labels_from_{event}"] == 1


@pytest.mark.parametrize(
    ("reply", "options"),
    [
        ("Either YES or NO", LABELS),
        ("Nobody knows", LABELS),
        ("No word is the same, but the fact is.", LABELS),
        ("Yes, but the year is wrong.", LABELS),
        ("That is a riddle", ["A", "B"]),
        ("No, I can't help with that.", LABELS),
        ("I'm sorry, but I cannot answer. There is no way.", LABELS),
        ("I'd say neither", ["H", "I"]),
        (Answer("Hmm.", logprobs={"Hmm": -0.1, "NO": -3.0, "YES": -4.0}), LABELS),
        (Answer("I'm sorry.", logprobs={"I": -0.1, "keep": -9.0}), ["keep", "ignore"]),
        (Answer("Okay, so YES would need the", finish_reason="length"), LABELS),
    ],
)
def test_a_reply_without_one_label_gives_none(server, connect, reply, options):
    server.reply = reply
    with metered("selection") as meter:
        assert connect().choose("Is it?", options) is None
    assert meter.counts["unparsed_labels"] == 1


@pytest.mark.parametrize("reply", ["A good choice is B", "B) it is", "(B)", "b", "Option B."])
def test_a_letter_is_told_from_an_article(server, connect, reply):
    server.reply = reply
    assert connect().choose("Which?", ["A", "B"]) == "B"


def test_options_with_one_first_token_are_read_from_the_text(server, connect):
    server.reply = Answer("go to desk 10", logprobs={"go": -0.1, "look": -3.0})
    assert connect().choose("Where?", ["look", "go to desk 1", "go to desk 10"]) == "go to desk 10"


def test_a_server_that_refuses_log_probabilities_is_asked_without(server, connect):
    server.reply = "NO"
    server.faults.append(Raw(400, "logprobs are not supported"))
    model = connect()
    assert [model.choose(question, LABELS) for question in "ab"] == ["NO", "NO"]
    assert ["logprobs" in body for body in server.requests] == [True, False, False]


def test_equal_log_probabilities_go_to_the_earlier_option():
    tied = {"YES": -1.0, "NO": -1.0}
    assert [likeliest_option(tied, order) for order in (LABELS, LABELS[::-1])] == LABELS


@given(st.lists(st.text(min_size=1), min_size=1, unique=True), st.text())
def test_only_an_option_is_ever_named(options, text):
    assert named_option(text, options) in (*options, None)


def test_requests_overlap(server, connect):
    together = Barrier(32, timeout=120)
    server.reply = lambda prompt: (together.wait(), prompt)[1]
    prompts = [f"question {number}" for number in range(32)]
    with ThreadPoolExecutor(32) as pool:
        assert list(pool.map(connect().generate, prompts)) == prompts
    assert server.most_at_once == 32
