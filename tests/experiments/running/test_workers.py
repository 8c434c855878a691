import os
import subprocess
import sys
import threading
import time

import lab
import psutil
import pytest
from alfworld_games import unpack_reference
from mock_server import MockServer

from jc_envs import UsageError
from jc_envs.experiments import compare
from jc_envs.experiments.running.private_ray import private_ray

NOTEBOOK = """
import gymnasium as gym
from jc_envs import Record, Scene, TaskEnv
from jc_envs import UsageError
from jc_envs.experiments import compare

class Echo(TaskEnv):
    def list_tasks(self, split): return [f"{split}{n}" for n in range(8)]
    def start(self, task_id): return "Say the word.", Scene("", ["yes", "no"])
    def act(self, action): return Scene("", success=action == "yes", done=True)

class Word:
    def learn(self, episodes): pass
    def recall(self, task): return [Record("a", "no"), Record("b", "yes")]

gym.register("Echo-v0", entry_point="__main__:Echo")
policies = {"mine": (Word, lambda records, sufficient: records[1:])}
first = lambda observation, history, seed: observation["memory"][0].text
[row] = compare("Echo-v0", policies, actor=first, rounds=1, train_tasks=4, workers=2)
print(row["success"], row["episodes"], row["errors"])
"""


@pytest.fixture(scope="module")
def alfworld(reference, tmp_path_factory):
    """The arguments of a run with the bandit on real games, and its summary with one worker."""
    folder = tmp_path_factory.mktemp("alfworld")
    data = unpack_reference(reference, folder / "data")
    sizes = {"demos": 6, "rounds": 3, "train_tasks": 15, "eval_tasks": 24, "seeds": 2}
    compare("ALFWorld-v0", ["anti-persistence"], env_args={"data_dir": data}, out=folder, **sizes)
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in sizes.items()]
    command = ["compare", "ALFWorld-v0", "-p", "anti-persistence", f"--env-arg=data_dir={data}"]
    return [*command, *flags], (folder / "summary.json").read_bytes()


def test_two_workers_give_the_bytes_of_one(cli, tmp_path, alfworld):
    command, expected = alfworld
    cli(*command, "--workers", 2, "--out", "run")
    assert (tmp_path / "run" / "summary.json").read_bytes() == expected


def test_two_ray_nodes_give_the_same_bytes_when_a_worker_is_killed(program, tmp_path, alfworld):
    def busy_workers():
        for child in psutil.Process().children(recursive=True):
            try:
                if "ray::_do" in " ".join(child.cmdline()):
                    yield child
            except psutil.Error:
                continue

    command, expected = alfworld
    with private_ray():
        from ray.cluster_utils import Cluster

        node = {"num_cpus": 1, "object_store_memory": 100 * 2**20, "include_dashboard": False}
        cluster = Cluster(initialize_head=True, head_node_args=node)
        try:
            cluster.add_node(**node)
            ray = ["--executor", "ray", "--ray-address", cluster.address, "--out", tmp_path]
            run = subprocess.Popen([program, *command, *ray])
            sightings = 0
            while run.poll() is None:
                if sightings < 10 and (worker := next(busy_workers(), None)):
                    sightings += 1
                    if sightings == 10:
                        worker.kill()
                time.sleep(0.05)
        finally:
            cluster.shutdown()
    assert (run.returncode, sightings) == (0, 10)
    assert (tmp_path / "summary.json").read_bytes() == expected


def test_ray_starts_a_cluster_of_its_own(cli, tmp_path):
    command = "compare", "JointCore-v0", "-p", "gallop", "--eval-tasks", 18, "--out"
    cli(*command, "ray", "--executor", "ray")
    cli(*command, "plain")
    assert len({(tmp_path / run / "summary.json").read_bytes() for run in ("ray", "plain")}) == 1


def test_ray_without_its_extra_is_refused_before_any_work(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(ImportError, match="'ray' extra"):
        compare("Doors-v0", ["none"], executor="ray", out=tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_classes_from_a_notebook_work_with_several_workers(tmp_path):
    done = subprocess.run([sys.executable, "-c", NOTEBOOK], capture_output=True, text=True)
    assert done.stdout.split() == ["1.0", "24", "0"], done.stderr


def test_episodes_wait_for_a_server_side_by_side(tmp_path):
    rows = []
    for workers in (1, 3):
        with MockServer(lambda prompt: lab.DOORS[len(prompt) % 3], latency=0.02) as server:
            options = {"base_url": server.url, "cache_dir": tmp_path / str(workers)}
            sizes = {"rounds": 1, "train_tasks": 10, "seeds": 2, "workers": workers}
            rows.append(
                compare("Doors-v0", ["anti-persistence"], model="openai:mock", **options, **sizes)
            )
        assert (server.most_at_once > 1) == (workers > 1)
    assert rows[0] == rows[1]


def test_with_many_workers_the_check_of_a_model_asks_side_by_side(tmp_path):
    all_four = threading.Barrier(4, timeout=60)

    def reply(prompt):
        if not prompt.endswith("the one word OK."):  # That is the test for cut prompts.
            all_four.wait()
        return "Let me see."

    with MockServer(reply) as server:
        options = {"base_url": server.url, "cache_dir": tmp_path, "max_calls": 8, "workers": 4}
        with pytest.raises(UsageError, match="4 of the model's first 4 replies"):
            compare("JointCore-v0", "full", model="openai:mock", **options)


def test_a_worker_that_dies_stops_the_run_and_is_no_failed_task():
    with pytest.raises(ChildProcessError, match="worker process died"):
        compare("Doors-v0", ["none"], actor=lambda *asked: os._exit(1), workers=2)
