"""The actors and the judge of the evidence envs."""

import pytest
from mock_server import Answer, MockServer

from jc_envs import Record, metered
from jc_envs.agents.language.answer_judge import AnswerJudge
from jc_envs.agents.language.reader import Reader
from jc_envs.agents.model_free.overlap_reader import OverlapReader
from jc_envs.agents.models import load_model
from jc_envs.evidence.questions import Passages, Question


@pytest.fixture
def server():
    with MockServer() as server:
        yield server


def connect(server, **settings):
    return load_model("openai:mock", base_url=server.url, cache=False, **settings)


def seen(*texts, task="Who wrote {passages}?"):
    records = tuple(Record(str(place), text) for place, text in enumerate(texts))
    return {"task": task, "observation": "Be brief.", "actions": (), "memory": records}


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("**Answer:** Ann\nLee ", "Ann\nLee"),
        ("\nanswer: 5", "5"),
        ("Answers: A Novel", "Answers: A Novel"),
    ],
)
def test_passages_come_first_and_the_answer_loses_its_label(server, reply, answer):
    server.reply = reply
    reader = Reader(connect(server))
    decision = reader(seen("One.", "Two."), (), 0)
    assert (decision.action, decision.shown) == (answer, None)
    question = "Be brief.\nQuestion: Who wrote {passages}?\nAnswer:"
    assert reader.prompt(seen("One.", "Two."))[0] == f"One.\nTwo.\n\n{question}"
    assert reader.prompt(seen())[0] == question


def test_records_that_do_not_fit_are_left_out_and_counted(server):
    server.reply = "Ann"
    model = connect(server, context_size=200)
    observation = seen(*(f"Fact number {n} holds." for n in range(500)))
    with metered("acting") as meter:
        shown = Reader(model)(observation, (), 0).shown
    assert shown == tuple(map(str, range(len(shown)))) and len(server.requests) == 1
    assert (meter.counts["cut_prompts"], meter.counts["dropped_records"]) == (1, 500 - len(shown))
    one_more = {**observation, "memory": observation["memory"][: len(shown) + 1]}
    assert model.count_tokens(Reader(connect(server)).prompt(one_more)[0]) > 200 - 32


@pytest.mark.parametrize(
    ("reply", "score"), [("Yes.", 1), ("no", 0), ("Correct.", 1), ("Hmm", None)]
)
def test_the_judge_counts_its_own_call(server, reply, score):
    server.reply = reply
    question = Question("q", "Who?", ("Ann", "Ms Lee"), "all", "test", Passages({}))
    figures = AnswerJudge(connect(server))(question, "It was Ann.")
    assert (figures.get("judge_score"), figures["judge_calls"]) == (score, 1)
    assert figures["judge_prompt_tokens"] > 0 and "acting_calls" not in figures
    assert ("unparsed_judgements" in figures) == (reply == "Hmm")


def test_the_model_free_reader_answers_only_from_what_it_is_shown():
    task = "Where was Ann Lee born?"
    texts = "Bo Chan sings in Oslo.", "Ann Lee paints. Ann Lee was born in New York."
    assert OverlapReader()(seen(*texts, task=task)) == "New York"
    assert OverlapReader()(seen(task=task)) == "not mentioned"


@pytest.mark.parametrize(("limit", "asked", "ours"), [(None, 32, 1), (10, 10, 0)])
def test_an_answer_at_the_benchmarks_own_limit_is_an_ordinary_one(server, limit, asked, ours):
    server.reply = Answer("Ann Lee and", "length")
    with metered("acting") as meter:
        decision = Reader(connect(server), official_limit=limit)(seen("One."))
    assert (decision.action, server.requests[-1]["max_tokens"]) == ("Ann Lee and", asked)
    assert (meter.counts["answers"], meter.counts["answers_at_limit"]) == (1, ours)


def test_no_record_is_left_out_to_fit_a_size_that_nobody_stated(server):
    decision = Reader(connect(server))(seen(*(f"Fact {n} holds. " * 50 for n in range(200))))
    assert decision.shown is None and any("Fact 199 " in prompt for prompt in server.prompts)


def test_a_chat_server_gives_no_likelihood(server):
    assert Reader(connect(server)).likelihood is None


@pytest.mark.slow
def test_the_likelihood_is_that_of_plain_transformers():
    import transformers

    name, answer = "google/flan-t5-small", "Mara Quillfeather"
    reader = Reader(load_model(f"hf:{name}", cache=False))
    observation = seen(f"{answer} wrote Tides.", task="Who wrote Tides?")
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    labels = tokenizer(answer, add_special_tokens=False, return_tensors="pt").input_ids
    prompt = tokenizer(reader.prompt(observation)[0], return_tensors="pt")
    loss = transformers.AutoModelForSeq2SeqLM.from_pretrained(name)(**prompt, labels=labels).loss
    total, tokens = reader.likelihood(observation, answer)
    assert (total, tokens) == (pytest.approx(-loss.item() * tokens, abs=1e-3), labels.numel())
    assert total > reader.likelihood({**observation, "memory": ()}, answer)[0] + 10
