"""A user's own agent loop, with a real OpenAI client, through `compare`."""

import asyncio
import json
import re
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import httpx
import openai
import pytest
from mock_server import Answer, MockServer, Raw, calling

from jc_envs import JcEnvsError, UsageError
from jc_envs.errors import CallLimitError
from jc_envs.experiments import compare

ROOT = Path(__file__).parents[3]
DESK = "examples.tool_env:OrderDesk-v0"
KEY = "the-real-key-of-the-server"
USAGE = {"prompt_tokens": 1000, "completion_tokens": 10}
HTTP = httpx.Client(trust_env=False)  # Making one for each attempt would take most of the time.


def clerk(body):
    """Asks for the order, and then gives the remedy that the prompt shows, or else a refund."""
    text = "\n".join(turn["content"] or "" for turn in body["messages"])
    if text.endswith("word OK."):
        return "OK"
    item = re.findall(r"customer's (\w+) arrived", text)[-1]
    if not (order := re.search(r"The order is (A\d+)", body["messages"][-1]["content"])):
        return Answer("Which order?", usage=USAGE)
    known = re.search(rf"remedy for a {item} is (\w+)", text)
    answer = calling(known[1] if known else "refund", {"order": order[1]})
    answer.usage = USAGE
    return answer


def client_for(attempt):
    return openai.OpenAI(base_url=attempt.base_url, api_key=attempt.api_key, http_client=HTTP)


def opening(attempt):
    start = attempt.observation
    system = "\n".join([*(record.text for record in start["memory"]), start["task"]])
    return [{"role": "system", "content": system}, {"role": "user", "content": "Hello."}]


def plain_agent(attempt, stream=False):
    chat, messages = client_for(attempt).chat.completions, opening(attempt)
    while not attempt.done:
        asked = {"model": "any", "messages": messages, "tools": attempt.tools}
        if stream:
            with chat.stream(**asked, stream_options={"include_usage": True}) as events:
                reply = events.get_final_completion()
        else:
            reply = chat.create(**asked)
        assert reply.usage.prompt_tokens == USAGE["prompt_tokens"]
        message = reply.choices[0].message
        action = dict(message.tool_calls[0].function) if message.tool_calls else message.content
        messages += [message, {"role": "user", "content": attempt.step(action)["observation"]}]


def streaming_agent(attempt):
    plain_agent(attempt, stream=True)


@pytest.fixture
def server():
    with MockServer(serve=clerk) as server:
        yield server


@pytest.fixture
def play(server, tmp_path, monkeypatch):
    """Runs `compare`, and gives each policy's row."""
    monkeypatch.syspath_prepend(ROOT)
    monkeypatch.setenv("SERVER_KEY", KEY)

    def play(agent, policies=("none",), out="run", limits=None, **settings):
        model = {
            "base_url": server.url,
            "api_key_env": "SERVER_KEY",
            "max_retries": 0,
            **(limits or {}),
        }
        model |= {"cache_dir": str(tmp_path / "cache"), "price": {"input": 1, "output": 10}}
        sizes = {"seeds": 1, "eval_tasks": 8, "rounds": 0, "demos": 12}
        with suppress(SystemExit):
            compare(
                DESK,
                list(policies),
                model="openai:mock",
                agent=agent,
                out=tmp_path / out,
                config={"model": model},
                progress=False,
                **sizes | settings,
            )
        return json.loads((tmp_path / out / "summary.json").read_bytes())["policies"]

    return play


def page_of(tmp_path):
    return (tmp_path / "run" / "report.html").read_text("utf-8")


@pytest.mark.parametrize("agent", [plain_agent, streaming_agent])
def test_calls_are_counted_and_priced_for_their_own_policy_in_parallel(play, server, agent):
    def thorough(attempt):
        """With a memory it makes a third call, from another thread."""
        if attempt.observation["memory"]:
            create = client_for(attempt).chat.completions.create
            with ThreadPoolExecutor(1) as pool:
                pool.submit(create, model="any", messages=opening(attempt)).result()
        agent(attempt)

    server.latency = 0.02
    rows = play(thorough, ["none", "trajectory"], workers=8)
    assert rows["trajectory"]["success"] == 1 > rows["none"]["success"] > 0
    for label, calls in (("none", 2), ("trajectory", 3)):
        row = rows[label]
        assert (row["acting_calls"], row["prompt_tokens"]) == (calls, 1000 * calls)
        assert row["usd"] == pytest.approx(calls * 0.0011)
    assert server.most_at_once > 1 and set(server.keys) == {KEY}
    assert {body["model"] for body in server.requests} == {"mock"}


def test_a_limit_stops_the_run_though_the_agent_catches_it_and_nothing_is_paid_twice(play, server):
    def stubborn(attempt):
        with suppress(openai.OpenAIError):
            plain_agent(attempt)
        with suppress(Exception):
            attempt.step({"name": "refund", "arguments": {"order": "A1"}})

    with pytest.raises(CallLimitError):
        play(stubborn, limits={"max_calls": 5})
    assert len(server.requests) == 5
    row = play(stubborn, resume=True)["none"]
    sent = [json.dumps(body) for body in server.requests]
    assert len(set(sent)) == len(sent)
    assert row["success"] == play(plain_agent, out="whole")["none"]["success"]


def test_the_address_needs_the_attempts_own_key_and_never_reveals_the_real_one(play, server):
    seen, keys = [], []

    def curious(attempt):
        assert attempt.base_url.startswith("http://127.0.0.1:")
        for key in ("", KEY, *keys[-1:]):
            headers = {"Authorization": f"Bearer {key}".strip()}
            seen.append(HTTP.get(f"{attempt.base_url}/models", headers=headers).status_code)
        keys.append(attempt.api_key)
        if len(keys) == 3:
            server.faults.append(Raw(400, f"Bad header: Bearer {KEY}"))
        try:
            plain_agent(attempt)
        except openai.BadRequestError as error:
            seen.append(str(error))

    with pytest.raises(UsageError):
        play(curious, workers=1)
    *statuses, error = seen
    assert set(statuses) == {401} and len(set(keys)) == 3
    assert "Bad header" in error and KEY not in error


def raises(attempt):
    raise RuntimeError("out of ideas")


def steps_after_the_end(attempt):
    plain_agent(attempt)
    attempt.step("Goodbye.")


def asks_for_an_image(attempt):
    image = [{"role": "user", "content": [{"type": "image_url", "image_url": {"url": "x"}}]}]
    client_for(attempt).chat.completions.create(model="any", messages=image)


def offers_a_malformed_tool(attempt):
    asked = {"model": "any", "messages": opening(attempt), "tools": [{"type": "function"}]}
    client_for(attempt).chat.completions.create(**asked)


@pytest.mark.parametrize(
    ("fault", "message", "episodes"),
    [
        (raises, "RuntimeError: out of ideas", 11),
        (lambda attempt: sys.exit("no way on"), "no way on", 11),
        (offers_a_malformed_tool, "is no function schema", 11),
        (lambda attempt: "refund", "returned without taking a step", 11),
        (lambda attempt: attempt.step(None), "attempt.step got None", 11),
        (asks_for_an_image, "takes text and tools", 11),
        (lambda a: client_for(a).responses.create(input="a"), "Chat Completions API", 11),
        (lambda attempt: sys.exit(plain_agent(attempt)), "called sys.exit", 12),
        (steps_after_the_end, "after the end of the episode", 12),
    ],
)
def test_a_fault_gets_a_clear_message_and_costs_no_other_episode(
    play, tmp_path, fault, message, episodes
):
    first = threading.Lock()
    row = play(lambda a: fault(a) if first.acquire(False) else plain_agent(a), eval_tasks=12)[
        "none"
    ]
    assert row["episodes"] == episodes
    assert message in page_of(tmp_path)


@pytest.mark.parametrize("arguments", ['{"order": "A1', "[1]", '"A1"'])
def test_a_models_broken_call_is_a_failure_and_no_missing_episode(play, arguments):
    row = play(lambda attempt: attempt.step({"name": "refund", "arguments": arguments}))["none"]
    assert (row["episodes"], row["success"]) == (8, 0)


def test_what_an_agent_does_to_its_observation_changes_no_figure(play):
    def untidy(attempt):
        attempt.tools[0]["function"].pop("name")
        attempt.observation["memory"] = ()
        attempt.step("Goodbye.").clear()

    tidy = play(lambda attempt: attempt.step("Goodbye."), ["trajectory"], out="tidy")["trajectory"]
    row = play(untidy, ["trajectory"])["trajectory"]
    assert row["episodes"] == 8 and row["memory_cost"] == tidy["memory_cost"] > 0


def test_an_async_agent_plays_inside_the_event_loop_of_a_notebook(play):
    async def agent(attempt):
        attempt.step("Goodbye.")

    async def cell():
        return play(agent, workers=1)

    assert asyncio.run(cell())["none"]["episodes"] == 8


def test_an_agent_that_gives_up_has_failed(play):
    row = play(lambda attempt: attempt.step("Goodbye."))["none"]
    assert (row["episodes"], row["success"], row["prompt_tokens"]) == (8, 0, None)
    with pytest.raises(UsageError, match="cannot be enforced"):
        play(lambda attempt: attempt.step("Goodbye."), out="limited", limits={"max_usd": 1})


def test_a_guess_after_a_prompt_that_was_too_long_is_no_outcome_but_a_shorter_prompt_is(
    play, server
):
    refusal = Raw(400, "The maximum context length is 100")
    server.serve = lambda body: refusal if len(body["messages"]) == 1 else clerk(body)
    first = threading.Lock()

    def wordy(attempt):
        with pytest.raises(openai.BadRequestError) as caught:
            client_for(attempt).chat.completions.create(model="a", messages=opening(attempt)[:1])
        assert caught.value.code == "context_length_exceeded"
        if first.acquire(False):
            attempt.step("A guess.")
        else:
            plain_agent(attempt)

    assert play(wordy, eval_tasks=12)["none"]["episodes"] == 11


def test_an_async_agent_that_samples_gets_a_new_reply_each_time(play, server):
    async def sampling(attempt):
        async with openai.AsyncOpenAI(base_url=attempt.base_url, api_key=attempt.api_key) as client:
            for temperature in (0, 0, 1, 1):
                await client.chat.completions.create(
                    model="any", messages=opening(attempt), temperature=temperature
                )
        attempt.step("Goodbye.")

    assert play(sampling, eval_tasks=1)["none"]["acting_calls"] == 4
    assert [body["temperature"] for body in server.requests] == [0, 1, 1]


def test_a_keeper_works_with_an_agent(play):
    rows = play(plain_agent, ["trajectory", "trajectory+keep:fifo"], capacity=150)
    assert rows["trajectory"]["success"] == 1 > rows["trajectory+keep:fifo"]["success"]


def test_a_pruner_that_asks_a_step_again_is_refused_before_any_call(play, server):
    with pytest.raises(JcEnvsError, match="same step again"):
        play(plain_agent, ["none", "trajectory+jointcore"])
    assert not server.requests
    assert play(plain_agent, ["trajectory+bm25:1"])["trajectory+bm25:1"]["success"] == 1


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"agent": lambda observation, history, seed: "a"}, "goes in --actor"),
        ({"agent": "my_agent.run"}, "py:MODULE.FUNCTION"),
        ({"agent": raises, "actor": lambda observation, history, seed: "a"}, "not both"),
    ],
)
def test_a_mistake_in_naming_the_agent_is_told(play, settings, message):
    with pytest.raises(UsageError, match=message):
        play(**settings)


def smolagents_clerk(body):
    """The same clerk, for an agent whose one tool takes the action as text."""
    last = body["messages"][-1]["content"]
    if "The episode is over" in last:
        return calling("final_answer", {"answer": "Done."})
    if last.endswith("word OK."):
        return "OK"
    answer = clerk(body | {"messages": [*body["messages"], {"content": last[-40:]}]})
    if calls := answer.message.get("tool_calls"):
        function = calls[0]["function"]
        answer.content = json.dumps(function | {"arguments": json.loads(function["arguments"])})
    return calling("act", {"action": answer.content})


@pytest.mark.slow
@pytest.mark.parametrize(
    ("framework", "model", "calls"), [("langgraph", clerk, 2), ("smolagents", smolagents_clerk, 3)]
)
def test_the_examples_learn_from_memory(play, server, framework, model, calls):
    assert len((ROOT / f"examples/{framework}_agent.py").read_text().splitlines()) < 30
    server.serve = model
    rows = play(f"py:examples.{framework}_agent.run", ["none", "trajectory"], workers=4)
    assert framework in sys.modules
    assert rows["trajectory"]["success"] == 1 > rows["none"]["success"]
    assert rows["trajectory"]["acting_calls"] == calls
