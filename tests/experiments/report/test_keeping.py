"""The report of a run with keepers."""

import csv
import io
import json
import re

import pytest
from report_runs import stored

from jc_envs.experiments import compare, tabulate_runs

# Ten records of four tokens each. The gold one of question N is record N + 1.
DOCUMENTS = [f"Box{number} holds item{number} ." for number in range(10)]


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("keeping")
    lines = [
        {"question": f"Box{n} holds?", "answer": f"item{n}", "documents": DOCUMENTS, "evidence": n}
        for n in range(10)
    ]
    (file := folder / "q.jsonl").write_text("\n".join(map(json.dumps, lines)))
    for capacity in (8, 20):
        options = {"capacity": capacity, "eval_split": "all", "seeds": 1, "progress": False}
        compare(str(file), ["keep:fifo", "keep:oracle"], out=folder / str(capacity), **options)
    return folder


def test_evidence_kept_is_the_share_of_questions_whose_gold_survived(runs):
    fifo, oracle = stored(runs / "8")["policies"].values()
    assert (fifo["evidence_kept"], oracle["evidence_kept"]) == (0.2, 1)
    curve = {at["capacity_tokens"]: at["evidence_kept"] for at in fifo["capacity_curve"]}
    assert (curve[4], curve[16], curve[32]) == (0.1, 0.4, 0.8)
    assert "oracle" not in json.dumps(stored(runs / "8")["verdict"])


@pytest.mark.parametrize(
    ("capacity", "words"),
    [
        (36, "90.0%, which is 80.0 points ahead of `one`. "),
        (8, "20.0%, which is 10.0 points ahead of `one`; that gap is not significant. "),
    ],
)
def test_the_verdict_opens_with_who_kept_most(runs, tmp_path, monkeypatch, capacity, words):
    keeper = "def keep(record, store): return [record] if len(store) else []"
    (tmp_path / "first_only.py").write_text(keeper)
    monkeypatch.syspath_prepend(tmp_path)
    policies = {"one": "keep:py:first_only.keep", "new": "keep:fifo", "bound": "keep:oracle"}
    options = {"capacity": capacity, "eval_split": "all", "seeds": 1, "progress": False}
    compare(str(runs / "q.jsonl"), policies, out=tmp_path / "run", **options)
    verdict = stored(tmp_path / "run")["verdict"]["text"]
    assert verdict.startswith(f"`new` keeps the evidence of the most questions, {words}")


def test_runs_at_other_capacities_are_columns_and_share_one_plot(runs):
    table = tabulate_runs(runs, format="csv", metrics="evidence_kept")
    rows = [row for row in csv.DictReader(io.StringIO(table)) if row["policy"] == "keep:fifo"]
    found = [(row["benchmark"].partition(", ")[2], row["evidence_kept"]) for row in rows]
    assert found == [("capacity 8", "0.2"), ("capacity 20", "0.5")]
    assert "a store that holds 8 tokens" in rows[0]["conditions"]
    plots = re.findall(r'aria-label="(.*?) against capacity"', tabulate_runs(runs, format="html"))
    assert plots == ["Evidence kept", "Score (F1)", "Evidence kept", "Evidence kept"]


@pytest.mark.slow
def test_a_failed_question_shows_which_gold_record_was_dropped_and_when(visit, runs):
    page = visit(runs / "8", view="#policy=keep:fifo&text=Box2%20holds%3F")
    assert "record 3 of 10 was dropped when record 5 arrived" in page.inner_text(".dropped")
    assert page.inner_text(".dropped .text") == DOCUMENTS[2]
