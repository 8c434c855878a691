import json
import zlib
from collections import Counter

import pytest
from mock_server import Answer, MockServer
from stage_reader import condition_holds, read_logically
from typer.testing import CliRunner

from jc_envs import ModelUnavailableError, UsageError
from jc_envs._util.resuming import claim
from jc_envs.agents import load_model
from jc_envs.experiments import ModelStage
from jc_envs.experiments.studies.jointcore.stage_report import study_document
from jc_envs.experiments.studies.jointcore.stage_statistics import compare_methods, estimate
from jc_envs.experiments.studies.jointcore.stage_tasks import stage_tasks
from jc_envs.scripts.main import app
from jc_envs.sections import show

FAST = ["jointcore", "gallop"]


def print_study(summary):
    show(study_document(summary))


@pytest.fixture
def server():
    with MockServer(read_logically) as running:
        yield running


@pytest.fixture
def model(server, tmp_path):
    cache = tmp_path / "replies"
    return load_model("openai:mock", base_url=server.url, cache_dir=cache, revision="1")


def means(group, measure):
    return {method: figures[measure]["mean"] for method, figures in group["methods"].items()}


@pytest.mark.parametrize("count", [9, 27, 50, 108, 432])
def test_any_number_of_tasks_is_balanced(count):
    tasks = stage_tasks(count, seed=0)
    assert len({task.id for task in tasks}) == count
    for part, kinds in enumerate((9, 6, 2)):
        uses = Counter(task.id.split("-")[part] for task in tasks)
        assert len(uses) == kinds
        assert max(uses.values()) - min(uses.values()) <= 1 + (kinds == 6)
    assert abs(2 * sum(task.execute_first for task in tasks) - count) <= 2
    assert {task.id[-2:] for task in tasks[:108]} == {"b0"}


@pytest.mark.slow
def test_short_prompts_state_every_task_truly(server, model):
    summary = ModelStage(model, ["oracle"]).run(108)
    assert summary["model"]["accuracy"]["mean"] == 1
    assert summary["needs_memory"]["tasks"] == 108
    assert means(summary["all"], "behavioural") == {"oracle": 1}
    assert max(map(model.count_tokens, server.prompts)) <= 768


@pytest.mark.slow
def test_a_logical_judge_gives_the_exact_stages_result(model, capsys):
    summary = ModelStage(model, ["one-by-one", "gallop", "top-k", "oracle"]).run(30)
    group = summary["needs_memory"]
    assert means(group, "minimum")["gallop"] == means(group, "success")["one-by-one"] == 1
    assert means(group, "queries")["one-by-one"] == 16
    assert means(group, "behavioural") == means(group, "exact")
    assert means(group, "behavioural")["top-k"] < 1
    tests = {(t["method"], t["against"], t["measure"]): t for t in group["comparisons"]}
    assert not any("oracle" in pair for pair in tests)
    fewer = tests["gallop", "one-by-one", "calls"]
    assert fewer["interval"][1] < -8 and fewer["p"] < fewer["p_holm"] < 0.01
    assert tests["gallop", "one-by-one", "exact"]["p"] == 1
    print_study(summary)
    printed = capsys.readouterr().out
    assert "gallop less one-by-one" in printed and "Qwen2.5-14B" in printed
    assert "WARNING" not in printed


def test_a_model_that_ignores_the_records_is_flagged_and_not_praised(server, model, capsys):
    server.reply = "YES"
    summary = ModelStage(model, FAST).run(4)
    assert summary["model"]["ignores_records"] and summary["needs_memory"]["tasks"] == 0
    assert means(summary["all"], "exact") == {"jointcore": 0, "gallop": 0}
    print_study(summary)
    printed = capsys.readouterr().out
    assert "ignores the records" in printed and "saving %" not in printed


def test_a_task_with_no_label_stays_in_the_denominator(server, model):
    server.faults.append("I would rather not say.")
    summary = ModelStage(model, FAST).run(4)
    assert summary["model"]["unreadable"] == 1 and summary["needs_memory"]["tasks"] == 3
    for measure in ("behavioural", "exact", "minimum", "success"):
        assert means(summary["all"], measure)["gallop"] == 0.75


def test_a_model_that_often_names_no_label_ranks_nothing(server, model):
    server.reply = lambda prompt: "Hm." if ": unknown" in prompt else read_logically(prompt)
    summary = ModelStage(model, ["full", "top-k"]).run(30)
    assert "named no label" in summary["unranked"]
    assert summary["all"]["comparisons"] == summary["needs_memory"]["comparisons"] == []


def test_an_outage_is_no_outcome_and_the_study_goes_on(server, tmp_path):
    model = load_model("openai:mock", base_url=server.url, cache=False, max_retries=0)
    stage = ModelStage(model, FAST)
    stage.run(4, tmp_path / "whole")
    calls = len(server.requests)
    server.faults.extend([None] * (calls // 2) + [500])
    with pytest.raises(ModelUnavailableError):
        stage.run(4, tmp_path / "parts")
    server.requests.clear()
    with pytest.raises(UsageError, match="--resume"):
        stage.run(4, tmp_path / "parts")
    ModelStage(model, FAST, workers=3, resume=True).run(4, tmp_path / "parts")
    assert len(server.requests) < calls
    whole, parts = ((tmp_path / name / "summary.json").read_bytes() for name in ("whole", "parts"))
    assert whole == parts


def test_a_cut_prompt_stops_the_study(server, model):
    server.reply = Answer("YES", usage={"prompt_tokens": 10})
    with pytest.raises(UsageError, match="server read only 10 tokens"):
        ModelStage(model).run(1)


def test_a_folder_is_guarded(model, tmp_path):
    out = tmp_path / "out"
    stage = ModelStage(model, FAST)
    stage.run(1, out)
    assert stage.run(2, out)["all"]["tasks"] == 2
    with pytest.raises(UsageError, match="seed was 0 and is now 1"):
        ModelStage(model, FAST, seed=1).run(1, out)
    with pytest.raises(UsageError, match="study was 'model' and is now 'stress'"):
        stage.stress(1, out)
    with claim(out), pytest.raises(UsageError, match="Another process"):
        stage.run(1, out)
    (out / "study.sqlite").write_text("{" * 1000)
    with pytest.raises(UsageError, match="damaged"):
        stage.run(1, out)
    (out / "study.sqlite").unlink()
    with pytest.raises(UsageError, match="something else"):
        stage.run(1, out)


def test_wording_can_be_replaced(server, model, tmp_path):
    server.reply = "NO"
    prompt = tmp_path / "stage_yes_no.txt"
    prompt.write_text("{condition}?\n{records}")
    ModelStage(model, ["full"], prompts=tmp_path, sentences=True).run(1)
    task = stage_tasks(1, 0)[0].task
    assert server.prompts[0].split("\n") == [
        f"{task.rule.condition}?",
        *(record.text for record in task.records),
    ]
    prompt.write_text("{condition}?")
    with pytest.raises(UsageError, match=r"lacks \{records\}"):
        ModelStage(model, prompts=tmp_path)


def test_stress_reuses_the_selection_and_tries_every_interface(server, model):
    stage = ModelStage(model, FAST)
    stage.run(9)
    server.requests.clear()
    summary = stage.stress(9)
    for name, figures in summary["interfaces"].items():
        assert figures["accuracy"]["mean"] == 1
        assert means(summary["all"], name) == {"jointcore": 1, "gallop": 1}
    assert not summary["fallback"]["used"]
    assert summary["fallback"]["methods"]["gallop"]["saving"] > 0.7
    assert not any(": unknown" in p and p.endswith("YES or NO.") for p in server.prompts)
    for mark in (": pending", "(none)", "EXECUTE or HOLD.", "A: EXECUTE", "A: HOLD"):
        assert any(mark in prompt for prompt in server.prompts)


def test_stress_falls_back_when_labels_rank_the_methods_differently(server, model, capsys):
    def shaky_on_letters(prompt):
        reply = read_logically(prompt)
        return {"A": "B", "B": "A"}.get(reply, reply) if ": unknown" in prompt else reply

    server.reply = shaky_on_letters
    summary = ModelStage(model, ["full", "gallop"]).stress(3)
    assert means(summary["all"], "direct") == {"full": 1, "gallop": 1}
    assert means(summary["all"], "letters") == {"full": 1, "gallop": 0}
    assert summary["fallback"]["methods"]["gallop"] == {"retention": 1, "saving": 0}
    print_study(summary)
    assert "the full memory is kept" in capsys.readouterr().out


def test_transfer_is_measured_against_the_judges_own_decision(server, model, tmp_path):
    def contrary(prompt):
        return "NO" if condition_holds(prompt) else "YES"

    with MockServer(contrary) as other:
        judge = load_model("openai:other", base_url=other.url, cache_dir=tmp_path)
        summary = ModelStage(model, FAST).transfer(judge, 4)
        assert means(summary["needs_memory"], "retention")["gallop"] == 1
        assert means(summary["needs_memory"], "success")["gallop"] == 0
        # A selector that answers at random keeps sets that do not serve the judge.
        server.reply = lambda prompt: ("YES", "NO")[zlib.crc32(prompt.encode()) % 2]
        summary = ModelStage(model.uncached(), FAST).transfer(judge, 4)
        assert means(summary["needs_memory"], "retention")["jointcore"] < 1


def test_statistics_match_values_worked_out_by_hand():
    outcomes = {
        "a": {"won": [False] * 6 + [True] * 4, "calls": [3] * 10},
        "b": {"won": [True] * 6 + [False] + [True] * 3, "calls": [1, 2, 2, 1, 2] + [3] * 5},
    }
    won, calls = compare_methods(outcomes, ["won", "calls"])
    assert (won["test"], won["mean"], won["p"]) == ("mcnemar", 0.5, pytest.approx(2 * 8 / 128))
    assert (calls["test"], calls["p"]) == ("permutation", pytest.approx(2 / 32))
    assert calls["p_holm"] == won["p_holm"] == pytest.approx(0.125)
    assert estimate([0, 1] * 200)["interval"] == pytest.approx([0.451, 0.549], abs=0.006)
    assert estimate([1.0])["interval"] is None


@pytest.mark.slow
def test_the_commands_stop_at_the_call_limit_and_go_on(cli, server, tmp_path):
    shared = "--model", "openai:m", "--base-url", server.url, "--cache-dir", "c", "--tasks", 2
    stopped = cli("reproduce", "model", *shared, "--max-calls", 30, code=75)
    assert "--resume" in stopped.stderr
    assert "100.0%" in cli("reproduce", "model", *shared, "--resume").stdout
    assert len(server.prompts) == len(set(server.prompts))
    assert "selected sets stand" in cli("reproduce", "stress", *shared).stdout
    cli("reproduce", "transfer", *shared, "--judge", "openai:j", "--judge-base-url", server.url)
    summary = json.loads((tmp_path / "runs/transfer/summary.json").read_text())
    assert summary["format"] == 1 and summary["settings"]["judge"]["name"] == "openai:j"
    assert "needs a model" in cli("reproduce", "model", code=1).stderr


@pytest.mark.parametrize(
    ("study", "message"),
    [
        (lambda model: ModelStage(model).run(433), "1 to 432"),
        (lambda model: ModelStage(model).stress(0), "1 to 108"),
        (lambda model: ModelStage(model, ["galop"]), "gallop"),
        (lambda model: ModelStage(model, "gallop"), "Give a list"),
        (lambda model: ModelStage(model).transfer("gpt"), "hf:NAME"),
    ],
)
def test_bad_arguments_are_refused_before_any_call(server, model, study, message):
    with pytest.raises(UsageError, match=message):
        study(model)
    assert not server.requests


def filtering(*numbers):
    """A server that always filters the first prompt of these tasks."""
    with MockServer("YES") as spy:
        ModelStage(load_model("openai:m", base_url=spy.url, cache=False), ["full"]).run(20)
    barred = {spy.prompts[2 * number] for number in numbers}
    return lambda p: Answer("", "content_filter") if p in barred else read_logically(p)


def test_a_task_that_is_always_filtered_is_missing_and_blocks_nothing(
    server, model, tmp_path, capsys
):
    server.reply = filtering(3)
    stage = ModelStage(model, ["top-k"])
    summary = stage.run(10, tmp_path / "out")
    [(task, cause)] = summary["missing"].items()
    assert task == stage_tasks(4, 0)[3].id and "filter" in cause
    assert summary["all"]["tasks"] == 9 and not summary["too_many_missing"]
    print_study(summary)
    assert cause in capsys.readouterr().out
    server.reply = read_logically
    summary = stage.run(10, tmp_path / "out")
    assert (summary["missing"], summary["reused"], summary["all"]["tasks"]) == ({}, 9, 10)


def test_many_missing_tasks_give_a_range_and_many_in_a_row_are_an_outage(server, model, tmp_path):
    server.reply = filtering(*range(0, 20, 2))
    arguments = [
        "reproduce",
        "model",
        "-p",
        "full",
        "--tasks",
        "20",
        "--model",
        "openai:m",
        "--resume",
        "--base-url",
    ]
    for _ in range(2):
        done = CliRunner().invoke(app, [*arguments, server.url, "--out", str(tmp_path / "out")])
        assert "Too many tasks are missing" in str(done.exception)
        assert "50.0 to 100.0" in done.output and "interval" not in done.output
    server.reply = filtering(*range(2, 10))
    with pytest.raises(ModelUnavailableError):
        ModelStage(model, ["full"], workers=2).run(20)


def test_prompts_that_never_fit_are_named(server):
    small = load_model("openai:m", base_url=server.url, context_size=100)
    with pytest.raises(UsageError, match="--context-size"):
        ModelStage(small).run(3)


@pytest.mark.parametrize("reply", [read_logically, "YES", lambda p: ("YES", "NO")[len(p) % 2]])
def test_a_dry_run_asks_nothing_and_bounds_the_cost(reply, server, tmp_path, capsys):
    server.reply = reply
    priced = load_model(
        "openai:m", base_url=server.url, cache=False, price={"input": 2, "output": 8}
    )
    judge = load_model("openai:nameless", base_url=server.url, cache=False)
    stage = ModelStage(priced, FAST)
    ahead = stage.transfer(judge, 3, tmp_path / "out", dry_run=True)["dry_run"]
    assert not server.requests and not (tmp_path / "out").exists()
    print_study(summary := stage.transfer(judge, 3))
    own, other = summary["spent"]["model"], summary["spent"]["judge"]
    assert [own["calls"], other["calls"]] == list(
        Counter(r["model"] for r in server.requests).values()
    )
    assert own["usd"] == pytest.approx((2 * own["prompt_tokens"] + 8 * own["reply_tokens"]) / 1e6)
    assert other["usd"] is None and ahead.items[1].likely.calls == ahead.items[1].most.calls == 12
    for name in ("calls", "prompt_tokens", "reply_tokens", "usd"):
        assert own[name] <= getattr(ahead.items[0].most, name)
    if reply is read_logically:
        assert ahead.items[0].likely.calls == pytest.approx(own["calls"])
        assert 0.5 < ahead.items[0].likely.usd / own["usd"] < 2
    assert f"${own['usd']:.4f}" in capsys.readouterr().out


def test_a_limit_in_dollars_stops_a_study_that_then_goes_on(server, tmp_path):
    def stage(**limit):
        options = {"cache_dir": tmp_path, "price": {"input": 1000}, "revision": "1", **limit}
        return ModelStage(load_model("openai:m", base_url=server.url, **options), FAST)

    with pytest.raises(ModelUnavailableError, match="max-usd"):
        stage(max_usd=1).run(2, tmp_path / "out")
    assert 0 < len(server.requests) < 10
    assert stage().run(2, tmp_path / "out")["spent"]["model"]["calls"] == len(server.requests)
