"""WebShop's speed and memory, on the real 1,000 products and on 100 copies of them.

The original does not install on Python 3.11, so there is no peer to run beside it.
"""

import json
import lzma
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from unittest.mock import patch

import gymnasium as gym

from tests.support.webshop_catalog import unpack_reference

from .measure import Figure, reference, seconds

COPIES = 100
FULL_SIZE = 1_180_000


def run() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        small = unpack_reference(reference(), root / "small")
        with patch.dict(os.environ, JC_ENVS_CACHE=str(root / "small-cache")):
            yield from _small(small)
        with patch.dict(os.environ, JC_ENVS_CACHE=str(root / "large-cache")):
            yield from _large(_copy_up(small, root / "large"), root / "large-cache")


def _small(data: Path) -> Iterator[Figure]:
    yield Figure("first start, which builds the index", _start(data, "synthetic")[0], "s")
    took, memory = min(_start(data, "synthetic") for _ in range(3))
    yield Figure("second start, in a new process, to the first results page", took, "s")
    yield Figure("memory of that process", memory, "MB")

    episodes = [episode for episode in _read("recordings") if not episode["human_goals"]]
    steps = sum(len(episode["steps"]) for episode in episodes)
    for mode in ("text", "text_rich"):
        env = _make(data, observation_mode=mode, max_episode_steps=1000)
        took = seconds(lambda env=env: _replay(env, episodes), repeats=5)
        yield Figure(f"recorded episodes with their resets, {mode}", steps / took, "steps/s")
    yield Figure("search, median", statistics.median(_search_times(env)) * 1000, "ms")


def _large(data: Path, cache: Path) -> Iterator[Figure]:
    products = COPIES * 1000
    name, scale = f"{products:,} products", FULL_SIZE / products
    took, memory = _start(data, "human")
    disk = sum(path.stat().st_size for path in cache.rglob("*")) / 1e6
    search = statistics.median(_search_times(_make(data, goals="human"))) * 1000
    yield Figure(f"{name}: index time", took, "s")
    yield Figure(f"{name}: peak memory while indexing", memory, "MB")
    yield Figure(f"{name}: index on disk", disk, "MB")
    yield Figure(f"{name}: search, median", search, "ms")
    for goals in ("human", "synthetic"):
        again, memory = _start(data, goals)
        yield Figure(f"{name}: second start, {goals} goals", again, "s")
        yield Figure(f"{name}: memory of that process", memory, "MB")
    # Copies add no new words, so a real catalogue takes longer to index than this says.
    yield Figure("full catalogue, scaled and not run: index time", took * scale / 60, "min")
    yield Figure("full catalogue, scaled and not run: index on disk", disk * scale / 1000, "GB")
    yield Figure("full catalogue, scaled and not run: search", search * scale, "ms")


def _read(name: str) -> list[dict]:
    with lzma.open(reference() / "webshop" / f"{name}.jsonl.xz") as file:
        return [json.loads(line) for line in file]


def _make(data: Path | str, **arguments) -> gym.Env:
    return gym.make("jc_envs:WebShop-v0", data_dir=data, split="all", **arguments)


def _replay(env: gym.Env, episodes: list[dict]) -> None:
    for episode in episodes:
        env.reset(options={"task_id": str(episode["goal_index"])})
        for step in episode["steps"]:
            env.step(step["action"])


def _search_times(env: gym.Env) -> Iterator[float]:
    for search in _read("searches"):
        env.reset()
        yield seconds(lambda search=search: env.step(f"search[{search['query']}]"))


def _copy_up(small: Path, folder: Path) -> Path:
    """The small catalogue many times over, under new ASINs and the full one's file names."""
    folder.mkdir()
    products = json.loads((small / "items_shuffle_1000.json").read_bytes())
    numbers = {product["asin"]: number for number, product in enumerate(products)}

    def renamed(asin: str, copy: int) -> str:
        return f"C{copy:05}{numbers[asin]:04}"

    with (folder / "items_shuffle.json").open("w", encoding="utf-8") as file:
        for copy in range(COPIES):
            batch = [{**product, "asin": renamed(product["asin"], copy)} for product in products]
            file.write(("," if copy else "[") + json.dumps(batch)[1:-1])
        file.write("]")
    for name in ("items_ins_v2_1000.json", "items_human_ins.json", "title_nouns.json"):
        entries = json.loads((small / name).read_bytes())
        copies = {renamed(asin, copy): entries[asin] for copy in range(COPIES) for asin in entries}
        (folder / name.replace("_1000", "")).write_text(json.dumps(copies), encoding="utf-8")
    return folder


def _start(data: Path, goals: str) -> tuple[float, float]:
    """Seconds and peak MB of a new process. Gymnasium's own import is not timed."""
    command = [sys.executable, "-m", __name__, str(data), goals]
    took, memory = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout.split()
    return float(took), float(memory)


if __name__ == "__main__":
    started = time.perf_counter()
    shop = _make(sys.argv[1], goals=sys.argv[2])
    observation, _ = shop.reset(seed=0)
    shop.step(f"search[{observation['task']}]")
    status = Path("/proc/self/status").read_text()
    # getrusage would report the parent's peak, which a child inherits.
    print(time.perf_counter() - started, int(status.split("VmHWM:")[1].split()[0]) / 1000)
