"""What ``--agent`` adds to a call: an OpenAI client through `attempt.base_url`, and straight.

The server answers at once, and the two ways take turns, so that both meet the same load. Every
prompt is new, so each call through the attempt is also priced, held to a limit and stored.
"""

import itertools
import statistics
import tempfile
import time
from collections.abc import Iterator

import openai

from jc_envs.agents import load_model
from jc_envs.agents.bridge import Attempt
from jc_envs.experiments import compare

from .measure import Figure, show, slow_server_url

CALLS = 300
PROMPT = "You are in the middle of a room, and see a desk and a lamp. " * 100


def run() -> Iterator[Figure]:
    straight: list[tuple[float, float]] = []
    through: list[tuple[float, float]] = []
    numbers = itertools.count()

    def time_call(client: openai.OpenAI) -> tuple[float, float]:
        """Milliseconds of wall time, and of this process's CPU time."""
        content = f"{PROMPT}\n{next(numbers)}"
        wall, cpu = time.perf_counter(), time.process_time()
        client.chat.completions.create(model="m", messages=[{"role": "user", "content": content}])
        return 1000 * (time.perf_counter() - wall), 1000 * (time.process_time() - cpu)

    def agent(attempt: Attempt) -> None:
        direct = openai.OpenAI(base_url=url, api_key="none")
        wrapped = openai.OpenAI(base_url=attempt.base_url, api_key=attempt.api_key)
        for _ in range(CALLS):
            straight.append(time_call(direct))
            through.append(time_call(wrapped))
        attempt.step("done")

    with slow_server_url(latency=0) as url, tempfile.TemporaryDirectory() as cache:
        limits = {"price": {"input": 1}, "max_usd": 100}
        model = load_model("openai:m", base_url=url, cache_dir=cache, **limits)
        sizes = {"seeds": 1, "eval_tasks": 1, "progress": False}
        compare("HiddenRule-v0", ["none"], model=model, agent=agent, **sizes)
    for column, clock in enumerate(("wall time", "CPU time")):
        alone = statistics.median(times[column] for times in straight)
        wrapped = statistics.median(times[column] for times in through)
        yield Figure(f"A call of 1,500 tokens straight to the server, {clock}", alone, "ms")
        yield Figure(f"Added by the attempt's address, {clock}", wrapped - alone, "ms")
        yield Figure(f"Through that address, over straight, {clock}", wrapped / alone, "times")


if __name__ == "__main__":
    show(run())
