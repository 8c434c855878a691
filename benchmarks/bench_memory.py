"""Retrieval and the mode choice as a memory grows, beside a plain scan of the stored tasks."""

import pickle
import random
from collections.abc import Iterator

from jc_envs import Episode, Step, Task
from jc_envs.agents.memories import MODES, make_memory

from .measure import Figure, seconds

QUERIES = 20
VERBS = ("put", "clean", "heat", "cool", "find", "examine")


def task_text(chance: random.Random) -> str:
    """Nearly every text is new, which is the hardest case: equal texts are indexed once."""
    things = (f"thing{int(chance.paretovariate(0.4)) % 5000}" for _ in range(8))
    return f"{chance.choice(VERBS)} the {' '.join(things)} in a place{chance.randrange(500)}"


def episode(number: int, chance: random.Random) -> Episode:
    steps = tuple(
        Step(
            f"You arrive at shelf {n}. On it you see a mug {chance.randrange(9)}, a pen "
            f"{chance.randrange(9)} and a book {chance.randrange(9)}.",
            (),
            f"go to shelf {n + 1}",
        )
        for n in range(chance.randint(4, 20))
    )
    won = chance.random() < 0.6
    text, mode = task_text(chance), chance.choice(MODES)
    return Episode(f"e{number}", str(number), text, steps, "Done.", won, float(won), mode=mode)


def run() -> Iterator[Figure]:
    chance = random.Random(0)
    memory = make_memory("anti-persistence", settings={"warmup": 0, "exploration_rate": 0})
    queries = [task_text(chance) for _ in range(QUERIES)]
    stored: list[set[str]] = []
    times = {}

    def choose_and_retrieve(count: int = QUERIES) -> None:
        for text in queries[:count]:
            memory.choose_mode(Task(text, training=True))
            memory.recall(Task(text, mode="none"))

    def scan() -> None:
        wanted = set(queries[0].split())
        sorted(stored, key=lambda words: len(words & wanted) / len(words | wanted))

    for size in (10_000, 100_000):
        while len(stored) < size - 1:
            batch = range(len(stored), min(len(stored) + 1000, size - 1))
            episodes = [episode(number, chance) for number in batch]
            memory.learn(episodes)
            stored += [set(e.task.split()) for e in episodes]
        times[size] = seconds(choose_and_retrieve, 3) / QUERIES
        yield Figure(f"mode choice and retrieval, {size:,} episodes", times[size] * 1e3, "ms")
        yield Figure("  faster than a scan by word overlap", seconds(scan, 2) / times[size], "x")
        last = episode(len(stored), chance)
        memory.learn([last])
        stored.append(set(last.task.split()))
        first = seconds(lambda: choose_and_retrieve(1))
        yield Figure("  the first after learning", first * 1e3, "ms")
    yield Figure("growth for 10 times the episodes", times[100_000] / times[10_000], "x")
    yield Figure("size of 100,000 episodes, serialised", len(pickle.dumps(memory)) / 1e6, "MB")
