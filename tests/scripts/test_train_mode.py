import pytest
from mock_server import MockServer

from jc_envs import ModelUnavailableError, UsageError
from jc_envs.experiments import compare, train_mode

SMALL = {"rounds": 2, "train_tasks": 10, "eval_tasks": 6, "seeds": 1, "progress": False}


@pytest.mark.slow
def test_a_policy_is_trained_from_a_run_and_then_compared(cli, tmp_path):
    compare("HiddenRule-v0", ["trajectory", "anti-persistence"], out=tmp_path / "run", **SMALL)
    command = ("train", "mode", "HiddenRule-v0", "--from", "run", "--steps", 20, "--demos", 6)
    assert "anti-persistence:mode.zip" in cli(*command).stdout
    [row] = compare("HiddenRule-v0", f"anti-persistence:{tmp_path / 'mode.zip'}", **SMALL)
    assert (row["episodes"], row["errors"], sum(row["modes"].values())) == (6, 0, pytest.approx(1))
    assert row["unranked"] is None
    refusal = cli(*command, "--env-arg", "world=1", code=1).stderr
    assert "world" in refusal and "choose another --out" in refusal


@pytest.mark.slow
def test_a_policy_that_learned_from_a_log_of_held_out_tasks_is_not_ranked(tmp_path):
    online = {**SMALL, "rounds": 0, "protocol": "online"}
    compare("HiddenRule-v0", "anti-persistence", out=tmp_path / "run", **online)
    spec = train_mode("HiddenRule-v0", tmp_path / "mode.zip", steps=0, from_run=tmp_path / "run")
    [row] = compare("HiddenRule-v0", spec, **SMALL)
    assert "met 6 of the 6 held-out tasks" in row["unranked"]


def test_a_run_with_no_outcome_log_is_named(tmp_path):
    compare("HiddenRule-v0", "trajectory", out=tmp_path, **SMALL)
    with pytest.raises(UsageError, match="holds no outcome log"):
        train_mode("HiddenRule-v0", tmp_path / "mode.zip", from_run=tmp_path)


@pytest.mark.slow
def test_a_training_with_a_model_goes_on_without_a_cache_and_pays_nothing_twice(tmp_path):
    def train(out, resume=False, **model):
        config = {"model": {"base_url": server.url, "cache": False, **model}}
        train_mode(
            "HiddenRule-v0",
            tmp_path / out,
            steps=20,
            model="openai:m",
            config=config,
            resume=resume,
        )

    with MockServer("HOLD") as server:
        train("whole.zip")
        whole = len(server.requests)
        with pytest.raises(ModelUnavailableError):
            train("stopped.zip", max_calls=15)
        with pytest.raises(UsageError, match="--resume"):
            train("stopped.zip")
        train("stopped.zip", resume=True)
    # The episode that was cut short may have had its guidance.
    assert len(server.requests) - 2 * whole in (0, 1)
    assert (tmp_path / "stopped.zip").read_bytes() == (tmp_path / "whole.zip").read_bytes()
