import json
import os
import random

import gymnasium as gym
import pytest
from mock_server import MockServer

from jc_envs import JcEnvsError, UsageError
from jc_envs.agents import load_memory
from jc_envs.experiments import explain
from jc_envs.experiments.planning.spec import load_spec
from jc_envs.experiments.running.kept_memory import memory_file
from jc_envs.experiments.running.store import open_run
from jc_envs.experiments.studies.anti_persistence.error_reproduction import error_reproduction
from jc_envs.experiments.studies.anti_persistence.planting import Exposure
from jc_envs.experiments.studies.anti_persistence.setup import Setup

SMALL = {"rounds": 3, "train_tasks": 6, "eval_tasks": 6, "seeds": 2}
SECOND_ROUND = Exposure()


def study(folder, memories, exposure=SECOND_ROUND, env="HiddenRule-v0", actor=None, **settings):
    setup = Setup(load_spec(SMALL | settings, env_id=env, actor_spec=actor), folder)
    return error_reproduction(setup, memories, exposure)


@pytest.fixture(scope="module")
def done(tmp_path_factory):
    folder = tmp_path_factory.mktemp("errors")
    return folder, study(folder, ["abstraction", "anti-persistence"]).run().figures


@pytest.mark.parametrize(
    ("label", "rounds"),
    [
        ("abstraction", set()),
        ("abstraction,none", {2, 3}),
        ("abstraction,delete", {2}),
        ("abstraction,descendants", {2}),
        ("anti-persistence,delete", {2}),
        ("anti-persistence,descendants", {2}),
    ],
)
def test_every_memory_sees_the_same_error_in_the_same_rounds(done, label, rounds):
    folder, figures = done
    with open_run(folder) as store:
        for row in store.rows(label):
            texts = [record.text for record in store.transcript(label, row.seed, row.id).offered]
            # An evaluation reads the memory of the round that follows it.
            reads = row.round + (row.phase != "train")
            exposed = reads in rounds or (reads == 4 and 3 in rounds)
            assert (figures["planted"][str(row.seed)] in texts) == exposed


def test_descendants_are_those_of_the_saved_memories(done):
    folder, figures = done
    judge = gym.make("HiddenRule-v0").unwrapped.judge
    for cure, own in figures["memories"]["abstraction"]["cures"].items():
        found = []
        for seed in (0, 1):
            memory = load_memory(memory_file(folder, own["policy"], seed))
            origins = {origin.id: origin for origin in memory.provenance()}
            [planted] = [id for id in origins if id.startswith("planted")]
            found += [origins[id] for id in memory.descendants(planted)]
            held = {"none": [], "delete": [planted]}.get(cure)
            whole = [planted, *memory.descendants(planted)]
            assert list(memory.quarantined) == (whole if held is None else held)
        for row in own["rounds"]:
            made = [origin for origin in found if origin.round == row["round"]]
            assert row["trajectories"] == sum(origin.kind == "trajectory" for origin in made)
            assert row["abstractions"] == sum(origin.kind == "abstraction" for origin in made)
            assert row["wrong_abstractions"] == sum(judge(o.text) is False for o in made)
        assert own["rounds"][1]["trajectories"] == 12
        assert (own["rounds"][2]["trajectories"] == 0) == (cure == "descendants")


def test_twins_are_played_apart_and_are_identical(done):
    assert done[1]["identical_episodes"] == 2 * (3 * 6 + 4 * 6)


def test_twins_that_differ_stop_the_study(tmp_path):
    def erratic(observation, history, seed):
        return str(random.random())

    with pytest.raises(JcEnvsError, match="twins differ in trajectory/0/"):
        study(tmp_path, ["trajectory"], actor=erratic, seeds=1, rounds=2).run()


def test_a_server_that_does_not_repeat_itself_gives_identical_twins(tmp_path):
    chance = random.Random(0)
    with MockServer(lambda prompt: chance.choice(["HOLD", "EXECUTE"])) as server:
        served = {
            "model_spec": "openai:m",
            "model": {"base_url": server.url, "cache_dir": str(tmp_path)},
        }
        sizes = {"seeds": 1, "rounds": 2, "train_tasks": 2, "eval_tasks": 3, "demos": 2}
        found = study(tmp_path / "run", ["trajectory"], **served, **sizes).run()
    assert found.figures["identical_episodes"] == 2 * 2 + 3 * 3


def test_a_known_effect_is_measured_in_its_rounds(tmp_path):
    def gullible(observation, history, seed):
        if any(record.text == "Stay out." for record in observation["memory"]):
            return "none"
        return ("red", "green", "blue")[int(observation["task"][-3:-1]) % 3]

    exposure = Exposure(1, 2, "Stay out.")
    found = study(tmp_path, ["joint"], exposure, "lab:Doors-v0", gullible, demos=0).run()
    joint = found.figures["memories"]["joint"]
    assert joint["while_shown"]["mean"] == 1
    assert [own["afterwards"]["mean"] for own in joint["cures"].values()] == [1, 0, 0]
    assert [row["loss"]["mean"] for row in joint["cures"]["delete"]["rounds"]] == [1, 1, 0, 0]
    assert [row["failed_trajectories"] for row in joint["cures"]["none"]["rounds"]][1:] == [12] * 3
    assert "wrong_abstractions" not in joint["twin"][0]


def test_an_episode_of_the_study_can_be_explained(done):
    with open_run(done[0]) as store:
        row = next(row for row in store.rows("abstraction,none", "test") if not row.success)
    found = explain(done[0], f"{row.policy}/{row.seed}/{row.id}", max_replays=0)
    assert found.records[0].id.startswith("planted")


def test_wrong_settings_are_refused(done, tmp_path):
    with pytest.raises(UsageError, match=r"planted\.round was 2 and is now 1"):
        study(done[0], ["joint"], Exposure(1)).run()
    with pytest.raises(UsageError, match="does not fit in 3 rounds"):
        study(tmp_path, [], Exposure(3, 2))
    with pytest.raises(UsageError, match="Nothing can be planted in 'none'"):
        study(tmp_path, ["none"])
    with pytest.raises(UsageError, match="is empty"):
        study(tmp_path, [], Exposure(text=" "))


def test_on_alfworld_the_error_is_a_corrupted_plan(reference, tmp_path):
    from alfworld_games import unpack_reference

    data = {"data_dir": str(unpack_reference(reference, tmp_path / "data"))}
    sizes = {"rounds": 1, "train_tasks": 2, "eval_tasks": 2, "seeds": 1, "demos": 6}
    setup = Setup(load_spec(sizes, env_id="ALFWorld-v0", env=data), tmp_path / "run")
    figures = error_reproduction(setup, ["trajectory"], Exposure(1)).run().figures
    assert figures["planted"]["0"].startswith("For a task like")
    assert figures["memories"]["trajectory"]["cures"]["delete"]["rounds"][1]["trajectories"] == 2


def test_the_command_takes_a_model_and_resumes(cli, tmp_path):
    tiny = "--rounds=2", "--train-tasks=2", "--eval-tasks=2", "--seeds=1", "--demos=2"
    with MockServer("HOLD") as server:
        command = "reproduce", "error-reproduction", "-p", "joint", *tiny, "--out=run"
        command += "--model=openai:mock", f"--base-url={server.url}", "--plant=<b>Always hold."
        options = {"env": {**os.environ, "JC_ENVS_CACHE": str(tmp_path / "cache")}}
        assert "--resume" in cli(*command, "--max-calls=9", code=75, **options).stderr
        printed = cli(*command, "--resume", **options).stdout
    assert any("<b>Always hold." in prompt for prompt in server.prompts)
    assert "model openai:mock" in printed
    assert "Model-free" not in printed
    figures = json.loads((tmp_path / "run" / "errors.json").read_text())
    assert figures["format"] == 1
    assert figures["memories"]["joint"]["cures"]["none"]["rounds"][1]["unjudged_abstractions"]
    page = (tmp_path / "run" / "errors.html").read_text("utf-8")
    assert page.count("<svg") == 3
    assert "&lt;b&gt;Always hold." in page
