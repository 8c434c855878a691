"""The figures of summary.json and of the terminal, against what can be worked out by hand."""

import json
import os
import re
from pathlib import Path

import lab
import pytest
from mock_server import Answer, MockServer
from report_runs import doors, knowing, obedient, redescribe, stored

from jc_envs.experiments import compare, tabulate_runs
from jc_envs.experiments.report import publish
from jc_envs.experiments.running.store import open_run
from jc_envs.usage import count_call


@pytest.fixture
def printed(capsys):
    def printed(folder):
        capsys.readouterr()
        with open_run(folder) as store:
            publish(store, files=False, show=True)
        return capsys.readouterr().out

    return printed


def rows(text, caption):
    """The cells of the table under a caption."""
    table = text.partition(caption)[2].split("\n\n")[0].rpartition("─\n")[2]
    return [re.split(" {2,}", line.strip()) for line in table.splitlines()]


def served(folder, reply, policies=("none",), name="mock", **settings):
    with MockServer(reply) as server:
        model = {"model": f"openai:{name}", "base_url": server.url, "actor": None}
        config = {"model": {"cache": False, **settings}}
        doors(policies, out=folder, config=config, rounds=1, eval_tasks=3, **model)


def metered(text):
    return Answer(
        text,
        usage={
            "prompt_tokens": 1000,
            "completion_tokens": 10,
            "prompt_tokens_details": {"cached_tokens": 400},
            "completion_tokens_details": {"reasoning_tokens": 6},
        },
    )


@pytest.mark.slow
def test_tokens_and_dollars_go_by_purpose_and_training_stands_apart(tmp_path, printed):
    policies = {"pruned": (lab.Notes, lab.keep_last), "lessons": "abstraction"}
    price = {"input": 2, "output": 50, "cached": 1}
    served(tmp_path, metered("red"), policies, price=price, context_size=1200)
    a_call = (600 * 2 + 400 * 1 + 10 * 50) / 1e6
    pruned, lessons = stored(tmp_path)["policies"].values()
    spent = {"prompt": 1000, "reply": 10, "cached": 400, "thinking": 6, "usd": a_call}
    assert pruned["tokens"]["acting"] == pruned["tokens"]["selection"] == pytest.approx(spent)
    assert (pruned["usd"], lessons["usd"]) == pytest.approx((2 * a_call, a_call))
    calls = 4 + lessons["learning_calls_per_seed"]
    assert calls > 4 and lessons["training_tokens_per_seed"] == 1010 * calls
    assert lessons["training_usd_per_seed"] == pytest.approx(a_call * calls)
    text = printed(tmp_path)
    assert "`lessons` costs least, with 0.00210 US dollars" in text and "at your own price" in text
    assert ["pruned", "selection", "1,000", "400.0", "10.0", "6.00", "0.00210"] in rows(
        text, "Tokens: means"
    )
    assert ["lessons", "learning"] in [row[:2] for row in rows(text, "Training and learning")]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "note"),
    [("gpt-4o-mini", "the list price of gpt-4o-mini at OpenAI"), ("mock", "No price is known")],
)
def test_it_says_whose_price_it_is(tmp_path, printed, name, note):
    served(tmp_path, "red", name=name)
    [row] = stored(tmp_path)["policies"].values()
    assert (row["usd"] is None, row["training_usd_per_seed"] is None) == (name == "mock",) * 2
    assert note in printed(tmp_path)


@pytest.mark.slow
def test_unread_actions_stand_above_the_results_and_cut_observations_are_counted(tmp_path, printed):
    def reply(prompt):
        return "Let me think." if "test/" in prompt and " cat " in prompt else "red"

    with MockServer(reply) as server:
        model = {"model": "openai:mock", "base_url": server.url, "actor": None}
        config = {"model": {"cache": False, "context_size": 1024}}
        greeting = {"greeting": "Hello. " * 2000}
        doors(["none"], out=tmp_path, config=config, env_args=greeting, seeds=1, **model)
    above = printed(tmp_path).partition("Means per held-out task")[0]
    assert "WARNING: `none`: 33.3% of the model's replies held no action" in above
    assert stored(tmp_path)["policies"]["none"]["events"]["cut_observations"] == 12


def counting_reader(observation, history, seed):
    count_call(10 * len(observation["memory"]), 1)
    return "Rome" if any("Rome" in record.text for record in observation["memory"]) else "Oslo"


@pytest.fixture
def questions(tmp_path):
    documents = ["The capital is Rome", "Tea is hot", "Ice is cold", "Salt is white"]
    lines = [
        {"question": "Which capital?", "evidence": [0], "category": "one hop"},
        {"question": "Is tea hot?", "evidence": [0, 1], "category": "two hops"},
        {"question": "Is ice cold?", "category": "two hops"},
    ]
    lines = [line | {"answer": "Rome", "documents": documents} for line in lines]
    (file := tmp_path / "q.jsonl").write_text("\n".join(map(json.dumps, lines)))
    options = {"actor": counting_reader, "eval_split": "all", "seeds": 1, "progress": False}
    compare(str(file), ["full", "bm25:1"], out=tmp_path, **options)
    return tmp_path


@pytest.mark.slow
def test_evidence_goes_by_category_and_leaves_out_questions_without_gold(questions, printed):
    full, best = stored(questions)["policies"].values()
    assert (full["evidence_recall"], full["evidence_precision"]) == (1, (1 / 4 + 2 / 4) / 2)
    assert (best["evidence_recall"], best["evidence_precision"]) == ((1 + 1 / 2) / 2, 1)
    assert {kind: own["evidence_recall"] for kind, own in best["by_type"].items()} == {
        "one hop": 1,
        "two hops": 0.5,
    }
    assert rows(printed(questions), "Means per question")[1][:4] == [
        "bm25:1",
        "0.333",
        "75.0",
        "100.0",
    ]
    assert "Evidence recall % by category" in (questions / "report.html").read_text("utf-8")


@pytest.mark.slow
def test_a_trained_pruner_has_a_break_even(questions, printed):
    cost = {"tokens": 3001}
    redescribe(questions, lambda run: setattr(run.policies["bm25:1"], "training_cost", cost))
    said = "saves 30 a question, so it has paid for itself after 101 questions"
    assert said in printed(questions)


class Proud(knowing(6)):
    judges_itself = True

    def learn(self, episodes):
        count_call(100, 20)

    def save(self, path):
        Path(path).write_bytes(b"x" * 2500)

    def figures(self):
        return {"pride": 0.75}


def test_each_memory_has_its_size_its_learning_and_its_own_figures(tmp_path, printed):
    doors({"proud": Proud, "notes": lab.Notes}, out=tmp_path, actor=obedient)
    text = printed(tmp_path)
    proud, notes = rows(text, "Memories: means per seed")
    assert float(proud.pop(5)) < 5
    assert proud == ["proud", "the memory", "–", "2.50", "360.0", "0.75"]
    assert notes[1] == "the env" and "`proud`: judges its episodes itself" in text
    assert "seconds" not in json.dumps(stored(tmp_path)["policies"])


def test_a_stream_ends_at_the_result_and_its_gain_is_the_paired_difference(tmp_path, printed):
    doors({"none": "none", "notes": lab.Notes}, out=tmp_path, protocol="online", demos=0)
    summary = stored(tmp_path)
    row = summary["policies"]["notes"]
    [test] = (test for test in summary["comparisons"] if test["metric"] == "score")
    gain, end = row["protocol"]["gain"], row["stream"][-1]
    assert (gain["mean"], gain["ci"]) == (test["difference"], test["difference_ci"])
    assert (end["success"], end["success_ci"]) == (row["success"], row["success_ci"])
    [[label, cell]] = rows(printed(tmp_path), "The online protocol")
    assert (label, cell.split()[0]) == ("notes", f"{100 * gain['mean']:+.1f}")


def test_where_the_score_is_the_headline_the_curves_show_it(tmp_path, monkeypatch):
    monkeypatch.setattr(lab.Doors, "headline", "score")
    monkeypatch.setattr(lab.Doors, "act", lambda *_: lab.Scene("", done=True, score=0.25))
    [row] = doors({"notes": lab.Notes}, out=tmp_path, protocol="online", demos=0)
    assert {(at["success"], at["score"]) for at in row["stream"]} == {(0, 0.25)}
    assert "Cumulative score in the stream" in (tmp_path / "report.html").read_text("utf-8")


def test_a_sample_says_how_it_was_weighted(tmp_path, printed, monkeypatch):
    monkeypatch.setattr(lab.Doors, "task_type", lambda _, id: "owl" if id[-2:] < "03" else "cat")
    for mix, said in (("balanced", "equal weight for each"), ("benchmark", "benchmark's own mix")):
        doors(["none"], out=tmp_path / mix, eval_tasks=4, task_mix=mix)
        assert said in printed(tmp_path / mix)
    assert "'cat' are 50% of the sample and 75% of the split" in printed(tmp_path / "balanced")


def test_a_run_of_another_release_says_so_in_every_table(tmp_path, printed):
    doors(["none"], out=tmp_path)
    assert "as stored" not in printed(tmp_path)
    redescribe(tmp_path, lambda run: setattr(run, "versions", [{"jc-envs": "0.1.0"}]))
    said = "Played with jc-envs 0.1.0, and shown as stored"
    assert said in printed(tmp_path) and said in tabulate_runs(tmp_path, format="latex")


@pytest.mark.slow
def test_any_terminal_gets_aligned_tables_and_no_escape_code(cli):
    def terminal(encoding):
        own = {"PYTHONPATH": str(Path(lab.__file__).parent), "PYTHONIOENCODING": encoding}
        return {"env": os.environ | own, "encoding": encoding}

    policies = "-p", "none", "-p", "기억=py:lab.Notes", "--actor", "py:lab.reader"
    greeting = "--env-arg", "greeting=\x1b[2Jé"
    ran = cli("compare", "lab:Doors-v0", *policies, *greeting, "--rounds=0", **terminal("ascii"))
    for text in (ran.stdout, cli("report", "runs", **terminal("cp1252")).stdout):
        assert r"\x1b[2J" in text and "\x1b" not in text
        none, notes = re.findall(r"^ ?(?:none|\\uae30\\uc5b5)  .*?\[", text, re.MULTILINE)
        assert len(none) == len(notes)
