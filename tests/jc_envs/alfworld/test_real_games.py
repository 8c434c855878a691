"""The released games: what the alfworld package was recorded to do, and the solver."""

import json
import lzma
import shutil

import pytest
from alfworld_games import unpack_reference

from jc_envs.alfworld import ALFWorldEnv


@pytest.fixture(scope="module")
def envs(reference, tmp_path_factory):
    folder = tmp_path_factory.mktemp("real")
    yield {
        grammar: ALFWorldEnv("all", unpack_reference(reference, folder / grammar, grammar, 1))
        for grammar in ("move", "put")
    }
    shutil.rmtree(folder)


def test_the_splits_have_their_published_sizes(envs):
    assert envs["move"].data_identity()["games"] == "3553 train, 140 dev, 134 test"


def test_every_recorded_step_matches(envs, reference):
    with lzma.open(reference / "alfworld" / "recordings.jsonl.xz") as file:
        recordings = [json.loads(line) for line in file]
    assert len(recordings) == 404
    for recording in recordings:
        env = envs[recording["grammar"]]
        for step in recording["steps"]:
            if step["action"] is None:
                seen, info = env.reset(options={"task_id": recording["task_id"]})
            else:
                seen, *_, info = env.step(step["action"])
            assert (seen["observation"], list(seen["actions"]), info["success"]) == (
                step["observation"],
                step["actions"],
                step["won"],
            ), (recording["task_id"], step["action"])


@pytest.mark.parametrize(("grammar", "games"), [("move", 3827), ("put", 274)])
def test_the_solver_wins_every_game(envs, grammar, games):
    env = envs[grammar]
    assert len(env.task_ids) == games
    for task_id in env.task_ids:
        commands = env.demonstrate(task_id)
        env.reset(options={"task_id": task_id})
        infos = [env.step(command)[-1] for command in commands]
        assert infos[-1]["success"] and len(commands) <= 10, task_id
        assert all(info["valid_action"] for info in infos), task_id
