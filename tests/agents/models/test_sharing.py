"""Whose replies a run may use, and which server gets which key."""

import itertools
import json

import pytest
import urllib3
from mock_server import MockServer, Raw

from jc_envs import UsageError
from jc_envs._util.keys import without_keys
from jc_envs.agents.models import load_model
from jc_envs.agents.models.server import transport
from jc_envs.usage import metered

KEY = "made-up-for-this-test"


@pytest.fixture
def server():
    """Never gives the same reply twice."""
    numbers = itertools.count()
    with MockServer(lambda prompt: f"reply-{next(numbers)}") as server:
        yield server


@pytest.fixture
def connect(server, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_ORG_ID", "org")
    monkeypatch.delenv("OPENAI_BASE_URL", raising=False)
    return lambda **settings: load_model(
        "openai:mock", **{"base_url": server.url, "cache_dir": tmp_path, **settings}
    )


@pytest.fixture
def hosted(server, monkeypatch):
    """Leads the requests for any provider to the mock, so that none leaves this machine."""

    class ToMock(urllib3.PoolManager):
        def request(self, method, url, **options):
            path = url.rpartition("/v1")[2]
            return super().request(method, server.url + path, **options)

    monkeypatch.setattr(transport, "_pool", lambda url: ToMock())


def ask(model, run=None):
    with metered("acting", run=run):
        return model.generate("a")


def test_unknown_weights_share_replies_within_a_run_and_with_no_other(connect):
    model = connect()
    assert not model.weights_known
    assert [ask(model), ask(model), ask(connect())] == ["reply-0", "reply-0", "reply-1"]
    runs = [ask(model, "one"), ask(model, "two"), ask(connect(), "one")]
    assert runs == ["reply-2", "reply-3", "reply-2"]


def test_a_file_name_that_the_server_states_is_no_proof(server, connect):
    server.pages["/v1/models"] = {"data": [{"id": "mock", "root": "/exp/checkpoint-500"}]}
    assert ask(connect()) != ask(connect())


def test_a_revision_shares_replies_with_the_same_revision_only(connect):
    replies = [ask(connect(revision=label)) for label in ("a", "b", "a", None)]
    assert replies == ["reply-0", "reply-1", "reply-0", "reply-2"]


def test_trust_opens_the_replies_of_earlier_runs_and_releases(connect, tmp_path):
    first = ask(connect())
    assert connect(trust_cache=True).weights_known
    assert ask(connect(trust_cache=True)) == first
    (stored,) = tmp_path.rglob("*.json")
    as_released = tmp_path / stored.parent.name / stored.name
    as_released.parent.mkdir()
    stored.rename(as_released)
    assert ask(connect(trust_cache=True)) == first
    assert ask(connect()) != first


def test_a_second_model_of_unknown_weights_makes_the_whole_unknown(connect):
    second = {"revision": "1", "synthesis_model": "openai:large"}
    assert not connect(**second).weights_known
    assert connect(**second, synthesis={"revision": "1"}).weights_known
    assert not connect(revision="1", embedding_model="openai:small").weights_known


def test_a_provider_shares_replies_by_its_address(connect, hosted):
    hosts = "api.groq.com", "api.together.xyz", "api.groq.com", "api.groq.com.example"
    models = [connect(base_url=f"https://{host}/v1") for host in hosts]
    assert [model.weights_known for model in models] == [True, True, True, False]
    assert list(map(ask, models)) == ["reply-0", "reply-1", "reply-0", "reply-2"]


def test_an_empty_reply_is_asked_again(server, connect):
    server.faults.extend(["", " \n"])
    with metered("acting") as meter:
        assert connect().generate("a") == "reply-0"
    assert (meter.counts["acting_calls"], meter.counts["empty_replies"]) == (1, 0)


@pytest.mark.parametrize("settings", [{"revision": "1"}, {"trust_cache": True}, {}])
def test_a_reply_that_stays_empty_is_counted_and_serves_only_its_own_run(server, connect, settings):
    server.faults.extend([""] * 3)
    with metered("acting", run="one") as meter:
        assert [connect(**settings).generate("a") for _ in range(2)] == ["", ""]
    assert (meter.counts["empty_replies"], meter.paid_calls) == (2, 1)
    assert ask(connect(**settings | {"trust_cache": True}), "two") == "reply-0"
    assert ask(connect(**settings), "one") == ""


def test_an_empty_reply_in_an_old_cache_is_not_used(connect, tmp_path):
    ask(connect(revision="1"))
    (stored,) = tmp_path.rglob("*.json")
    empty = json.loads(stored.read_text()) | {"text": "", "events": ["empty_replies"]}
    stored.write_text(json.dumps(empty))
    assert [ask(connect(revision="1")) for _ in range(2)] == ["reply-1"] * 2


def test_openais_key_and_account_go_to_openai_and_the_users_default_alone(
    server, connect, hosted, monkeypatch
):
    ask(connect())
    ask(connect(base_url="https://api.groq.com/v1"))
    ask(connect(base_url=None))
    monkeypatch.setenv("OPENAI_BASE_URL", server.url + "/")
    ask(connect())
    ask(connect(base_url="https://other.example/v1"))
    assert server.keys == ["none", "none", KEY, KEY, "none"]
    accounts = [headers.get("OpenAI-Organization") for headers in server.headers]
    assert accounts == [None, None, "org", "org", None]


def test_each_server_gets_only_the_key_that_is_named_for_it(server, connect, monkeypatch):
    monkeypatch.setenv("FIRST", "first")
    monkeypatch.setenv("SECOND", "second")
    both = {"api_key_env": "FIRST", "synthesis_model": "openai:large"}
    ask(connect(**both).synthesis)
    with MockServer() as other:
        both["synthesis_base_url"] = other.url
        ask(connect(**both).synthesis)
        ask(connect(**both, synthesis_api_key_env="SECOND").synthesis)
    assert (server.keys, other.keys) == (["first"], ["none", "second"])


def test_a_redirect_to_another_server_carries_no_key(server, connect, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    with MockServer() as other:
        server.reply = Raw(307, headers={"Location": f"{other.url}/chat/completions"})
        assert ask(connect()) == "OK"
    assert (other.keys, other.headers[0].get("OpenAI-Organization")) == ([""], None)


def test_a_refused_key_names_the_flag_of_that_server(server, connect):
    server.reply = 401
    model = connect(synthesis_model="openai:large")
    for refused, flag in ((model, " --api-key-env"), (model.synthesis, "--synthesis-api-key-env")):
        with pytest.raises(UsageError, match=flag):
            ask(refused)


def test_a_mistake_in_naming_the_variable_is_told_without_the_key(connect):
    with pytest.raises(UsageError, match="NO_SUCH_VARIABLE, which is not set"):
        ask(connect(api_key_env="NO_SUCH_VARIABLE"))
    with pytest.raises(UsageError, match="not the key itself") as caught:
        connect(api_key_env=KEY)
    assert KEY not in str(caught.value)


@pytest.mark.parametrize(
    "message",
    [
        "401 for {}",
        "http://host/v1?key=unlisted-{}",
        "Authorization: Bearer unlisted{}",
        "postgres://me:unlisted{}@host",
        "bad key sk-unlisted0123456789{}",
    ],
)
def test_keys_are_masked_by_value_or_by_shape(connect, monkeypatch, message):
    monkeypatch.setenv("PLAIN_NAME", "value-of-any-shape")
    connect(api_key_env="PLAIN_NAME")
    for key in ("",) if "unlisted" in message else (KEY, "value-of-any-shape"):
        masked = without_keys(message.format(key))
        assert "[key]" in masked and "unlisted" not in masked and "-this-" not in masked


def test_ordinary_text_is_not_masked():
    text = "KeyError: 'task-0123456789abcdefgh' in sorted(key=len) at http://localhost:80/v1"
    assert without_keys(text) == text
