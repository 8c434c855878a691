import csv
import functools
import itertools
import json
import re
import sqlite3
from collections import Counter
from contextlib import closing

import lab
import pytest
from mock_server import Answer, MockServer

from jc_envs import Record, UsageError
from jc_envs.agents import load_memory
from jc_envs.experiments import compare

SMALL = {"demos": 3, "rounds": 2, "train_tasks": 6, "seeds": 2}
doors = functools.partial(compare, "Doors-v0", actor=lab.reader, progress=False)


def by_label(rows):
    return {row["policy"]: row for row in rows}


def episodes(folder):
    with (folder / "episodes.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def test_costs_on_a_case_worked_by_hand():
    policies = {"notes": lab.Notes, "pruned": (lab.Notes, lab.keep_last), "none": "none"}
    rows = by_label(doors(policies, **SMALL))
    costs = "success", "episodes", "model_calls", "selection_calls", "memory_cost"
    assert [rows["notes"][name] for name in costs] == [1, 24, 1, 0, 7 + 10 + 5]
    assert [rows["pruned"][name] for name in costs] == [1, 24, 2, 1, 5]
    assert rows["none"]["memory_cost"] == 7
    assert rows["none"]["success"] < 0.7
    assert rows["notes"]["training_calls_per_seed"] == 12


def test_pruners_on_jointcore_keep_the_decision_and_pay_for_their_calls(tmp_path):
    specs = ["full", "top-k", "one-by-one", "jointcore", "oracle"]
    rows = by_label(compare("JointCore-v0", specs, eval_tasks=54, seeds=1, out=tmp_path))
    assert rows["full"]["success"] == rows["jointcore"]["success"] == 1
    assert rows["one-by-one"]["selection_calls"] == 16
    assert rows["top-k"]["model_calls"] == rows["full"]["model_calls"]
    searching = rows["jointcore"]
    assert searching["model_calls"] == pytest.approx(3 + searching["selection_calls"])
    assert searching["memory_cost"] == rows["oracle"]["memory_cost"]
    assert searching["pruning"]["condition_fails"]["selection_calls"] == 1
    assert searching["pruning"]["condition_holds"]["minimum"] == 1
    assert {group["episodes"] for group in searching["by_type"].values()} == {6}
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert summary["format"] == 1
    assert summary["seeds"] == [0]
    assert any("Model-free" in note for note in summary["notes"])
    assert str(tmp_path) not in json.dumps(summary)
    assert len([test for test in summary["comparisons"] if test["metric"] == "success"]) == 10


def test_pruning_changes_neither_what_a_memory_learns_nor_any_outcome():
    plain, pruned = compare("HiddenRule-v0", ["joint", "joint+gallop"], eval_tasks=30, **SMALL)
    assert pruned["rounds"] == plain["rounds"]
    assert pruned["success"] == plain["success"]
    assert pruned["memory_cost"] < pruned["unpruned_memory_cost"] == plain["memory_cost"]


def test_all_policies_meet_the_same_balanced_tasks_and_no_held_out_task_is_learned(tmp_path):
    seen = []

    class Spy(lab.Notes):
        def learn(self, episodes):
            seen.append([(episode.id, episode.task_id) for episode in episodes])

    doors({"spy": Spy, "notes": lab.Notes}, out=tmp_path, eval_tasks=6, **SMALL | {"seeds": 1})
    assert [[key for key, _ in call] for call in seen] == [
        ["demo-0", "demo-1", "demo-2"],
        *([f"r{round}-{place}" for place in range(6)] for round in (1, 2)),
    ]
    assert all(task.startswith("train/") for call in seen for _, task in call)
    rows = episodes(tmp_path)
    tasks = {p: [r["task_id"] for r in rows if r["policy"] == p] for p in ("spy", "notes")}
    assert tasks["spy"] == tasks["notes"]
    held_out = Counter(
        r["task_type"] for r in rows if r["phase"] == "test" and r["policy"] == "spy"
    )
    assert held_out == {"cat": 2, "dog": 2, "owl": 2}


def test_the_outcome_log_grows_by_batch_and_evaluation_writes_nothing():
    events = []

    class Spy:
        def recall(self, task):
            events.append("t" if task.training else "e")
            return []

        def log_outcomes(self, episodes):
            events.append(f"log{len(episodes)} ")

        def learn(self, episodes):
            events.append(f"learn{len(episodes)} ")

    doors({"spy": Spy}, demos=2, rounds=1, train_tasks=5, batch_size=3, eval_tasks=2, seeds=1)
    assert "".join(events) == "learn2 tttlog3 ttlog2 learn5 " + "e" * events.count("e")
    assert events.count("e") >= 2


def test_retries_are_reported_apart_from_the_first_attempt():
    class Stubborn:
        trains = False
        test_attempts = 3

        def learn(self, episodes):
            pass

        def recall(self, task):
            tried = [failure.steps[0].action for failure in task.failures]
            return [Record("next", next(door for door in lab.DOORS if door not in tried))]

    [row] = doors({"stubborn": Stubborn}, **SMALL)
    assert (row["success"], row["success_within_attempts"]) == (pytest.approx(1 / 3), 1)
    assert (row["first_attempt_model_calls"], row["model_calls"], row["episodes"]) == (1, 2, 24)


def test_a_learning_curve_starts_before_the_first_round():
    [row] = doors({"notes": lab.Notes}, demos=0, rounds=3, train_tasks=30, eval_every=2, seeds=2)
    assert [point["round"] for point in row["curve"]] == [0, 2, 3]
    assert row["curve"][0]["success"] < row["curve"][-1]["success"] == row["success"] == 1


def test_a_memory_pays_for_the_model_that_its_factory_gets(tmp_path):
    class Asker:
        def __init__(self, model):
            self.model = model

        def learn(self, episodes):
            self.model.generate(f"Please sum up the lessons of {[e.id for e in episodes]}")

        def recall(self, task):
            return [
                Record(
                    "tip",
                    self.model.generate(
                        f"Give one short tip that would help with this task: {task.text}"
                    ),
                )
            ]

    with MockServer("red") as server:
        options = {"model": "openai:mock", "base_url": server.url, "cache_dir": tmp_path, **SMALL}
        options["model_revision"] = "1"
        [row] = compare("Doors-v0", {"asker": Asker}, **options)
        asked = len(server.requests)
        assert compare("Doors-v0", {"asker": Asker}, **options) == [row]
        assert len(server.requests) == asked
    assert (row["synthesis_calls"], row["model_calls"], row["learning_calls_per_seed"]) == (1, 2, 3)
    assert row["success"] == pytest.approx(1 / 3)
    assert row["prompt_tokens"] > 0


def test_a_reply_to_a_prompt_that_the_server_cut_is_no_outcome(tmp_path):
    cut = Answer("red", usage={"prompt_tokens": 2})
    with MockServer(lambda prompt: cut if "Let in" in prompt else "OK") as server:
        options = {"model": "openai:mock", "base_url": server.url, "seeds": 1, "eval_tasks": 2}
        [row] = compare("Doors-v0", ["none"], cache_dir=tmp_path / "cache", **options)
    assert (row["episodes"], row["missing"], row["success"]) == (0, 2, None)


def test_replies_that_cannot_be_read_stop_a_run_before_it_spends(tmp_path):
    with MockServer("I wonder.") as server, pytest.raises(UsageError, match="I wonder"):
        compare("Doors-v0", model="openai:mock", base_url=server.url, cache_dir=tmp_path)
    assert len(server.requests) < 10


def test_a_saved_memory_serves_outside_the_run(tmp_path):
    compare("Doors-v0", ["trajectory"], out=tmp_path, **SMALL)
    memory = load_memory(tmp_path / "memories" / "trajectory-seed1.json")
    assert len(list(memory.provenance())) == 3 + 2 * 6


def test_discarded_guidance_is_in_the_run_and_in_no_later_prompt_or_saved_memory(tmp_path):
    numbers = itertools.count()

    def reply(prompt):
        return "red" if lab.Doors.action_syntax in prompt else f"advice-{next(numbers):03}"

    with MockServer(reply) as server:
        options = {"model": "openai:mock", "base_url": server.url, **SMALL, "seeds": 1}
        options["cache_dir"] = tmp_path / "cache"
        compare("Doors-v0", {"made": "anti-persistence:imitation"}, out=tmp_path, **options)
    shown = Counter(found for p in server.prompts for found in set(re.findall(r"advice-\d+", p)))
    assert len(shown) == 24 and set(shown.values()) == {1}
    assert "advice-" not in (tmp_path / "memories" / "made-seed0.json").read_text()
    with closing(sqlite3.connect(tmp_path / "run.sqlite")) as db:
        kept = db.execute("SELECT text FROM origins WHERE kind = 'guidance'").fetchall()
    assert {text for (text,) in kept} == set(shown)


def test_a_label_that_looks_like_a_formula_stays_text(tmp_path):
    doors({"=SUM(A1)": "none", "../up": "trajectory"}, out=tmp_path / "run", **SMALL)
    assert {row["policy"] for row in episodes(tmp_path / "run")} == {"'=SUM(A1)", "../up"}
    assert [path.name for path in tmp_path.iterdir()] == ["run"]


def test_settings_of_one_policy_come_from_a_file_as_an_editor_saves_it(tmp_path):
    text = 'seeds = 1\neval_tasks = 9\n[policies.two]\nspec = "top-k"\npruning = { k = 2 }\n'
    path = tmp_path / "study.toml"
    path.write_bytes(b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode())
    rows = by_label(compare("JointCore-AND-v0", ["top-k"], config=path, eval_tasks=18))
    assert rows["two"]["episodes"] == 18
    assert rows["two"]["memory_cost"] < rows["top-k"]["memory_cost"]


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("rouds = 3", "rouds"),
        ('seeds = "3"', "seeds"),
        ("seeds = 0", "seeds"),
        ("[memory]\ngama = 0.9", "memory.gama"),
        ("[memory]\ngamma = 1.5", "memory.gamma"),
        ("[pruning]\nk = true", "pruning.k"),
        ("[policies.full.pruning]\nk = -1", "k = -1"),
        ("[policies.ful.pruning]\nk = 1", "'ful'"),
        ("[env]\nn_recrods = 8", "n_recrods"),
        ("[memory]\ngamma = 0,9", "not valid TOML"),
    ],
)
def test_a_bad_setting_is_refused_before_any_work(tmp_path, text, named):
    (tmp_path / "study.toml").write_text(text)
    with pytest.raises(UsageError, match=named):
        compare("JointCore-v0", ["full"], config=tmp_path / "study.toml", out=tmp_path / "run")
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("env_id", "policies", "options", "message"),
    [
        ("JointCore-OR-v0", ["jointcor"], {}, "Did you mean 'jointcore'"),
        ("JointCore-or-v0", ["full"], {}, "Did you mean 'JointCore-.*OR-v0'|Unknown env"),
        ("JointCore-OR-v0", ["full", "full"], {}, "Two policies"),
        ("JointCore-OR-v0", ["joint+trajectory"], {}, "more than one memory"),
        ("JointCore-OR-v0", ["py:no_such.Memory"], {}, "Cannot load"),
        ("JointCore-OR-v0", ["learned:missing.zip"], {}, "missing.zip"),
        ("JointCore-OR-v0", ["full"], {"sedes": 2}, "sedes"),
        ("JointCore-OR-v0", ["full"], {"env_args": {"split": "train"}}, "eval-split"),
        ("JointCore-OR-Select-v0", ["full"], {}, "for training only"),
        ("CartPole-v1", ["none"], {}, "adapter"),
        ("Doors-v0", ["oracle"], {}, "has no oracle"),
        ("Doors-v0", ["reflexion"], {}, "model"),
        ("Doors-v0", {"mine": Counter}, {}, "lacks recall and learn"),
    ],
)
def test_a_bad_request_names_its_cause(env_id, policies, options, message):
    with pytest.raises(UsageError, match=message):
        compare(env_id, policies, **options)
