"""The answer that a run opens with."""

import json
import re

import pytest
from report_runs import doors, knowing, obedient, stored

from jc_envs.experiments import compare, tabulate_runs
from jc_envs.usage import count_call


@pytest.fixture
def judged(tmp_path):
    def judged(policies, **options):
        doors(policies, out=tmp_path, **{"actor": obedient, "rounds": 0, "seeds": 3, **options})
        return stored(tmp_path)["verdict"]

    return judged


def test_a_winner_is_given_with_its_margin_and_its_cost(judged):
    assert judged({"none": "none", "all": knowing(12), "few": knowing(2)}) == {
        "best": "all",
        "tied": ["all"],
        "untested": [],
        "fewest_calls": "all",
        "text": "`all` wins with 100.0% success, 83.3 points ahead of `few`. It takes 12.0 cost "
        "units of memory read and 1.00 model calls per task.",
    }


def test_a_leader_that_beats_only_the_baseline_is_no_winner(judged):
    class Thinking(knowing(11)):
        def recall(self, task):
            count_call()
            return super().recall(task)

    assert judged({"none": "none", "most": Thinking, "many": knowing(10, cost=9)}) == {
        "best": "most",
        "tied": ["most", "many"],
        "untested": [],
        "fewest_calls": "many",
        "text": "`most` has 91.7% success and leads by 8.3 points, but the gap to `many` is not "
        "significant. `most` takes 12.0 cost units of memory read and 2.00 model calls per task.",
    }


def test_equal_policies_share_the_lead_and_all_that_are_cheapest_are_named(judged):
    text = judged({"a": knowing(6), "b": knowing(6), "dear": knowing(6, cost=9)})["text"]
    assert text == (
        "`a`, `b` and `dear` share the lead, with 50.0% success. Of these, `a` and `b` cost least, "
        "with 12.0 cost units of memory read and 1.00 model calls per task."
    )


@pytest.mark.parametrize(
    ("tasks", "said"), [(12, "at the ceiling"), (0, "at the floor"), (6, "Each of these takes")]
)
def test_a_ceiling_or_a_floor_that_all_share_is_named(judged, tasks, said):
    text = judged({"a": knowing(tasks), "b": knowing(tasks)})["text"]
    assert said in text and ("Note that" in text) == (tasks != 6)


def test_with_one_seed_a_memory_is_untested_and_not_tied(judged, tmp_path):
    verdict = judged({"none": "none", "half": knowing(6), "all": knowing(12)}, seeds=1)
    assert (verdict["tied"], verdict["untested"]) == (["all"], ["none", "half"])
    assert verdict["fewest_calls"] == "all"
    assert "leads by 50.0 points; not tested, because there is one seed." in verdict["text"]
    assert {(t["p"], t["p_holm"]) for t in stored(tmp_path)["comparisons"]} == {(None, None)}
    latex = tabulate_runs(tmp_path, format="latex")
    assert "50.0$^?$" in latex and r"\underline" not in latex


def test_a_policy_far_behind_is_no_cheap_equal_just_because_the_run_is_small(judged):
    verdict = judged({"none": "none", "all": knowing(12)}, eval_tasks=4)
    assert verdict["tied"] == ["none", "all"]
    assert "`all` takes" in verdict["text"] and "more tasks or seeds are needed" in verdict["text"]


def test_one_saved_file_is_one_build_however_many_seeds_play_it(tmp_path):
    sizes = {"rounds": 0, "eval_tasks": 40, "progress": False}
    compare("HiddenRule-v0", ["trajectory"], demos=24, seeds=1, out=tmp_path / "a", **sizes)
    saved = f"old=saved:{tmp_path / 'a/memories/trajectory-seed0.json'}"
    compare("HiddenRule-v0", ["none", saved], seeds=3, out=tmp_path / "b", **sizes)
    summary = stored(tmp_path / "b")
    assert {test["p"] for test in summary["comparisons"]} == {None}
    assert "not tested, because one saved file is one build" in summary["verdict"]["text"]


@pytest.mark.parametrize("seeds", [1, 2])
def test_pruners_build_nothing_so_they_are_tested_over_tasks(tmp_path, seeds):
    sizes = {"eval_tasks": 30, "seeds": seeds, "progress": False}
    compare("JointCore-AND-v0", ["random", "full"], out=tmp_path, **sizes)
    verdict = stored(tmp_path)["verdict"]
    assert (verdict["tied"], verdict["untested"]) == (["full"], [])
    assert verdict["text"].endswith("no evidence about language models.")


def test_every_figure_of_the_verdict_is_in_the_table_under_its_name(cli):
    policies = "-p", "full", "-p", "gallop", "-p", "empty"
    ran = cli("compare", "JointCore-OR-v0", *policies, "--eval-tasks=12", "--seeds=1")
    verdict, _, _, table, *_ = ran.stdout.split("\n\n")
    rows = {line.split()[0]: line.split() for line in table.splitlines() if line}
    assert re.search(r"shown +read", table)
    read = re.search(r"`full` costs least, with (\S+) weights of memory read and (\S+) ", verdict)
    shown = re.search(r"`gallop` has only (\S+) weights of memory shown", verdict)
    assert (rows["full"][-1], rows["full"][-3]) == read.groups()
    assert rows["gallop"][-2] == shown[1]
    assert "Memory is measured in weights" in ran.stdout


def first_record(observation, history, seed):
    return observation["memory"][0].text if observation["memory"] else ""


def test_the_oracle_is_shown_and_wins_nothing(tmp_path):
    lines = [
        {"question": f"Q{n}?", "answer": "yes", "documents": ["no", "yes"], "evidence": 1}
        for n in range(12)
    ]
    lines[0] |= {"documents": ["yes", "no"], "evidence": 0}
    (file := tmp_path / "q.jsonl").write_text("\n".join(map(json.dumps, lines)))
    options = {"actor": first_record, "eval_split": "all", "seeds": 1, "progress": False}
    *_, oracle = compare(str(file), ["empty", "full", "oracle"], out=tmp_path / "run", **options)
    assert (oracle["score"], oracle["bound"], oracle["unranked"]) == (1, True, None)
    verdict = stored(tmp_path / "run")["verdict"]
    assert verdict["best"] == "full" and "oracle" not in json.dumps(verdict)
    latex = tabulate_runs(tmp_path / "run", format="latex")
    assert r"\textbf{0.083}" in latex and re.search(r"oracle +& +1\.000 .*\(bound\)", latex)


def test_one_close_behind_a_shared_lead_is_not_among_the_leaders(judged):
    text = judged({"a": knowing(12), "b": knowing(12), "close": knowing(11)})["text"]
    assert text.startswith(
        "`a` and `b` share the lead, with 100.0% success; `close` is 8.3 points behind, which is "
        "not significant."
    )


def test_of_the_searches_that_show_least_the_one_with_the_fewest_calls_is_named(tmp_path):
    policies = ["full", "one-by-one", "jointcore"]
    compare("JointCore-AND-v0", policies, eval_tasks=12, seeds=1, out=tmp_path, progress=False)
    assert "`jointcore` has only" in stored(tmp_path)["verdict"]["text"]
