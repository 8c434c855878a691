import gc
import os
import signal
import subprocess
import sys
from contextlib import closing

import gymnasium as gym
import psutil
import pytest
from science_helpers import FULL, jvms, start_jvm

from jc_envs import UsageError
from jc_envs.scienceworld import ScienceWorldEnv, SimulatorError

OWNER = """
import os, signal, sys
from jc_envs.scienceworld import ScienceWorldEnv, SimulatorError

signal.signal(signal.SIGINT, lambda *_: None)
env = ScienceWorldEnv()
env.reset(seed=0)
if os.fork() == 0:
    try:
        env.step("inventory")
    except SimulatorError:
        env.close()
        print("refused in the child", flush=True)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.pause()
sys.stdin.readline()
print(env.step("inventory")[0]["observation"].splitlines()[0], flush=True)
sys.stdin.readline()
"""


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_dead_jvm_is_an_error_and_the_next_reset_starts_another(caplog):
    with closing(ScienceWorldEnv()) as env:
        jvm = start_jvm(env)
        listening = [link.laddr.ip for link in jvm.net_connections() if link.status == "LISTEN"]
        assert listening in (["127.0.0.1"], ["::ffff:127.0.0.1"])
        expected = env.step("open door to kitchen")
        jvm.kill()
        for _ in range(2):
            with pytest.raises(SimulatorError, match=r"reset\(\)") as raised:
                env.step("look around")
        assert not isinstance(raised.value, UsageError)
        jvm = start_jvm(env)
        assert env.step("open door to kitchen") == expected
    assert not jvm.is_running()
    assert not caplog.records


def test_garbage_collection_ends_the_jvm():
    files = psutil.Process().num_fds()
    jvm = start_jvm(ScienceWorldEnv())
    gc.collect()
    assert not jvm.is_running()
    assert psutil.Process().num_fds() <= files


def test_the_jvm_outlasts_ctrl_c_and_a_fork_but_not_its_owner():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", OWNER], start_new_session=True, **pipes) as owner:
        try:
            assert owner.stdout.readline() == "refused in the child\n"
            (jvm,) = (c for c in psutil.Process(owner.pid).children() if c.name() == "java")
            os.killpg(owner.pid, signal.SIGINT)
            print(file=owner.stdin, flush=True)
            assert owner.stdout.readline() == "In your inventory, you see:\n"
            owner.kill()  # The forked child lives on.
            for _ in range(600):
                if has_ended(jvm) or psutil.wait_procs([jvm], timeout=0.1)[0]:
                    break
            assert has_ended(jvm)
        finally:
            os.killpg(owner.pid, signal.SIGKILL)


def test_sync_and_async_vector_envs_agree():
    def play(mode, **vector_kwargs):
        with closing(gym.make_vec("ScienceWorld-v0", 2, mode, vector_kwargs)) as envs:
            first, _ = envs.reset(seed=5)
            second, rewards, terminated, _, info = envs.step(("inventory", "focus on agent"))
            third = envs.step(("문을 연다", "ignored by the autoreset"))[0]
        return first, second, third, list(rewards), list(terminated), list(info["task_id"])

    before = jvms()
    expected = play("sync")
    assert expected[4] == [False, True]
    for context in ("fork", "spawn") if FULL else ("fork",):
        assert play("async", context=context) == expected
    assert jvms() == before
