"""The answer that a run opens with."""

import json

import pytest
from report_runs import doors, knowing, obedient, stored

from jc_envs.experiments import compare
from jc_envs.usage import count_call


@pytest.fixture
def judged(tmp_path):
    def judged(policies, **options):
        doors(policies, out=tmp_path, **{"actor": obedient, "rounds": 0, "seeds": 3, **options})
        return stored(tmp_path)["verdict"]

    return judged


def test_a_winner_is_ahead_of_every_other_policy(judged):
    assert judged({"none": "none", "all": knowing(12), "few": knowing(2)}) == {
        "best": "all",
        "tied": ["all"],
        "fewest_calls": "all",
        "text": "all wins with 100.0% success, significantly ahead of all others.",
    }


def test_a_leader_that_beats_only_the_baseline_is_no_winner(judged):
    class Thinking(knowing(11)):
        def recall(self, task):
            count_call()
            return super().recall(task)

    assert judged({"none": "none", "most": Thinking, "many": knowing(10, cost=9)}) == {
        "best": "most",
        "tied": ["most", "many"],
        "fewest_calls": "many",
        "text": "No clear winner: most leads with 91.7% success, but many (83.3%) cannot be told "
        "from it. Of these, most reads the least memory (12.0 cost units a task); many makes the "
        "fewest calls (1.00 a task).",
    }


def test_all_that_are_cheapest_are_named(judged):
    text = judged({"a": knowing(6), "b": knowing(6), "dear": knowing(6, cost=9)})["text"]
    assert text == (
        "No clear winner: a, b and dear lead with 50.0% success. Of these, a and b read the least "
        "memory (12.0 cost units a task)."
    )


@pytest.mark.parametrize(
    ("tasks", "said"), [(12, "at the ceiling"), (0, "at the floor"), (6, "all cost the same")]
)
def test_a_ceiling_or_a_floor_that_all_share_is_named(judged, tasks, said):
    text = judged({"a": knowing(tasks), "b": knowing(tasks)})["text"]
    assert said in text and ("What weakens this" in text) == (tasks != 6)


def test_memories_that_were_built_once_get_no_p_value_and_no_winner(judged, tmp_path):
    verdict = judged({"none": "none", "all": knowing(12)}, seeds=1)
    assert verdict["tied"] == ["none", "all"]
    assert "only 1 seed, so memories cannot be told apart" in verdict["text"]
    assert {(t["p"], t["p_holm"]) for t in stored(tmp_path)["comparisons"]} == {(None, None)}


def test_pruners_build_nothing_so_one_seed_can_tell_them_apart(tmp_path):
    sizes = {"eval_tasks": 30, "seeds": 1, "progress": False}
    compare("JointCore-AND-v0", ["empty", "full"], out=tmp_path, **sizes)
    verdict = stored(tmp_path)["verdict"]
    assert verdict["tied"] == ["full"]
    assert verdict["text"].endswith("no evidence about language models; only 1 seed.")


@pytest.mark.parametrize(("lost", "ranked"), [(1, True), (2, False)])
def test_past_a_tenth_missing_there_is_a_range_and_no_ranking(
    judged, tmp_path, monkeypatch, lost, ranked
):
    monkeypatch.setenv("LAB_FAULTS", str(tmp_path))
    for number in range(lost):
        (tmp_path / f"test-{number:02}").touch()
    verdict = judged({"none": "none", "half": knowing(6)}, protocol="online")
    row = stored(tmp_path)["policies"]["half"]
    if ranked:
        assert (verdict["best"], row["success"]) == ("half", pytest.approx(5 / 11))
        assert "6 held-out episodes missing" in verdict["text"]
    else:
        assert (verdict["best"], verdict["tied"], verdict["fewest_calls"]) == (None, [], None)
        assert "half 33.3 to 50.0%" in verdict["text"]
        assert row["success_range"] == pytest.approx([4 / 12, 6 / 12])
        assert (row["success"], row["success_ci"], row.get("protocol")) == (None, None, None)


def first_record(observation, history, seed):
    return observation["memory"][0].text if observation["memory"] else ""


def test_where_the_oracle_wins_the_others_are_ranked_too(tmp_path):
    lines = [
        {"question": f"Q{n}?", "answer": "yes", "documents": ["no", "yes"], "evidence": 1}
        for n in range(12)
    ]
    lines[0] |= {"documents": ["yes", "no"], "evidence": 0}
    (file := tmp_path / "q.jsonl").write_text("\n".join(map(json.dumps, lines)))
    options = {"actor": first_record, "eval_split": "all", "seeds": 1, "progress": False}
    compare(str(file), ["empty", "full", "oracle"], out=tmp_path, **options)
    assert stored(tmp_path)["verdict"]["text"] == (
        "oracle wins with an F1 of 1.000, significantly ahead of all others. Without the oracle, "
        "full leads with an F1 of 0.083, but empty (0.000) cannot be told from it. Of these, empty "
        "reads the least memory (0 tokens a task). What weakens this: the oracle is a bound that "
        "knows the answer, and no method to use."
    )
