"""Dollars, the limit on them, and the second models that share it."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime

import numpy as np
import pytest
from mock_server import Answer, MockServer, Raw

from jc_envs import ModelUnavailableError, UsageError
from jc_envs.agents.models import caller, load_embedder, load_model
from jc_envs.errors import CallLimitError, UnpaidCallError
from jc_envs.model import PromptError
from jc_envs.usage import metered

USAGE = {
    "prompt_tokens": 1000,
    "completion_tokens": 200,
    "prompt_tokens_details": {"cached_tokens": 400},
    "completion_tokens_details": {"reasoning_tokens": 150},
}
PRICE = {"input": 2, "output": 10, "cached": 0.5}
USD = 0.0034  # (600 × 2 + 400 × 0.5 + 200 × 10) / 1,000,000


@pytest.fixture
def server():
    with MockServer(Answer("fine", usage=USAGE)) as server:
        yield server


@pytest.fixture
def connect(server, tmp_path):
    return lambda name="mock", **settings: load_model(
        f"openai:{name}",
        **{"base_url": server.url, "cache_dir": tmp_path, "revision": "1", **settings},
    )


def test_tokens_and_dollars_are_the_same_from_the_cache(server, connect):
    for paid in (1, 0):
        with metered("learning") as meter:
            pickle.loads(pickle.dumps(connect(price=PRICE))).generate("a")
        assert meter.paid_calls == paid
        assert meter.counts == {
            "learning_calls": 1,
            "learning_prompt_tokens": 1000,
            "learning_reply_tokens": 200,
            "learning_cached_tokens": 400,
            "learning_thinking_tokens": 150,
            "learning_usd": USD,
        }


@pytest.mark.parametrize("name", ["gpt-4o-2024-08-06", "openai/gpt-4o"])
def test_a_list_price_is_found_by_name_and_the_users_own_wins(connect, name):
    listed, own = connect(name).price, connect(name, price=PRICE).price
    assert (listed.source, own.source) == ("list", "own")
    assert listed.usd(1000, 200) == pytest.approx((1000 * 2.5 + 200 * 10) / 1e6)
    assert own.usd(1000, 200, 400) == pytest.approx(USD)


def test_many_short_prompts_are_not_priced_as_one_long_one(connect):
    price = connect("claude-sonnet-4-5").price
    assert price.usd(1e6, 0, calls=1000) == pytest.approx(1000 * price.usd(1000, 0))


def test_without_a_price_there_are_no_dollars_and_no_limit_on_them(connect):
    model = connect()
    with metered("acting") as meter:
        model.generate("a")
    assert "acting_usd" not in meter.counts
    assert (model.price.source, model.price.usd(1, 1)) == ("none", None)
    with pytest.raises(UsageError, match="--price"):
        connect(max_usd=1)


def test_workers_at_once_pass_the_limit_by_less_than_a_call_and_a_new_run_goes_on(server, connect):
    server.latency = 0.05
    model = connect(price=PRICE, max_usd=9.5 * USD)
    model.generate("first")

    def ask(number):
        with suppress(CallLimitError):
            return pickle.loads(pickle.dumps(model)).generate(str(number))

    with ThreadPoolExecutor(32) as pool:
        list(pool.map(ask, range(32)))
    assert len(server.requests) == 10
    with pytest.raises(CallLimitError, match="--max-usd"):
        model.generate("more")
    model = connect(price=PRICE, max_usd=1)
    assert [ask(number) for number in range(32)] == ["fine"] * 32
    assert len(server.requests) == 33


def test_a_billed_reply_without_an_answer_is_spent_and_an_outage_is_not(server, connect):
    server.faults.extend([503, Answer(None, "content_filter", usage=USAGE)])
    model = connect(price=PRICE, max_usd=USD / 2, max_retries=0)
    for error in (ModelUnavailableError, PromptError, CallLimitError):
        with pytest.raises(error):
            model.generate("a")
    assert len(server.requests) == 2


def test_synthesis_has_its_own_model_and_price_under_one_limit(server, connect):
    assert (alone := connect()).synthesis is alone
    model = connect(max_calls=2, synthesis_model="openai:large", synthesis={"price": PRICE})
    with metered("acting") as meter:
        model.generate("a")
        with metered("synthesis"):
            model.synthesis.generate("a")
    assert [body["model"] for body in server.requests] == ["mock", "large"]
    assert (meter.counts["synthesis_usd"], "acting_usd" in meter.counts) == (USD, False)
    with pytest.raises(CallLimitError):
        model.synthesis.generate("b")


def test_writes_to_the_servers_cache_are_billed(server, connect):
    details = {"cached_tokens": 400, "cache_write_tokens": 500}
    server.reply = Answer("fine", usage=USAGE | {"prompt_tokens_details": details})
    with metered("acting") as listed:
        connect("claude-sonnet-4-5").generate("a")
    assert listed.counts["acting_usd"] == (100 * 3 + 400 * 0.3 + 500 * 3.75 + 200 * 15) / 1e6
    with metered("acting") as stated:
        connect(price=PRICE | {"cache_write": 3}).generate("a")
    assert stated.counts["acting_usd"] == pytest.approx(USD + 500 / 1e6)


def test_the_limit_uses_the_hours_price_and_the_figures_one_stated_price(
    server, connect, monkeypatch
):
    def calls_within_limit(hour):
        class Clock(datetime):
            @classmethod
            def now(cls, tz=None):
                return datetime.now(UTC).replace(hour=hour)

        monkeypatch.setattr(caller, "datetime", Clock)
        one_call = connect("deepseek-v4-pro").price.usd(1000, 200, 400)
        model = connect("deepseek-v4-pro", max_usd=7.5 * one_call, cache=False)
        with metered("acting") as meter, suppress(CallLimitError):
            while True:
                model.generate("a")
        assert meter.counts["acting_usd"] == pytest.approx(meter.paid_calls * one_call)
        assert model.price.text.endswith("at 12:00 UTC")
        return meter.paid_calls

    assert (calls_within_limit(12), calls_within_limit(2)) == (8, 4)


def test_a_calls_own_temperature_is_sent_and_cached_apart(server, connect):
    model = connect()
    for temperature in (None, 0, 0.7, 0.7):
        model.generate("a", temperature=temperature)
    assert [body["temperature"] for body in server.requests] == [0, 0.7]


def test_offline_a_new_request_reaches_nothing(server, connect):
    model = connect()
    model.generate("a")
    with metered("acting", offline=True), metered("selection"):
        assert model.generate("a") == "fine"
        with pytest.raises(UnpaidCallError):
            model.generate("b")
    assert len(server.requests) == 1


def test_a_servers_embeddings_are_ordered_cached_and_priced(server, connect):
    def embed(body):
        rows = [{"index": i, "embedding": [len(t), 4]} for i, t in enumerate(body["input"])]
        return Raw(200, {"data": rows[::-1], "usage": {"prompt_tokens": 10 * len(rows)}})

    server.serve = embed
    model = connect(embedding_model="openai:small", embedding={"price": {"input": 1}})
    with metered("learning") as meter:
        for _ in range(2):
            vectors = model.embed(["abc"] + ["a" * 4] * 64)
            np.testing.assert_allclose(vectors[[0, 64]], [[0.6, 0.8], [0.5**0.5] * 2], rtol=1e-6)
    assert (meter.counts["learning_calls"], meter.paid_calls) == (4, 2)
    assert meter.counts["learning_usd"] == 0.0013


@pytest.mark.slow
def test_local_embeddings_rank_by_meaning_and_are_counted(tmp_path):
    with metered("synthesis") as meter:
        cat, kitten, tax = load_embedder(cache_dir=tmp_path)(["a cat", "a kitten", "income tax"])
    assert cat @ kitten > cat @ tax + 0.3
    assert (meter.counts["synthesis_calls"], meter.counts["synthesis_prompt_tokens"]) == (1, 12)
