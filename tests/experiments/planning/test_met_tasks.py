"""A saved or trained policy that has met the held-out tasks is not ranked."""

import functools
import json
from contextlib import closing

import gymnasium as gym
import lab
import pytest

from jc_envs.agents import load_memory, train_scorer
from jc_envs.experiments import compare

run = functools.partial(compare, rounds=0, seeds=1, progress=False)


def write_questions(path, prefix, held_out, answer="word"):
    rows = [{"text": "Nothing useful."}] + [
        {
            "id": f"{prefix}{number}",
            "question": f"What is the code of box{number}?",
            "answer": f"{answer}{number}",
            "split": "test" if number in held_out else "train",
        }
        for number in range(12)
    ]
    path.write_text("\n".join(map(json.dumps, rows)))
    return str(path)


@pytest.fixture
def saved(tmp_path):
    """A memory that has learned boxes 6 to 11, under the ids a6 to a11."""
    questions = write_questions(tmp_path / "first.jsonl", "a", held_out=range(6))
    run(questions, ["trajectory"], demos=6, out=tmp_path / "first")
    return tmp_path / "first" / "memories" / "trajectory-seed0.json"


@pytest.mark.parametrize(
    ("prefix", "held_out", "answer", "met"),
    [
        ("a", range(6), "word", 0),
        ("b", range(4, 10), "word", 4),
        ("a", range(6, 12), "other", 0),
    ],
    ids=["the same split", "other ids", "the same ids with other answers"],
)
def test_tasks_are_recognised_by_question_and_answer(
    tmp_path, saved, prefix, held_out, answer, met
):
    questions = write_questions(tmp_path / "second.jsonl", prefix, held_out, answer)
    rows = run(questions, {"old": f"saved:{saved}", "loaded": load_memory(saved)}, demos=0)
    assert [row.get("learned_held_out", 0) for row in rows] == [met, met]
    assert [bool(row["unranked"]) for row in rows] == [bool(met)] * 2


def test_a_memory_from_the_online_protocol_has_met_its_own_world_only(tmp_path):
    sizes = {"eval_tasks": 12, "demos": 0}
    run("HiddenRule-v0", ["trajectory"], protocol="online", out=tmp_path, **sizes)
    policies = [f"saved:{tmp_path}/memories/trajectory-seed0.json"]
    [same] = run("HiddenRule-v0", policies, **sizes)
    [other] = run("HiddenRule-v0", policies, env_args={"world": 1}, **sizes)
    assert (same["learned_held_out"], bool(same["unranked"])) == (12, True)
    assert other["unranked"] is None


def read_the_code(observation, history, seed):
    box = observation["task"].split()[-1].rstrip("?")
    texts = [record.text for record in observation["memory"] if f"{box} is" in record.text]
    return texts[0].split()[-1] if texts else "unknown"


def test_a_scorer_is_not_ranked_on_its_training_questions(tmp_path):
    rows = [{"text": f"The code of box{n} is word{n}."} for n in range(40)]
    rows += [{"question": f"What is the code of box{n}?", "answer": f"word{n}"} for n in range(40)]
    (tmp_path / "q.jsonl").write_text("\n".join(map(json.dumps, rows)))
    with closing(gym.make("Questions-v0", path=str(tmp_path / "q.jsonl"))) as env:
        train_scorer(env, read_the_code, tmp_path / "scorer.zip", reranker=None)
    policies = {"full": "full", "ours": f"distilled:{tmp_path / 'scorer.zip'}"}
    on_test = run(str(tmp_path / "q.jsonl"), policies)
    on_all = run(str(tmp_path / "q.jsonl"), policies, eval_split="all")
    assert [bool(row["unranked"]) for row in on_test + on_all] == [False, False, False, True]


def test_one_saved_file_is_one_build_however_many_seeds_play_it(tmp_path):
    run("HiddenRule-v0", ["trajectory"], eval_tasks=2, demos=40, out=tmp_path / "first")
    policies = ["none", f"old=saved:{tmp_path}/first/memories/trajectory-seed0.json"]
    run("HiddenRule-v0", policies, eval_tasks=30, seeds=3, out=tmp_path / "second")
    summary = json.loads((tmp_path / "second" / "summary.json").read_text())
    assert {comparison["p"] for comparison in summary["comparisons"]} == {None}


def learned_by_a_memory(*arguments, **settings):
    """The texts of all tasks that a memory learns from, given more than enough training."""
    learned = set()

    class Listener(lab.Notes):
        def learn(self, episodes):
            learned.update(episode.task for episode in episodes)

    settings |= {"demos": 30, "rounds": 1, "actor": lambda observation, history, seed: "red"}
    run(*arguments, {"mine": Listener}, **settings)
    return learned


def test_a_test_question_that_the_train_split_repeats_is_not_learned(tmp_path):
    rows = [
        {"text": "Nothing useful."},
        {"question": "Who keeps the keys?", "answer": "Ann", "split": "test"},
        {"question": "who keeps  the keys?", "answer": "ann.", "split": "train"},
        {"question": "Who keeps the books?", "answer": "Ann", "split": "train"},
    ]
    (tmp_path / "q.jsonl").write_text("\n".join(map(json.dumps, rows)))
    assert learned_by_a_memory(str(tmp_path / "q.jsonl")) == {"Who keeps the books?"}
    [row] = run(str(tmp_path / "q.jsonl"), ["full"], eval_split="all")
    assert row["episodes"] == 3


@pytest.mark.parametrize(("answer", "boxes"), [("word", range(6, 12)), ("other", range(3, 12))])
def test_another_files_questions_are_left_out_by_content_and_not_by_id(tmp_path, answer, boxes):
    scored = write_questions(tmp_path / "scored.jsonl", "q", held_out=range(6))
    training = write_questions(tmp_path / "training.jsonl", "q", range(3), answer)
    learned = learned_by_a_memory(scored, protocol="transfer", train_env=training)
    assert learned == {f"What is the code of box{number}?" for number in boxes}


def test_a_users_env_that_knows_its_answers_repeats_no_held_out_task():
    class Repeats(lab.Doors):
        def start(self, task_id):
            return f"Let in the guest {task_id[-2:]}", super().start(task_id)[1]

        def task_answer(self, task_id):
            return self.demonstrate(task_id)[0]

    gym.register("Repeats-v0", entry_point=Repeats, max_episode_steps=3)
    assert learned_by_a_memory("Repeats-v0") == {f"Let in the guest {n}" for n in range(12, 30)}
