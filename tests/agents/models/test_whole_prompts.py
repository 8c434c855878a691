"""A reply counts only if the server read the whole prompt, and we cut nothing to a guess."""

import pytest
from mock_server import Answer, MockServer, Raw

from jc_envs.agents.models import PromptCutError, PromptTooLongError, load_model
from jc_envs.usage import metered

SENTENCE = "some plain filler text "
TOKENIZERS = {
    "letters": lambda text: [text[start : start + 4] for start in range(0, len(text), 4)],
    "words": str.split,
}


def keeping(most, tokenize=TOKENIZERS["letters"], cut=min):
    """A server that reads at most so many tokens, and says nothing of the rest."""

    def serve(body):
        sent = 20 + sum(len(tokenize(turn["content"])) for turn in body["messages"])
        read = sent if sent <= most else cut(sent, most)
        return Answer("whole" if read == sent else "guess", usage={"prompt_tokens": read})

    return serve


@pytest.fixture
def server():
    with MockServer() as server:
        yield server


@pytest.fixture
def connect(server, tmp_path):
    return lambda **settings: load_model(
        "openai:mock", base_url=server.url, cache_dir=tmp_path, revision="1", **settings
    )


@pytest.mark.parametrize("stated", [None, 32768])
@pytest.mark.parametrize("tokenizer", TOKENIZERS)
@pytest.mark.parametrize("cut", [min, lambda sent, most: most * 3 // 4], ids=["exactly", "below"])
def test_just_the_cut_prompts_are_no_outcome(server, connect, stated, tokenizer, cut):
    tokenize = TOKENIZERS[tokenizer]
    server.serve = keeping(3000, tokenize, cut)
    server.pages["/v1/models"] = {"data": [{"id": "mock", "max_model_len": stated}]}
    model = connect()
    per_sentence = len(tokenize(SENTENCE * 100)) / 100
    for tokens in (100, 1500, 2950, 3060, 4000, 20_000, 2900):
        prompt = SENTENCE * int(tokens / per_sentence)
        if tokens < 3000:
            assert model.generate(prompt) == "whole"
        else:
            with pytest.raises(PromptCutError, match="--context-size"):
                model.generate(prompt)


def test_a_cut_reply_is_kept_nowhere_and_a_mended_server_is_believed(server, connect):
    server.serve = keeping(3400)
    prompt = SENTENCE * 800
    with metered("acting", replies={}, run="one") as meter:
        with pytest.raises(PromptCutError):
            connect().generate(prompt)
        assert not meter.replies and not meter.counts
        server.serve = keeping(10**6)
        assert connect().generate(prompt) == "whole"


def test_one_run_that_passed_the_test_clears_no_other_server(server, connect):
    server.serve = keeping(10**6)
    connect().generate(SENTENCE * 800)
    server.serve = keeping(3400)
    with pytest.raises(PromptCutError):
        connect().generate(SENTENCE * 801)


def test_a_sound_server_is_tested_once_in_a_run_and_on_no_meter(server, connect):
    server.serve = keeping(10**6)
    with metered("acting", run="one") as meter:
        connect().generate("short")
        assert len(server.requests) == 1
        for sentences in range(200, 210):
            connect().generate(SENTENCE * sentences)
    assert (len(server.requests), meter.counts["acting_calls"]) == (12, 11)


def test_a_prompt_of_any_length_is_sent_whole_if_no_size_is_stated(server, connect):
    model, prompt = connect(), SENTENCE * 10_000
    assert (model.context_known, model.default_memory_budget) == (False, 3276)
    assert model.generate(prompt) == "OK"
    assert server.prompts[-1] == prompt


def test_a_server_that_refuses_long_prompts_still_answers_those_that_fit(server, connect):
    refusal = Raw(400, "The maximum context length is 1500")
    server.reply = lambda prompt: refusal if len(prompt) > 6000 else "fine"
    model = connect()
    assert model.generate(SENTENCE * 200) == "fine"
    with pytest.raises(PromptTooLongError, match="--context-size"):
        model.generate(SENTENCE * 400)


def test_a_server_that_fails_on_the_long_test_prompt_is_still_used(server, connect):
    sound = keeping(10**6)
    server.serve = lambda body: 500 if len(str(body)) > 6000 else sound(body)
    assert connect(max_retries=0).generate(SENTENCE * 200) == "whole"
