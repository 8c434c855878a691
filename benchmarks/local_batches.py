"""32 concurrent requests to a local model, beside one padded batch in plain Transformers.

``python -m benchmarks.local_batches cuda`` (or ``cpu``) uses random weights in the shape of Llama
3.2 1B, so it downloads nothing. `bench_models` makes the same comparison with a small real model.
"""

import random
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import tokenizers
import torch
import transformers

from jc_envs.agents import load_model

from .measure import Figure, seconds, show

REQUESTS = 32
WORDS = "tell a long story about the old red house near our river and its seven quiet cats".split()  # noqa: SIM905
ONE_BILLION = {
    "vocab_size": 128_256,
    "hidden_size": 2048,
    "intermediate_size": 8192,
    "num_hidden_layers": 16,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
    "max_position_embeddings": 8192,
    "tie_word_embeddings": True,
}
# The number type, the most words in a prompt, and the rounds that are timed.
CASES = {
    "cuda": [("bfloat16", 128, 5), ("bfloat16", 1024, 5), ("float32", 128, 5)],
    "cpu": [("float32", 128, 2)],
}


def save_random_model(folder: str, device: str) -> None:
    torch.manual_seed(0)
    with torch.device(device):
        network = transformers.LlamaForCausalLM(transformers.LlamaConfig(**ONE_BILLION))
    network.bfloat16().save_pretrained(folder)
    words = ["<pad>", "<s>", "</s>", *WORDS]
    words += [f"w{number}" for number in range(len(words), ONE_BILLION["vocab_size"])]
    own = tokenizers.Tokenizer(tokenizers.models.WordLevel({w: n for n, w in enumerate(words)}))
    own.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    transformers.PreTrainedTokenizerFast(
        tokenizer_object=own,
        pad_token="<pad>",
        eos_token="</s>",
        chat_template="{% for turn in messages %}{{ turn.content }} {% endfor %}",
    ).save_pretrained(folder)


def chats(seed: int, words: int) -> list[Any]:
    """Chats of 75% to 100% of `words`. They part at once, so that reuse does not help."""
    chance = random.Random(seed)
    lengths = [chance.randint(words * 3 // 4, words) - len(WORDS) for _ in range(REQUESTS)]
    return [
        [
            {"role": "system", "content": " ".join(chance.choices(WORDS, k=length))},
            {"role": "user", "content": " ".join(WORDS)},
        ]
        for length in lengths
    ]


def ours(model: Any, threads: int, length: int, asked: Sequence[Any]) -> list[str]:
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(partial(model.generate, max_tokens=length), asked))


def padded_batch(name: str, device: str, dtype: str) -> Callable[[int, Sequence[Any]], list[str]]:
    tokenizer = transformers.AutoTokenizer.from_pretrained(name, padding_side="left")
    network = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=dtype).to(device)

    def answer(length: int, asked: Sequence[Any]) -> list[str]:
        inputs = tokenizer.apply_chat_template(
            list(asked), add_generation_prompt=True, padding=True, return_tensors="pt"
        ).to(device)
        out = network.generate(**inputs, max_new_tokens=length, pad_token_id=tokenizer.pad_token_id)
        replies = out[:, inputs["input_ids"].shape[1] :]
        return [text.strip() for text in tokenizer.batch_decode(replies, skip_special_tokens=True)]

    return answer


def against_a_padded_batch(
    name: str, device: str, dtype: str, words: int = 32, length: int = 16, repeats: int = 5
) -> Iterator[Figure]:
    model = load_model(f"hf:{name}", cache=False, device=device, dtype=dtype)
    ways = {"ours": partial(ours, model, REQUESTS), "plain": padded_batch(name, device, dtype)}
    times: dict[str, list[float]] = {way: [] for way in ways}
    replies: dict[str, list[str]] = {way: [] for way in ways}
    for seed in range(repeats + 1):  # The first round warms up.
        for way, answer in ways.items():
            kept, asked = replies[way], chats(seed, words)
            times[way].append(seconds(lambda: kept.extend(answer(length, asked))))  # noqa: B023
    took, theirs = (sum(times[way][1:]) / repeats for way in ways)
    case = f"{dtype}, {words} words in and {length} tokens out"
    yield Figure(f"{case}: {REQUESTS} requests at once", REQUESTS / took, "a second")
    yield Figure("  against one padded batch", theirs / took, "of its throughput")
    same = sum(map(str.__eq__, *replies.values()))
    yield Figure("  the same reply as there", same, f"of {len(replies['ours'])}")


def one_at_a_time(name: str, device: str, dtype: str, words: int, length: int = 32) -> Figure:
    """This needs nothing that the first release lacks, so that it can be timed alike."""
    model = load_model(f"hf:{name}", cache=False, device=device, dtype=dtype)
    ours(model, 1, length, chats(-1, words)[:2])
    took = seconds(lambda: ours(model, 1, length, chats(-2, words)[:8]))
    return Figure("  one at a time", 8 / took, "a second")


def same_as_alone(name: str, device: str, dtype: str, words: int, length: int = 32) -> Figure:
    settings: dict[str, Any] = {"cache": False, "device": device, "dtype": dtype}
    asked = chats(-3, words)
    together = ours(load_model(f"hf:{name}", **settings), REQUESTS, length, asked)
    alone = ours(load_model(f"hf:{name}", prefix_tokens=0, **settings), 1, length, asked)
    same = sum(map(str.__eq__, together, alone))
    return Figure("  the same reply as alone", same, f"of {REQUESTS} ({len(set(alone))} distinct)")


def run(device: str = "cuda") -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        save_random_model(folder, device)
        for dtype, words, repeats in CASES[device]:
            yield from against_a_padded_batch(folder, device, dtype, words, 32, repeats)
            yield one_at_a_time(folder, device, dtype, words)
            yield same_as_alone(folder, device, dtype, words)


if __name__ == "__main__":
    show(run(*sys.argv[1:]))
