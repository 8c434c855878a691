"""`jc-envs serve`, with OpenEnv's own client."""

import json
import os
import re
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from unittest import mock

import gymnasium as gym
import psutil
import pytest

from jc_envs import UsageError
from jc_envs.scripts.main import app
from jc_envs.wrappers import Chat

os.environ |= {"GRADIO_ANALYTICS_ENABLED": "False", "HF_HUB_DISABLE_TELEMETRY": "1"}
ROOT = Path(__file__).parents[2]


@contextmanager
def serving(program, *arguments):
    command = [program, "serve", *arguments, "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, cwd=ROOT) as server:
        try:
            said = server.stderr.readline()
            url = re.search(r"http://\S+", said)
            assert url, said + server.stderr.read()
            yield url[0], psutil.Process(server.pid)
        finally:
            server.kill()


@pytest.fixture(scope="module")
def desk(program):
    with serving(program, "examples.tool_env:OrderDesk-v0") as served:
        yield served


def client(url):
    from openenv import GenericEnvClient

    return GenericEnvClient(base_url=url).sync()


def test_it_listens_on_loopback_only(desk):
    listening = [c.laddr.ip for c in desk[1].net_connections() if c.status == psutil.CONN_LISTEN]
    assert listening == ["127.0.0.1"]


def test_32_clients_play_their_own_episodes_at_once(desk):
    with ExitStack() as stack, ThreadPoolExecutor(32) as pool:
        players = {f"A{100 + n}": stack.enter_context(client(desk[0])) for n in range(32)}
        list(pool.map(lambda task: players[task].reset(task_id=task), players))
        asked = pool.map(lambda task: players[task].step({"action": "Which order?"}), players)
        for task, result in zip(players, asked, strict=True):
            assert f"The order is {task}." in result.observation["messages"][-1]["content"]

        def refund(task):
            call = {"name": "refund", "arguments": {"order": task}}
            # Some clients send a call as text, and others parse it first.
            return players[task].step(call if task < "A116" else {"action": json.dumps(call)})

        results = list(pool.map(refund, players))
    assert all(result.done for result in results)
    assert [result.reward for result in results] == [0, 0, 1, 1] * 8


def test_an_oversized_action_is_refused_and_the_episode_goes_on(desk):
    with client(desk[0]) as player:
        with pytest.raises(RuntimeError, match=r"Call reset\(\) first"):
            player.step({"action": "Hello"})
        player.reset(task_id="A102")
        with pytest.raises(RuntimeError, match="100,001 characters, and the limit is 100,000"):
            player.step({"action": "x" * 100_001})
        assert player.state()["step_count"] == 0
        assert player.step({"name": "refund", "arguments": {"order": "A102"}}).reward == 1


def test_a_held_out_task_is_not_served_for_training(desk):
    with client(desk[0]) as player, pytest.raises(RuntimeError, match="not in the 'train' split"):
        player.reset(task_id="A200")


def test_a_web_page_cannot_connect(desk):
    from websockets.exceptions import InvalidStatus
    from websockets.sync.client import connect

    with pytest.raises(InvalidStatus, match="403"):
        connect(f"{desk[0].replace('http', 'ws')}/ws", origin="http://page.example", proxy=None)


def test_the_messages_are_those_of_chat(program):
    chat = Chat(gym.make("JointCore-Manage-v0", split="dev"))
    with (
        serving(program, "JointCore-Manage-v0", "--split", "dev") as (url, _),
        client(url) as player,
    ):
        assert player.reset(seed=3).observation["messages"] == chat.reset(seed=3)[0]
        assert player.step({"action": "ADD"}).observation["messages"] == chat.step("ADD")[0]
        # Some clients send a reply that is JSON as the whole action.
        for edit in {"op": "add"}, {"op": "noop", "action": "none"}:
            assert player.step(edit).observation["messages"] == chat.step(json.dumps(edit))[0]


def serve_here(*arguments):
    """In this process, which spares a second import of OpenEnv."""
    app(["serve", *map(str, arguments)], standalone_mode=False)


@pytest.mark.slow
def test_a_long_stream_is_played_to_its_reward():
    with mock.patch("jc_envs.experiments.serving.serve") as serve:
        serve_here("JointCore-Manage-v0", "--env-arg", "length=1100")
    env = serve.call_args.args[1]().env
    env.reset(seed=0)
    ends = [env.step('{"op": "noop"}')[2:4] for _ in range(1100)]
    assert set(ends[:-1]) == {(False, False)} and ends[-1] == (True, False)


@pytest.mark.slow
def test_a_port_in_use_names_the_fix():
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(UsageError, match="--port"):
        serve_here("HiddenRule-v0", "--port", taken.getsockname()[1])
