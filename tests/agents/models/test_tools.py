"""Calls with tools, and with a JSON schema."""

import json

import pytest
from mock_server import Answer, MockServer, Raw, calling

from jc_envs import UsageError
from jc_envs.agents.models import load_model
from jc_envs.usage import metered

PARAMETERS = {
    "type": "object",
    "properties": {"id": {"type": "integer"}, "why": {"type": "string"}},
}
TOOLS = [{"type": "function", "function": {"name": "refund", "parameters": PARAMETERS}}]
CALL = {"name": "refund", "arguments": {"id": 7, "why": "5"}}
EARLIER = {"id": "c1", "type": "function", "function": {"name": "refund", "arguments": '{"id": 6}'}}
CHAT = [
    {"role": "system", "content": "Help."},
    {"role": "user", "content": "Refund 6 and 7."},
    {"role": "assistant", "content": None, "tool_calls": [EARLIER]},
    {"role": "tool", "tool_call_id": "c1", "content": "Done with six."},
]


@pytest.fixture
def server():
    with MockServer() as server:
        yield server


@pytest.fixture
def model(server, tmp_path):
    return load_model("openai:mock", base_url=server.url, cache_dir=tmp_path)


def test_tools_and_earlier_calls_go_natively_and_a_call_is_cached(server, model):
    server.reply = calling(**CALL)
    assert [json.loads(model.generate(CHAT, tools=TOOLS)) for _ in range(2)] == [CALL] * 2
    (sent,) = server.requests
    assert (sent["tools"], sent["messages"][2]["tool_calls"]) == (TOOLS, [EARLIER])
    assert sent["messages"][3] == CHAT[3]
    assert model.count_tokens(CHAT, TOOLS) > model.count_tokens(CHAT)


@pytest.mark.parametrize(
    "refusal",
    [
        "registry.ollama.ai/library/gemma3 does not support tools",
        '"auto" tool choice requires --enable-auto-tool-choice and --tool-call-parser to be set',
        "tools param requires --jinja flag",
        "No endpoints found that support tool use",
    ],
)
def test_tools_that_a_server_refuses_are_described(server, model, refusal):
    server.serve = lambda body: Raw(400, refusal) if "tools" in body else json.dumps(CALL)
    with metered("acting") as meter:
        assert json.loads(model.generate(CHAT, tools=TOOLS)) == CALL
    assert meter.counts["left_out_tools"] == 1
    system, _, call, result = server.requests[-1]["messages"]
    assert system["content"].startswith("Help.") and json.dumps(PARAMETERS) in system["content"]
    assert json.loads(call["content"]) == {"name": "refund", "arguments": {"id": 6}}
    assert result == {"role": "user", "content": "Result: Done with six."}


@pytest.mark.parametrize(
    "written",
    [
        f"I will refund it.\n<tool_call>\n{json.dumps(CALL)}\n</tool_call>",
        f"```json\n{json.dumps(CALL, indent=2)}\n```",
        f"[TOOL_CALLS][{json.dumps(CALL)}]",
        json.dumps(CALL).replace("arguments", "parameters"),
        "<tool_call>\n<function=refund>\n<parameter=id>\n7\n</parameter>\n"
        "<parameter=why>\n5\n</parameter>\n</function>\n</tool_call>",
    ],
)
def test_a_call_in_a_templates_own_markup_is_read(server, model, written):
    server.reply = written
    assert json.loads(model.generate("a", tools=TOOLS)) == CALL


@pytest.mark.parametrize("written", ["Which order?\nTell me its id.", '{"name": "Ann"}', "42"])
def test_a_message_stays_as_it_was_written(server, model, written):
    server.reply = written
    assert model.generate("a", tools=TOOLS) == written


def test_calls_after_the_first_are_counted(server, model):
    server.reply = Answer(None, "tool_calls", message={"tool_calls": [EARLIER] * 3})
    with metered("acting") as meter:
        model.generate("a", tools=TOOLS)
    assert meter.counts["unused_tool_calls"] == 2


def test_a_malformed_tool_is_named(model):
    with pytest.raises(UsageError, match="no function schema"):
        model.generate("a", tools=[{"name": "refund"}])


def test_a_schema_is_strict_only_where_it_can_be_and_may_be_refused(server, model):
    closed = PARAMETERS | {"required": ["id", "why"], "additionalProperties": False}
    for schema in (PARAMETERS, closed):
        model.generate("a", schema=schema)
    sent = [body["response_format"]["json_schema"] for body in server.requests]
    assert [(each["schema"], each["strict"]) for each in sent] == [
        (PARAMETERS, False),
        (closed, True),
    ]
    server.faults.append(Raw(400, "response_format is not supported"))
    assert model.generate("b", schema=closed) == "OK"
