"""The model back ends beside plain Transformers, and against a server that takes 100 ms.

Encoding an episode's prompts afresh takes minutes, so that is timed on every tenth step and
scaled up. ``python -m benchmarks.bench_models 1`` times every step. Whole episodes against the
slow server are in `bench_runner`, and a GPU's figures in `local_batches`.
"""

import random
import statistics
import sys
import tarfile
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import gymnasium as gym
import torch
import transformers

from jc_envs import Episode, Record, Step
from jc_envs.agents import LanguageModelActor, load_model
from jc_envs.agents.transcript import trajectory_text
from jc_envs.usage import metered

from .local_batches import against_a_padded_batch
from .measure import Figure, reference, seconds, show, slow_server_url

NAME = "HuggingFaceTB/SmolLM2-135M-Instruct"
PROMPTS = {"float32": 12, "bfloat16": 24}
STEPS = 30


class Plain:
    """Transformers as its manual uses it."""

    def __init__(self, dtype: str) -> None:
        transformers.utils.logging.disable_progress_bar()
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(NAME)
        self.network = transformers.AutoModelForCausalLM.from_pretrained(NAME, dtype=dtype)
        self.choose(*question(-1))

    def encode(self, chat: Any) -> list[int]:
        return self.tokenizer.apply_chat_template(chat, add_generation_prompt=True)["input_ids"]

    @torch.inference_mode()
    def choose(self, prompt: str, labels: Sequence[str]) -> str:
        start = self.encode([{"role": "user", "content": prompt}])

        def score(label: str) -> float:
            own = self.tokenizer.encode(label)
            logits = self.network(torch.tensor([start + own]), logits_to_keep=len(own) + 1).logits
            return float(logits[0].float().log_softmax(-1)[range(len(own)), own].sum())

        return max(labels, key=score)

    def act(self, chat: Any, allowed: Sequence[str]) -> str:
        start = self.encode(chat)
        paths = [[*self.tokenizer.encode(text), self.tokenizer.eos_token_id] for text in allowed]

        def ways(batch: int, tokens: torch.Tensor) -> list[int]:
            written = tokens[len(start) :].tolist()
            return [path[len(written)] for path in paths if path[: len(written)] == written]

        out = self.network.generate(
            torch.tensor([start]), max_new_tokens=64, prefix_allowed_tokens_fn=ways
        )
        return self.tokenizer.decode(out[0, len(start) :], skip_special_tokens=True)


def timed(work: Callable[..., Any], *arguments: Any, **options: Any) -> tuple[Any, float]:
    started = time.perf_counter()
    return work(*arguments, **options), time.perf_counter() - started


def question(seed: int) -> tuple[str, list[str]]:
    """A prompt and two labels. Not YES and NO: this model always says YES, whatever is reused."""
    chance = random.Random(seed)
    teams = chance.sample(["Legal", "Sales", "Finance", "Security", "Support", "Design"], 6)
    lines = [f"- {team} approval: {chance.choice(['granted', 'UNKNOWN'])}" for team in teams]
    labels = chance.sample(teams, 2)
    return "\n".join([*lines, f"Who approved? Reply {' or '.join(labels)}."]), labels


def score_labels(plain: Plain, dtype: str) -> Iterator[Figure]:
    # Nothing is kept between prompts, so this is the gain within one prompt alone.
    model = load_model(f"hf:{NAME}", cache=False, device="cpu", dtype=dtype, prefix_tokens=0)
    reusing = load_model(f"hf:{NAME}", cache=False, device="cpu", dtype=dtype)
    model.choose(*question(-1))
    questions = [question(seed) for seed in range(PROMPTS[dtype])]
    ours, theirs = [], []
    for asked in questions:
        ours.append(timed(model.choose, *asked))
        theirs.append(timed(plain.choose, *asked))
    ratio = sum(took for _, took in theirs) / sum(took for _, took in ours)
    yield Figure(f"Label scoring in {dtype}, faster than one pass per label", ratio, "times")
    pairs = list(zip(questions, (label for label, _ in theirs), strict=True))
    same = sum(reusing.choose(*asked) == label for asked, label in pairs)
    first = sum(label == labels[0] for (_, labels), label in pairs)
    yield Figure(f"Same label in {dtype}, with reuse", same, f"of {len(pairs)} ({first} the first)")


def demonstration(env: Any, task_id: str) -> Record:
    actions = env.unwrapped.demonstrate(task_id)
    seen, _ = env.reset(options={"task_id": task_id})
    steps = []
    for action in actions:
        steps.append(Step(seen["observation"], seen["actions"], action))
        seen, *_ = env.step(action)
    episode = Episode(task_id, task_id, seen["task"], tuple(steps), seen["observation"], True, 1.0)
    return Record(task_id, trajectory_text(episode))


def play(env: Any, model: Any) -> list[tuple[Any, Sequence[str], str, float]]:
    """Each step's chat, allowed actions, action and seconds."""
    *shown, task_id = random.Random(0).sample(env.unwrapped.task_ids, 3)
    memory = tuple(demonstration(env, each) for each in shown)
    chats, generate = [], model.generate
    model.generate = lambda chat, **options: chats.append(chat) or generate(chat, **options)
    actor = LanguageModelActor(model, env.unwrapped.action_syntax)
    seen, _ = env.reset(options={"task_id": task_id})
    history, steps = [], []
    for _ in range(STEPS):
        decision, took = timed(actor, {**seen, "memory": memory}, history, 0)
        steps.append((chats[-1], seen["actions"], decision.action, took))
        history.append(Step(seen["observation"], seen["actions"], decision.action))
        seen, *_ = env.step(decision.action)
    return steps


def episode(plain: Plain, dtype: str, env: Any, cache: Path, stride: int) -> Iterator[Figure]:
    settings = {"cache_dir": cache, "device": "cpu", "dtype": dtype}
    steps = play(env, load_model(f"hf:{NAME}", **settings))
    ours = sum(took for *_, took in steps)
    sample = steps[(stride - 1) // 2 :: stride]
    afresh = [timed(plain.act, chat, allowed) for chat, allowed, *_ in sample]
    theirs = statistics.fmean(took for _, took in afresh) * STEPS
    same = sum(step[2] == action for step, (action, _) in zip(sample, afresh, strict=True))
    yield Figure(f"ALFWorld episode in {dtype}", ours, "s")
    yield Figure(f"ALFWorld episode in {dtype}, faster than afresh", theirs / ours, "times")
    yield Figure(f"Same action in {dtype}", same, f"of {len(sample)}")
    with metered("acting") as meter:
        play(env, load_model(f"hf:{NAME}", **settings))
    yield Figure(f"Model calls when it is repeated in {dtype}", meter.paid_calls, "calls")


def throughput(cache: Path) -> Iterator[Figure]:
    with slow_server_url() as url:
        model = load_model("openai:mock", base_url=url, cache_dir=cache)
        model.generate("Warm up.")

        def rate(threads: int, count: int) -> float:
            prompts = [f"{threads} {number} {question(number)[0]}" for number in range(count)]
            with ThreadPoolExecutor(threads) as pool:
                return count / seconds(lambda: list(pool.map(model.generate, prompts)))

        alone, together = rate(1, 20), rate(32, 640)
    yield Figure("Requests, 32 at once", together, "a second")
    yield Figure("Throughput of 32 at once, over one at a time", together / alone, "times")


def run(stride: int = 10) -> Iterator[Figure]:
    yield from against_a_padded_batch(NAME, "cpu", "float32", repeats=2)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        yield from throughput(folder / "replies")
        with tarfile.open(reference() / "alfworld" / "games_put.tar.xz") as archive:
            archive.extractall(folder / "games", filter="data")
        env = gym.make("ALFWorld-v0", split="test", data_dir=folder / "games")
        for dtype in PROMPTS:
            plain = Plain(dtype)
            yield from score_labels(plain, dtype)
            yield from episode(plain, dtype, env, folder / "replies", stride)


if __name__ == "__main__":
    show(run(*map(int, sys.argv[1:])))
