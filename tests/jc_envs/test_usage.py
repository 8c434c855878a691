"""Calls that a plug-in makes from its own threads."""

import asyncio
import queue
import threading
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.pool import ThreadPool

import pytest
from mock_server import MockServer

from jc_envs.agents.models import load_model
from jc_envs.usage import metered


@pytest.fixture
def model():
    with MockServer() as server:
        yield load_model("openai:mock", base_url=server.url, cache=False)


def in_threads(work, items):
    threads = [threading.Thread(target=work, args=(item,)) for item in items]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


def in_a_loop(work, items):
    async def gather():
        loop = asyncio.get_running_loop()
        await asyncio.gather(*(loop.run_in_executor(None, work, item) for item in items))

    asyncio.run(gather())


@pytest.mark.parametrize("way", ["threads", "loop", "executor", "pool"])
def test_episodes_at_once_each_get_the_calls_of_their_own_threads(model, way):
    together = threading.Barrier(4, timeout=60)
    with ThreadPoolExecutor(2) as executor, ThreadPool(2) as pool, ThreadPoolExecutor(4) as runner:
        ways = {
            "threads": in_threads,
            "loop": in_a_loop,
            "executor": executor.map,
            "pool": pool.map,
        }

        def episode(calls):
            with metered("acting") as meter, metered("learning"):
                together.wait()
                list(ways[way](model.generate, ["a"] * calls) or ())
                together.wait()
            return meter.counts["learning_calls"], meter.counts["acting_calls"]

        assert list(runner.map(episode, range(4))) == [(calls, 0) for calls in range(4)]


def test_a_lasting_worker_counts_for_the_work_under_way(model):
    prompts = queue.Queue()

    def serve():
        for prompt in iter(prompts.get, None):
            model.generate(prompt)
            prompts.task_done()

    def ask(purpose):
        with metered(purpose) as meter:
            prompts.put("a")
            prompts.join()
        return meter.counts

    with metered("acting") as first:
        threading.Thread(target=serve, daemon=True).start()
    counts = ask("learning")
    assert (counts["learning_calls"], counts["calls_of_unknown_episode"]) == (1, 0)
    assert not first.counts
    with ThreadPoolExecutor(1) as other:
        go = threading.Event()
        later = other.submit(lambda: go.wait() and ask("learning"))
        with metered("acting"):
            go.set()
            assert later.result()["calls_of_unknown_episode"] == 1
    prompts.put(None)
