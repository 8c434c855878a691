"""Against a real llama.cpp server."""

import re
import urllib.request

import pytest

from jc_envs import UsageError
from jc_envs.agents.models import load_model
from jc_envs.experiments import compare
from jc_envs.usage import metered

pytestmark = pytest.mark.slow


@pytest.fixture
def connect(llama_server, tmp_path):
    return lambda **settings: load_model(
        "openai:any-name", base_url=llama_server.url, cache_dir=tmp_path / "replies", **settings
    )


def tokens_worked(server):
    """The server's own totals: prompt tokens that it had not cached, and reply tokens."""
    with urllib.request.urlopen(server.url.removesuffix("/v1") + "/metrics") as response:
        text = response.read().decode()
    names = "prompt_tokens_total", "tokens_predicted_total"
    return [int(re.search(rf"^llamacpp:{name} (\d+)", text, re.MULTILINE)[1]) for name in names]


def test_the_context_size_and_the_file_are_read_from_the_server(llama_server, connect):
    model = connect()
    assert model.context_size == llama_server.context_size
    assert re.fullmatch(r"\w+\.gguf \d+", model.weights)
    with pytest.raises(UsageError, match="the server takes 4,096"):
        connect(context_size=8192).check()


@pytest.mark.parametrize(
    ("allowed", "pattern"),
    [
        (['click[12" vinyl]', "zzz qqq"], r'click\[12" vinyl\]|zzz qqq'),
        (["search[...]"], r"search\[[^\]]+\]"),
    ],
)
def test_actions_are_enforced(connect, allowed, pattern):
    with metered("acting") as meter:
        reply = connect().generate("Shop for a red mug. Reply with one action.", allowed=allowed)
    assert re.fullmatch(pattern, reply)
    assert meter.counts["enforced_actions"] == 1


def test_a_label_comes_with_its_log_probabilities(connect):
    with metered("selection") as meter:
        assert connect().choose("Hello!", ["Goodbye", "Hello"]) == "Hello"
    assert meter.counts["labels_from_logprobs"] == 1


def test_tools_reach_a_model_whose_template_takes_none(connect):
    tools = [{"type": "function", "function": {"name": "refund", "description": "word " * 40}}]
    with metered("acting") as meter:
        connect().generate("Help.", tools=tools, max_tokens=1)
    assert meter.counts["left_out_tools"] == 1 and meter.counts["acting_prompt_tokens"] > 70


def test_a_run_counts_the_tokens_that_the_server_counts(llama_server, connect, tmp_path):
    before = tokens_worked(llama_server)
    short = {"seeds": 1, "eval_tasks": 2, "max_steps": 1, "progress": False}
    (row,) = compare("HiddenRule-v0", ["none"], model=connect(), out=tmp_path / "run", **short)
    read, written = (a - b for a, b in zip(tokens_worked(llama_server), before, strict=True))
    mean = row["tokens"]["acting"]
    assert (2 * (mean["prompt"] - mean["cached"]), 2 * mean["reply"]) == (read, written)
    assert mean["cached"] > 0
    assert (row["events"]["enforced_actions"], row["invalid_actions"]) == (2, 0)
