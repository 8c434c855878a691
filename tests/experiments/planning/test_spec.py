import json

import lab
import pytest
from mock_server import MockServer

from jc_envs import UsageError
from jc_envs.agents import load_model
from jc_envs.experiments import compare
from jc_envs.experiments.running.store import open_run

TINY = {"eval_tasks": 3, "seeds": 1, "rounds": 0, "demos": 3, "progress": False}


def about(folder):
    return json.loads((folder / "summary.json").read_text())["about"]


def test_a_file_can_hold_a_whole_run(cli, tmp_path):
    lines = 'env_id = "JointCore-OR-v0"', 'policy = ["full", "few=gallop"]', "eval_tasks = 9"
    (tmp_path / "run.toml").write_text("\n".join([*lines, "seeds = 1"]))
    cli("compare", "--config", "run.toml", "--eval-tasks", 4, "--out", "run")
    policies = json.loads((tmp_path / "run" / "summary.json").read_text())["policies"]
    assert {label: row["episodes"] for label, row in policies.items()} == {"full": 4, "few": 4}


def test_a_run_stores_no_address(tmp_path):
    with MockServer("red") as server:
        compare("Doors-v0", ["none"], model="openai:m", base_url=server.url, out=tmp_path, **TINY)
    with open_run(tmp_path) as store:
        stored = json.dumps(store.description.to_json())
    assert "openai:m" in stored and "127.0.0.1" not in stored


def test_an_unknown_context_size_gives_the_documented_budget(tmp_path):
    with MockServer("red") as server:
        served = {"model": "openai:m", "base_url": server.url, **TINY}
        compare("Doors-v0", ["none"], out=tmp_path / "unknown", **served)
        compare("Doors-v0", ["none"], out=tmp_path / "stated", context_size=1000, **served)
    assert about(tmp_path / "unknown")["memory_budget"] == 3276
    assert about(tmp_path / "stated")["memory_budget"] == 400


@pytest.mark.parametrize("limit", [{"max_calls": 5}, {"max_usd": 1.0}])
def test_a_limit_that_cannot_be_enforced_is_refused(tmp_path, limit):
    with pytest.raises(UsageError, match=r"cannot be enforced.*--agent"):
        compare("Doors-v0", ["none"], actor=lab.reader, out=tmp_path / "run", **limit)
    loaded = load_model("openai:m", base_url="http://127.0.0.1:9/v1")
    with pytest.raises(UsageError, match="already loaded"):
        compare("Doors-v0", ["none"], model=loaded, out=tmp_path / "run", **limit)
    assert not (tmp_path / "run").exists()


def test_an_actor_class_gets_the_runs_model_and_its_limit():
    class Asker:
        def __init__(self, model):
            self.model = model

        def __call__(self, observation, history, seed):
            return self.model.generate(observation["task"])

    with MockServer("red") as server:
        served = {"model": "openai:m", "base_url": server.url, "actor": Asker, **TINY}
        [row] = compare("Doors-v0", ["none"], max_calls=50, **served)
        assert row["prompt_tokens"] > 0
        with pytest.raises(Exception, match="max-calls"):
            compare("Doors-v0", ["none"], max_calls=1, **served)


def test_a_setting_that_a_factory_lacks_is_named():
    config = {"policies": {"mine": {"settings": {"shwon": 2}}}}
    with pytest.raises(UsageError, match="Did you mean 'shown'"):
        compare("Doors-v0", ["mine=py:examples.my_memory.ShortestSolutions"], config=config)
