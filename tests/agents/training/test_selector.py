import subprocess
import time
import zipfile

import filelock
import gymnasium as gym
import pytest

from jc_envs import UsageError
from jc_envs.agents import train_selector
from jc_envs.experiments.studies.jointcore.exact import generate_cases, run_exact, with_ranks
from jc_envs.wrappers import JointCorePruning

pytest.importorskip("sb3_contrib")
pytestmark = pytest.mark.slow
STEPS = 24_000


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    path = tmp_path_factory.mktemp("selector") / "selector.zip"
    train_selector("JointCore-v0", path, steps=STEPS, seed=1, show_progress=False)
    return path


def test_a_short_training_beats_jointcore_on_unseen_tasks(tmp_path):
    trained = tmp_path / "selector.zip"
    train_selector(out=trained, steps=STEPS, seed=1, call_cost=0.01, show_progress=False)

    def calls_and_minima(method):
        tasks = gym.make("JointCore-v0", split="test", horizon=0, fail_rate=0, n_records=[8, 100])
        env, calls, minima = JointCorePruning(tasks, method=method), 0, 0
        for seed in range(200):
            observation, info = env.reset(seed=seed)
            calls += info["selection"].calls
            minima += tasks.unwrapped.oracle.is_minimum(observation["memory"])
        return calls, minima

    calls, minima = calls_and_minima(f"learned:{trained}")
    assert calls < 0.8 * calls_and_minima("jointcore")[0]
    assert minima >= 190
    assert zipfile.ZipFile(trained).namelist() == ["policy.json", "weights.safetensors"]


def test_the_default_training_holds_where_scores_are_replaced_by_ranks(tmp_path):
    train_selector(out=(trained := tmp_path / "selector.zip"), show_progress=False)
    cases, method = generate_cases(seed=5)[::13], f"learned:{trained}"
    found = run_exact([with_ranks(case) for case in cases], [method])
    assert found == run_exact(cases, [method])
    # Each kind of processor trains another selector, and the worst of ten seeds gets 97.4%.
    assert found.overall[method].minimum >= 0.95


def test_a_stopped_command_goes_on_to_the_same_bytes(trained, program, tmp_path):
    out, folder = tmp_path / "selector.zip", tmp_path / "selector.zip.training"
    command = [program, "train", "selector", "JointCore-v0", f"--steps={STEPS}", "--seed=1"]
    with subprocess.Popen([*command, "--out", out], stderr=subprocess.PIPE, text=True) as process:
        # The weights of the first stage make the journal larger than its settings alone do.
        while sum(file.stat().st_size for file in folder.glob("*.sqlite")) < 100_000:
            assert process.poll() is None
            time.sleep(0.02)
        process.terminate()
        assert "run the same command" in process.communicate()[1]
    with pytest.raises(UsageError, match="seed was 1 and is now 2"):
        train_selector("JointCore-v0", out, steps=STEPS, seed=2)
    with filelock.FileLock(folder / ".lock"), pytest.raises(UsageError, match="Another process"):
        train_selector("JointCore-v0", out, steps=STEPS, seed=1)
    train_selector("JointCore-v0", out, steps=STEPS, seed=1)
    assert out.read_bytes() == trained.read_bytes()
    assert not folder.exists()


def test_a_file_is_never_overwritten(trained, cli, tmp_path):
    before = trained.read_bytes()
    command = "train", "selector", "--steps", STEPS, "--seed", 1, "--out", trained
    assert "already trained" in cli(*command).stdout
    refusal = cli(*command, "--env-arg", "fail_rate=0.3", code=1).stderr
    assert "fail_rate was 0.1 and is now 0.3" in refusal
    assert trained.read_bytes() == before
    (tmp_path / "thesis.zip").write_text("mine")
    with pytest.raises(UsageError, match="Choose another --out"):
        train_selector(out=tmp_path / "thesis.zip")
    assert (tmp_path / "thesis.zip").read_text() == "mine"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"env_id": "JointCore-Or-v0"}, "Did you mean 'JointCore-"),
        ({"env_args": {"records": 8}}, "'records'"),
        ({"env_args": {"n_records": 0}}, "n_records is 0"),
        ({"steps": 0}, "steps"),
    ],
)
def test_bad_arguments_leave_nothing_behind(tmp_path, arguments, message):
    with pytest.raises(UsageError, match=message):
        train_selector(out=tmp_path / "selector.zip", **arguments)
    assert not list(tmp_path.iterdir())
