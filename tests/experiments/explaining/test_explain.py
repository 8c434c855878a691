import functools
import json
import os
import runpy
from pathlib import Path

import culprits
import lab
import pytest
from mock_server import MockServer

from jc_envs import JcEnvsError, Record, Task, UsageError
from jc_envs.agents import load_memory
from jc_envs.experiments import compare, explain
from jc_envs.experiments.running.store import open_run

SMALL = {"seeds": 1, "demos": 0, "rounds": 0, "eval_tasks": 2, "progress": False}
ROOT = Path(__file__).parents[3]


def doors(folder, actor, policy=culprits.Shelf, **settings):
    compare("lab:Doors-v0", {"mine": policy}, out=folder, actor=actor, **SMALL | settings)
    return functools.partial(explain, folder, "mine/0/test-0", actor=actor, progress=False)


def failures(folder, label, phase=None):
    with open_run(folder) as store:
        return [f"{label}/{r.seed}/{r.id}" for r in store.rows(label, phase) if not r.success]


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def rule_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rule")
    policies = "none", "abstraction", "anti-persistence:strategic", "trajectory+gallop"
    sizes = {"rounds": 2, "train_tasks": 12, "eval_tasks": 12}
    compare("HiddenRule-v0", policies, out=folder, seeds=1, first_seed=4, progress=False, **sizes)
    return folder


@pytest.mark.parametrize(
    ("causes", "removals", "words"),
    [
        ("B", [("B",)], "Cause: B\n"),
        ("A B", [("A",), ("B",)], "Cause: A and B, only together"),
        ("A,B", [("A", "B")], "It succeeds without A and B (no smaller removal works)"),
    ],
)
def test_causes_among_innocents_of_which_some_are_needed(tmp_path, causes, removals, words):
    found = doors(tmp_path, culprits.Misled(causes))()
    assert sorted(found.causes) == [tuple(sorted(cause)) for cause in culprits.ids_in(causes)]
    assert list(found.removals) == removals
    assert words in str(found)
    assert found.calls == found.replays + found.checks


def test_the_command_shows_ancestry_as_text_and_changes_nothing(cli, tmp_path):
    run = tmp_path / "run"
    doors(run, "py:culprits.both")
    before = contents(run)
    env = {**os.environ, "PYTHONPATH": str(ROOT / "tests" / "support")}
    printed = cli("explain", "run", "test-0", "--json", "why.json", env=env).stdout
    assert "A (abstraction, round 2) was made from middle" in printed
    assert "middle (trajectory, round 2) was made with root in view" in printed
    assert r"[red]\x1b[2JA" in printed
    saved = json.loads((tmp_path / "why.json").read_text())
    assert (saved["format"], saved["causes"]) == (1, [["A", "B"]])
    assert list(saved["origins"]) == ["A", "middle", "root"]
    assert "overwrite" in cli("explain", "run", "--json", "run/summary.json", code=1).stderr
    assert contents(run) == before


def test_it_says_that_no_removal_helps_only_when_it_tried_them_all(tmp_path):
    hopeless = culprits.Misled("", needed="absent")
    few = doors(tmp_path / "few", hopeless, lab.Notes)()
    assert (few.verdict, few.replays, few.causes) == ("no-removal-helps", 3, ())
    many = doors(tmp_path / "many", hopeless)(max_replays=40)
    assert (many.verdict, many.replays) == ("none-found", 40)
    assert "An untried one still may" in str(many)


def test_a_search_that_is_cut_short_says_so(tmp_path):
    found = doors(tmp_path, culprits.both)(max_replays=21)
    assert (found.removals, found.causes) == ((("A",),), ())
    assert "before the search knew every cause" in str(found)


def test_an_episode_that_does_not_repeat_is_not_explained(tmp_path, monkeypatch):
    again = doors(tmp_path / "run", culprits.both)
    monkeypatch.setenv("LAB_FAULTS", str(tmp_path))
    (tmp_path / "moody").touch()
    found = again()
    assert (found.verdict, found.replays) == ("not-repeated", 0)
    assert "the action at step 1 was 'none' and is now 'a door that" in str(found)


def test_an_erratic_actor_that_passes_the_first_check_is_caught(tmp_path):
    calls = []

    def erratic(observation, history, seed):
        calls.append(seed)
        return culprits.Misled("", "")(observation, history, seed) if len(calls) == 4 else "none"

    assert doors(tmp_path, erratic)().verdict == "not-repeated"


def test_a_crash_in_a_replay_is_no_outcome(tmp_path):
    again = doors(tmp_path, lambda observation, history, seed: observation["memory"][22].id)
    with pytest.raises(JcEnvsError, match=r"without \['n0'\] crashed: IndexError"):
        again()


def test_the_envs_own_records_can_be_the_cause(tmp_path):
    found = doors(tmp_path, culprits.Misled("sign"))()
    assert found.causes == (("sign",),)
    assert "[sign] the env's own record" in str(found)


@pytest.mark.parametrize("pruner", ["full", "oracle"])
def test_a_jointcore_failure_from_one_of_its_records(tmp_path, pruner):
    from jc_envs.agents.model_free.rule_actor import RuleActor

    def contrary(observation, history, seed):
        """Denies the condition whenever it sees it met."""
        action = RuleActor()(observation)
        unaided = RuleActor()({**observation, "memory": ()})
        other = {"EXECUTE": "HOLD", "HOLD": "EXECUTE"}
        return other[action] if action in other and unaided in other else action

    options = {"actor": contrary, "env_args": {"fail_rate": 0.0}}
    compare("JointCore-Singleton-v0", pruner, out=tmp_path, **options, **SMALL)
    found = explain(tmp_path, "test-0", actor=contrary, progress=False)
    assert [len(cause) for cause in found.causes] == [1]
    assert found.suspects[0] in found.env_records


def test_what_is_rebuilt_must_match_the_run(tmp_path):
    again = doors(tmp_path, culprits.both, (culprits.Shelf, lab.keep_last))
    with pytest.raises(UsageError, match="--actor"):
        again(actor=None)
    with pytest.raises(UsageError, match="--pruner"):
        again()
    for other, named in [
        ({"pruner": "gallop"}, "pruner was"),
        ({"env_args": {"greeting": "Hi."}}, "env_args.greeting was"),
    ]:
        with pytest.raises(UsageError, match=named):
            again(**{"pruner": lab.keep_last} | other, max_replays=0)
    assert again(pruner=lab.keep_last, max_replays=0).verdict == "none-found"


def test_a_pruner_that_was_named_is_loaded_again(tmp_path):
    found = doors(tmp_path, culprits.both, "py:culprits.Shelf+py:lab.keep_last")(max_replays=0)
    assert (found.verdict, found.calls) == ("none-found", 2)


def test_episodes_are_found_by_any_unique_name(rule_run):
    with open_run(rule_run) as store:
        won = next(row for row in store.rows("abstraction", "test") if row.success)
    for name in (f"abstraction/4/{won.id}", f"abstraction/{won.task_id}"):
        found = explain(rule_run, name)
        assert (found.episode, found.verdict) == (f"abstraction/4/{won.id}", "succeeded")
    failed = failures(rule_run, "abstraction", "test")[0]
    for name, problem in [(None, "Name an"), ("x", "no episode"), (failed.split("/")[2], "4 epi")]:
        with pytest.raises(UsageError, match=f"(?s){problem}.*{failed} "):
            explain(rule_run, name)


@pytest.mark.parametrize("label", ["none", "anti-persistence:strategic", "trajectory+gallop"])
def test_training_and_held_out_episodes_repeat(rule_run, label):
    for episode in (failures(rule_run, label)[0], failures(rule_run, label)[-1]):
        assert explain(rule_run, episode, max_replays=0).verdict == "none-found"


def test_quarantine_writes_a_copy_that_no_longer_shows_the_cause(rule_run, tmp_path):
    before = contents(rule_run)
    tried = (explain(rule_run, name) for name in failures(rule_run, "abstraction", "train"))
    found = next(f for f in tried if f.causes and not set(f.suspects) & set(f.env_records))
    found = explain(rule_run, found.episode, quarantine=tmp_path / "cured.json")
    cured = load_memory(tmp_path / "cured.json")
    expected = {id for cause in found.suspects for id in (cause, *cured.descendants(cause))}
    assert set(cured.quarantined) == set(found.quarantined) == expected > set(found.suspects)
    assert expected.isdisjoint(record.id for record in cured.recall(Task(found.task)).records)
    assert contents(rule_run) == before
    with pytest.raises(UsageError, match="exists"):
        explain(rule_run, found.episode, quarantine=tmp_path / "cured.json")
    with pytest.raises(UsageError, match="no built-in memory"):
        explain(rule_run, failures(rule_run, "none")[0], quarantine=tmp_path / "other.json")


class Rumours:
    thoughts = True

    def learn(self, episodes):
        pass

    def recall(self, task):
        return [Record("hint", "Use red."), Record("lie", "Red is locked."), Record("x", "Hello.")]


def test_with_a_served_model_that_thinks(tmp_path, monkeypatch):
    def reply(prompt):
        door = "red" if "Use red." in prompt and "Red is locked." not in prompt else "blue"
        return f"Thought: Let me see.\nAction: {door}"

    monkeypatch.delenv("OPENAI_BASE_URL", raising=False)
    with MockServer(reply) as server:
        served = {"base_url": server.url, "cache_dir": tmp_path / "replies"}
        doors(tmp_path, None, Rumours, model="openai:mock", **served | {"eval_tasks": 3})
        with open_run(tmp_path) as store:
            cat = next(row for row in store.rows("mine") if row.task_type == "cat")
        again = functools.partial(explain, tmp_path, cat.task_id, progress=False)
        with pytest.raises(UsageError, match="--base-url"):
            again()
        assert "Raise --max-calls" in str(again(base_url=server.url, max_calls=0))
        asked = len(server.requests)
        found = again(base_url=server.url)
    assert found.causes == (("lie",),)
    assert 0 < found.paid_calls == len(server.requests) - asked < found.calls


@pytest.mark.parametrize(
    ("name", "tasks", "claim"),
    [("rules", 150, "and exactly the true causes"), ("cases", 90, "explain names the planted")],
)
def test_records_planted_for_the_model_free_actor_are_named(name, tasks, claim):
    example = runpy.run_path(str(ROOT / "benchmarks" / "planted_causes.py"))
    results = example["measure"](name, most=3, tasks=tasks)
    cases = results["single"] + results["both needed"]
    assert results["both needed"]
    assert all(case[claim] for case in cases)
