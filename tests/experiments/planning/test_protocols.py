import functools
import json
import multiprocessing
import os
import signal
import sqlite3
import tempfile
from contextlib import closing

import lab
import pytest

from jc_envs import Record, UsageError, journal
from jc_envs.experiments import compare
from jc_envs.experiments.running import store

SMALL = {"demos": 0, "rounds": 2, "train_tasks": 6, "seeds": 2, "group_size": 5}
doors = functools.partial(compare, "Doors-v0", actor=lab.reader, progress=False, **SMALL)
PROTOCOLS = {
    **{name: {"protocol": name} for name in ("frozen", "online", "transfer", "replay", "repair")},
    "elsewhere": {"protocol": "transfer", "train_env_args": {"greeting": "Hi."}},
}
each_protocol = pytest.mark.parametrize("protocol", PROTOCOLS.values(), ids=PROTOCOLS)


class Cheat:
    """Tells which tasks it has heard the outcome of."""

    def __init__(self):
        self.heard = []

    def learn(self, episodes):
        self.heard += [episode.task_id for episode in episodes]

    log_outcomes = learn

    def recall(self, task):
        return [Record("heard", " ".join(self.heard))]


def played(folder, label, phase):
    with store.open_run(folder) as run:
        return [(row, run.transcript(label, row.seed, row.id)) for row in run.rows(label, phase)]


@each_protocol
def test_no_memory_hears_a_tasks_outcome_before_it_is_scored(tmp_path, protocol):
    doors({"cheat": Cheat}, out=tmp_path, **protocol)
    scored = played(tmp_path, "cheat", "test") + played(tmp_path, "cheat", "ahead")
    assert sum(row.phase == "test" for row, _ in scored) == 24
    assert any(stored.offered[0].text for _, stored in scored)
    assert not any(row.task_id in stored.offered[0].text for row, stored in scored)


@pytest.mark.slow
@each_protocol
def test_a_protocol_is_the_same_after_kills_and_for_any_workers(tmp_path, monkeypatch, protocol):
    monkeypatch.setattr(journal, "LONGEST_COMMIT_DELAY", 0)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    whole, killed, fatal = tmp_path / "whole", tmp_path / "killed", []

    def stored(folder):
        with closing(sqlite3.connect(folder / store.FILE_NAME)) as db:
            return db.execute("SELECT count(*) FROM episodes").fetchone()[0]

    def reader(*asked):
        if fatal and stored(killed) >= fatal[0]:
            os.kill(os.getpid(), signal.SIGKILL)
        return lab.reader(*asked)

    policies = {"notes": lab.Notes, "bandit": "anti-persistence"}
    run = functools.partial(doors, policies, actor=reader, seeds=1, resume=True, **protocol)
    run(out=whole, workers=4, executor="threads")
    for share in (0.2, 0.45, 0.8):
        fatal[:] = [share * stored(whole)]
        child = multiprocessing.get_context("fork").Process(target=run, kwargs={"out": killed})
        child.start(), child.join()
        assert child.exitcode == -signal.SIGKILL and 0 < stored(killed) < stored(whole)
    fatal.clear()
    run(out=killed)
    for name in ("summary.json", "memories/bandit-seed0.json"):
        assert (whole / name).read_text() == (killed / name).read_text()


def test_online_each_seed_orders_the_stream_and_learns_along_it(tmp_path):
    doors({"none": "none", "cheat": Cheat}, out=tmp_path, protocol="online")
    rows = played(tmp_path, "cheat", "test")
    streams = [[row.task_id for row, _ in rows if row.seed == seed] for seed in (0, 1)]
    assert streams[0] != streams[1] and sorted(streams[0]) == sorted(streams[1])
    for row, stored in rows:
        assert set(stored.offered[0].text.split()) == set(streams[row.seed][: row.round - 1])
    order = {(row.seed, row.task_id): row.round for row, _ in played(tmp_path, "none", "test")}
    assert order == {(row.seed, row.task_id): row.round for row, _ in rows}
    assert "online protocol has no rounds" in (tmp_path / "summary.json").read_text()


def test_replay_finds_what_a_memory_forgets():
    class Goldfish(lab.Notes):
        def learn(self, episodes):
            self.doors = {} if episodes[0].round == 5 else self.doors
            super().learn([episode for episode in episodes if episode.demonstration])

    steady, forgetful = doors({"steady": lab.Notes, "fish": Goldfish}, protocol="replay", demos=3)
    assert (
        steady["protocol"]["forgetting"]["mean"] == 0 < forgetful["protocol"]["forgetting"]["mean"]
    )


def test_repair_teaches_flipped_outcomes_and_then_true_ones(tmp_path):
    told = []

    class Listener(lab.Notes):
        def learn(self, episodes):
            told.extend((episode.id, episode.success, episode.score) for episode in episodes)

    doors({"p": Listener}, out=tmp_path, protocol="repair", seeds=1, flipped_share=0.5)
    rows = {row.id: row for phase in ("test", "relearn") for row, _ in played(tmp_path, "p", phase)}
    lies = [id for id, success, _ in told if success != rows[id].success]
    assert len(told) == 24 and all(success == score for _, success, score in told)
    assert len(lies) == 6 and all(
        rows[id].phase == "test" and rows[id].figures["flipped"] for id in lies
    )


def test_transfer_learns_in_one_env_and_is_measured_against_no_memory(tmp_path):
    none, notes = doors({"notes": lab.Notes}, out=tmp_path, demos=3, **PROTOCOLS["elsewhere"])
    assert notes["protocol"]["gain"]["mean"] == pytest.approx(1 - none["success"])
    for phase, greeting in (("train", "Hi."), ("test", "Hello.")):
        assert {s.episode.steps[0].observation for _, s in played(tmp_path, "notes", phase)} == {
            greeting
        }


def test_a_task_is_named_to_a_memory_in_training_only():
    told = set()

    class Curious(lab.Notes):
        def recall(self, task):
            told.add((task.training, task.id and task.id[:5], bool(task.type)))
            return []

    doors({"p": Curious})
    assert told == {(True, "train", True), (False, None, False)}


@pytest.mark.slow
def test_a_saved_memory_scores_as_it_did_in_its_run(tmp_path):
    sizes = {"eval_tasks": 30, "seeds": 1, "progress": False}
    for name in ("joint", "anti-persistence"):
        [first] = compare("HiddenRule-v0", [name], out=tmp_path / name, rounds=2, **sizes)
        saved = f"again=saved:{tmp_path / name / 'memories' / name}-seed0.json"
        [again] = compare("HiddenRule-v0", [saved], rounds=0, **sizes)
        for figure in ("success", "memory_cost", "model_calls"):
            assert again[figure] == first[figure]


@pytest.mark.parametrize(("protocol", "warned"), [("frozen", False), ("online", True)])
def test_a_run_says_when_a_saved_memory_knows_its_held_out_tasks(tmp_path, protocol, warned):
    doors({"p": "abstraction"}, out=tmp_path / "first", protocol=protocol, seeds=1)
    saved = f"saved:{tmp_path}/first/memories/p-seed0.json"
    doors({"p": saved}, out=tmp_path / "again", rounds=0, seeds=1)
    notes = json.loads((tmp_path / "again/summary.json").read_text())["notes"]
    assert ("had met 12 of the 12 held-out tasks" in str(notes)) == warned
    assert "every seed starts from one saved memory" in str(notes)


@pytest.mark.parametrize(
    ("learns", "told"), [(True, "goes on learning"), (False, "learns no more")]
)
def test_a_run_says_whether_a_saved_memory_learns_on(tmp_path, learns, told):
    doors({"p": "trajectory"}, out=tmp_path / "first", seeds=1)
    own = {"spec": f"saved:{tmp_path}/first/memories/p-seed0.json", "settings": {"learns": learns}}
    doors(None, config={"policies": {"p": own}}, out=tmp_path, seeds=1)
    assert told in (tmp_path / "summary.json").read_text()
    episodes = json.loads((tmp_path / "memories/p-seed0.json").read_text())["episodes"]
    assert len(episodes) == 12 + 12 * learns


def test_a_conversation_is_taken_in_once_and_then_recalled_from_alone(tmp_path):
    facts = [{"id": f"f{n}", "text": f"Box {n} holds item{n}."} for n in range(5)]
    questions = [{"question": f"What does box {n} hold?", "answer": f"item{n}"} for n in range(5)]
    lines = map(json.dumps, facts + questions)
    (file := tmp_path / "questions.jsonl").write_text("\n".join(lines))
    taken = []

    class Shelf(Cheat):
        def ingest(self, records):
            taken.append([record.text for record in records])
            self.records = records

        def recall(self, task):
            return [record for record in self.records if task.text[14:16] in record.text]

    def last_word(observation, history, seed):
        [record] = observation["memory"]
        return record.text.split()[-1]

    [row] = compare(str(file), {"p": Shelf}, actor=last_word, eval_split="all", seeds=1)
    assert (row["episodes"], row["success"]) == (5, 1)
    assert taken == [[fact["text"] for fact in facts]]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"protocol": "onlin"}, "Did you mean 'online'"),
        ({"train_env": "HiddenRule-v0"}, "--protocol transfer"),
        ({"protocol": "online", "eval_every": 1}, "--eval-every"),
        ({"eval_split": "all"}, "policies that do not train"),
        ({"judge": True}, "--judge"),
    ],
)
def test_what_does_not_fit_together_is_refused(settings, message):
    with pytest.raises(UsageError, match=message):
        doors(["trajectory"], **settings)
