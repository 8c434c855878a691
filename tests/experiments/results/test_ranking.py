"""A figure is true, or it is not ranked."""

import csv
import io
import json
import re

import lab
import pytest
from mock_server import Answer, MockServer
from report_runs import doors, knowing, obedient, stored

from jc_envs.experiments import compare, tabulate_runs
from jc_envs.usage import count_call, count_event

SIZES = {"actor": obedient, "rounds": 0, "seeds": 3}


def counting(tasks, **events):
    """A perfect memory, in whose first so many tasks the events are counted."""

    class Counting(knowing(12)):
        def recall(self, task):
            count_event("answers")
            if int(task.text[-3:-1]) < tasks:
                for event, times in events.items():
                    count_event(event, times)
            return super().recall(task)

    return Counting


@pytest.mark.parametrize(
    ("tasks", "events", "reason"),
    [
        (1, {"dropped_records": 2}, "6 records did not fit the model's context"),
        (1, {"cut_records": 1}, "3 records did not fit"),
        (2, {"empty_answers": 1}, "17% were empty"),
        (2, {"answers_at_limit": 1}, "17% ended at our own token limit"),
        (1, {"empty_answers": 1, "answers_at_limit": 1}, "8% were empty and 8% ended"),
        (1, {"empty_answers": 1}, None),
        (12, {"dropped_steps": 5, "cut_replies": 1}, None),
    ],
)
def test_what_unranks_a_policy_and_what_is_only_counted(tmp_path, tasks, events, reason):
    policies = {"none": "none", "half": knowing(6), "suspect": counting(tasks, **events)}
    *others, suspect = doors(policies, out=tmp_path, **SIZES)
    assert [row["unranked"] for row in others] == [None, None]
    verdict = stored(tmp_path)["verdict"]
    if reason is None:
        assert (suspect["unranked"], verdict["best"]) == (None, "suspect")
    else:
        assert reason in suspect["unranked"]
        assert verdict["best"] == "half" and "suspect" not in json.dumps(verdict)


def test_an_unranked_policy_is_in_no_test_and_no_plot_and_has_no_mark(tmp_path):
    policies = {"none": "none", "half": knowing(6), "suspect": counting(1, dropped_records=1)}
    for seed in (0, 1):
        doors(policies, out=tmp_path / str(seed), **SIZES | {"seeds": 1, "first_seed": seed})
    assert "suspect" not in json.dumps(stored(tmp_path / "0")["comparisons"])
    latex = tabulate_runs(tmp_path, format="latex")
    assert r"\textbf{50.0}" in latex and re.search(r"suspect +& +100\.0 \(unranked\)", latex)
    rows = list(csv.DictReader(io.StringIO(tabulate_runs(tmp_path, format="csv"))))
    assert [row["rank"] for row in rows] == ["", "best", "unranked"]
    assert "2 records did not fit" in rows[2]["unranked"]
    for page in (tabulate_runs(tmp_path, format="html"), (tmp_path / "0/report.html").read_text()):
        [plot] = re.findall(r"<svg viewBox.*?</svg>", page, re.DOTALL)
        assert "half" in plot and "suspect" not in plot


@pytest.mark.parametrize(("lost", "ranked"), [(1, True), (2, False)])
def test_past_a_tenth_missing_there_is_a_range_and_no_ranking(tmp_path, monkeypatch, lost, ranked):
    monkeypatch.setenv("LAB_FAULTS", str(tmp_path))
    for number in range(lost):
        (tmp_path / f"test-{number:02}").touch()
    policies = {"none": "none", "half": knowing(6)}
    _, row = doors(policies, out=tmp_path / "run", protocol="online", **SIZES)
    verdict = stored(tmp_path / "run")["verdict"]
    if ranked:
        assert (verdict["best"], row["success"]) == ("half", pytest.approx(5 / 11))
        assert "6 episodes are missing" in verdict["text"]
    else:
        assert (verdict["best"], verdict["tied"], verdict["fewest_calls"]) == (None, [], None)
        assert "6 of its 36 held-out episodes are missing" in row["unranked"]
        assert row["success_range"] == pytest.approx([4 / 12, 6 / 12])
        assert (row["success"], row["success_ci"], row.get("protocol")) == (None, None, None)


def choking(observation, history, seed):
    """Crashes where a dear memory is about to lose."""
    if any(record.text == "?" and record.cost == 9 for record in observation["memory"]):
        raise RuntimeError("choked")
    return obedient(observation, history, seed)


def test_a_policy_does_not_lead_by_missing_the_task_that_it_would_lose(tmp_path):
    policies = {"chokes": knowing(11, cost=9), "honest": knowing(11)}
    chokes, honest = doors(policies, out=tmp_path, **SIZES | {"actor": choking})
    assert (chokes["success"], honest["success"]) == (1, pytest.approx(11 / 12))
    assert stored(tmp_path)["verdict"]["best"] == "honest"


@pytest.mark.parametrize("known", [11, 0])
def test_a_memory_that_raises_saves_nothing_and_wins_no_tie(tmp_path, known):
    class Raises(knowing(known, cost=4)):
        def recall(self, task):
            [record] = super().recall(task)
            return [record] if record.text != "?" else 1 / 0

    raises, honest = doors({"raises": Raises, "honest": knowing(known)}, out=tmp_path, **SIZES)
    assert raises["success"] == honest["success"]
    assert (raises["model_calls"], raises["memory_cost"]) == ((1, 11) if known else (None, None))
    verdict = stored(tmp_path)["verdict"]
    assert verdict["best"] == verdict["fewest_calls"] == "honest"
    assert "`raises` costs least" not in verdict["text"]


def test_the_tokens_of_a_users_own_client_are_unknown_and_not_zero(tmp_path):
    def counted(observation, history, seed):
        count_call(10, 2)
        return lab.reader(observation, history, seed)

    [unknown] = doors(["none"], out=tmp_path, seeds=1)
    assert (unknown["prompt_tokens"], unknown["reply_tokens"], unknown["usd"]) == (None,) * 3
    assert unknown["tokens"]["acting"]["prompt"] is None
    with (tmp_path / "episodes.csv").open() as file:
        assert {row["prompt_tokens"] for row in csv.DictReader(file)} == {""}
    [known] = doors(["none"], actor=counted, seeds=1)
    assert (known["prompt_tokens"], known["reply_tokens"]) == (10, 2)


def test_a_memory_that_raises_while_it_learns_cannot_skip_the_last_tasks():
    class Tires(lab.Notes):
        learned = 0

        def learn(self, episodes):
            self.learned += len(episodes)
            if self.learned == 11:
                raise KeyError("full")
            super().learn(episodes)

    [row] = doors({"tires": Tires}, protocol="online", demos=0, seeds=1, rounds=0)
    assert (row["episodes"], row["missing"]) == (11, 1)
    assert "raised an error while it learned (KeyError: 'full')" in row["unranked"]


@pytest.mark.parametrize(("lost", "ranked"), [(3, True), (4, False)])
def test_a_memory_that_lacks_its_training_is_not_ranked(tmp_path, monkeypatch, lost, ranked):
    monkeypatch.setenv("LAB_FAULTS", str(tmp_path))
    for number in range(lost):
        (tmp_path / f"train-{number:02}").touch()
    [row] = doors({"notes": lab.Notes}, demos=0, rounds=1, train_tasks=30, seeds=1)
    assert (row["missing"], row["errors"], row["unranked"] is None) == (0, lost, ranked)


@pytest.mark.parametrize("policy", ["abstraction", "anti-persistence:imitation"])
@pytest.mark.parametrize(
    ("written", "ranked"),
    [
        ("", False),
        (Answer("- Let me first think about which of the", "length"), False),
        (Answer("- A cat wants the red door.\n- A dog wants the", "length"), True),
        ("NONE", True),
    ],
    ids=["empty", "cut", "cut after an item", "nothing to say"],
)
def test_a_memory_whose_replies_are_lost_is_not_ranked(policy, written, ranked):
    with MockServer("red") as acting, MockServer(written) as writing:
        models = {"model": "openai:a", "base_url": acting.url, "synthesis_model": "openai:w"}
        sizes = {"demos": 6, "rounds": 0, "seeds": 1, "eval_tasks": 4, "progress": False}
        none, memory = compare(
            "Doors-v0", ["none", policy], synthesis_base_url=writing.url, **models, **sizes
        )
    assert (none["unranked"], memory["unranked"] is None) == (None, ranked)


def test_a_memory_that_learned_from_empty_answers_is_not_ranked():
    with MockServer(lambda prompt: "" if "(train/" in prompt[-200:] else "red") as server:
        sizes = {"demos": 0, "rounds": 1, "train_tasks": 3, "seeds": 1, "eval_tasks": 3}
        [row] = compare("Doors-v0", ["trajectory"], model="openai:a", base_url=server.url, **sizes)
    assert "Of its answers in training, 100% were empty" in row["unranked"]


def test_runs_of_changed_code_are_not_merged(tmp_path):
    right = [True]

    def actor(observation, history, seed):
        return obedient(observation, history, seed) if right[0] else "no door"

    for name in ("1", "2", "3"):
        right[0] = name != "3"
        doors({"all": knowing(12)}, out=tmp_path / name, **SIZES | {"actor": actor})
    rows = list(csv.DictReader(io.StringIO(tabulate_runs(tmp_path, format="csv"))))
    assert [(row["benchmark"], row["success"]) for row in rows] == [
        ("Doors-v0 [1]", "1"),
        ("Doors-v0 [2]", "0"),
    ]
    assert "the same episodes ended differently" in tabulate_runs(tmp_path, format="markdown")
