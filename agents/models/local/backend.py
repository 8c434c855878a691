"""The ``hf:`` back end: a model in this process, on Transformers."""

import threading
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

from pydantic import JsonValue

from jc_envs import UsageError
from jc_envs._util.encoders import loading
from jc_envs._util.interruption import Interruptible
from jc_envs.chat.tool_text import Tool, Turn, split_calls
from jc_envs.chat.wording import without_thinking
from jc_envs.errors import require

from ..backend import OPEN_ARGUMENT, Reply, Request
from ..reply_text import final_text, until_stop
from ..settings import ModelSettings
from .checkpoint import Checkpoint, Tokens, chat_tokenizer

torch = require("torch", "hf")
transformers = require("transformers", "hf")

from .batching import Batcher, Steps  # noqa: E402
from .causal import CausalNetwork  # noqa: E402
from .decoding import Decoder  # noqa: E402
from .encoder_decoder import EncoderDecoderNetwork  # noqa: E402
from .int8 import check_int8_runs_on  # noqa: E402

_batchers_lock = threading.Lock()


@lru_cache(maxsize=2)
def _shared_batcher(checkpoint: Checkpoint, device: str, dtype: str) -> Batcher:
    kind = EncoderDecoderNetwork if checkpoint.encoder_decoder else CausalNetwork
    return Batcher(kind(checkpoint, device, dtype))


class LocalBackend:
    """Copies in one process share the weights, which are read at the first call.

    Calls from several threads run as one batch.
    """

    remote = False
    weights = ""
    weights_known = True
    may_cut_prompts = False
    scores_replies = True
    concurrent = True
    exact_tokens = True
    enforces_allowed = True

    def __init__(self, name: str, settings: ModelSettings) -> None:
        if settings.base_url:
            raise UsageError(
                f"hf:{name} runs on this machine, so --base-url has no use. "
                f"To use the server, write --model openai:{name}."
            )
        self._settings = settings
        self._checkpoint = Checkpoint.find(name, settings.revision)
        with loading(name):
            config = transformers.AutoConfig.from_pretrained(
                self._checkpoint.source, revision=self._checkpoint.revision
            )
        self._checkpoint = replace(self._checkpoint, encoder_decoder=config.is_encoder_decoder)
        longest = getattr(config.get_text_config(), "max_position_embeddings", None)
        self.stated_context_size: int | None = longest
        if longest and (settings.context_size or 0) > longest:
            raise UsageError(
                f"--context-size is {settings.context_size:,}, but {name} takes at most "
                f"{longest:,} tokens. Lower it, or leave it out."
            )
        self._dtype: str = settings.dtype
        device = _device_map(settings.device)
        if self._dtype == "int8":
            check_int8_runs_on(device)
        if self._dtype == "auto":
            on_cpu = device == "cpu"
            self._dtype = str(torch.float32 if on_cpu else config.dtype or torch.float32)
            self._dtype = self._dtype.removeprefix("torch.")
        self.identity = {
            "name": f"hf:{self._checkpoint.name}",
            "revision": self._checkpoint.revision,
            "dtype": self._dtype,
        }
        self.reply_settings: dict[str, JsonValue] = settings.model_dump(
            include={"temperature", "thinking_tokens", "label_score"}
        )
        if config.is_encoder_decoder:  # Caches may hold replies of such a model's decoder alone.
            self.reply_settings["encoder_decoder"] = True
        self._batcher: Batcher | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_batcher": None}

    def count_tokens(self, messages: Sequence[Turn], tools: Sequence[Tool] = ()) -> int:
        return chat_tokenizer(self._checkpoint).count(messages, tools)

    def answer(self, request: Request, seed: int, call: Interruptible) -> Reply:
        tokenizer = chat_tokenizer(self._checkpoint)
        prompt = tokenizer.render(request.messages, request.tools or ())
        tokens = tokenizer.encode(prompt)
        batcher = self._load()
        asked = request.temperature
        decoder = Decoder(
            tokens,
            batcher.network.end_tokens | tokenizer.end_tokens,
            recheck=self._dtype == "float32",
            temperature=self._settings.temperature if asked is None else asked,
            seed=seed,
            prefix_tokens=self._settings.prefix_tokens,
        )
        fields: dict[str, Any] = {"text": None, "prompt_tokens": len(tokens)}
        run = partial(batcher.run, check=call.check)
        if request.scored is not None:
            (written,) = tokenizer.continuations(prompt, [request.scored])
            fields["log_probability"] = run(decoder.log_probability(written))
        elif request.options:
            labels = tokenizer.continuations(prompt, request.options)
            index = run(decoder.best_label(labels, mean=self._settings.label_score == "mean"))
            fields["text"], written = request.options[index], labels[index]
        elif request.allowed:
            fields["text"], written = run(self._write_allowed(decoder, prompt, request))
            fields["events"] = ("enforced_actions",)
        else:
            fields["text"], written, fields["events"] = run(self._write_freely(decoder, request))
            if request.tools:
                fields["text"], fields["tool_calls"] = split_calls(fields["text"], request.tools)
        return Reply(**fields, reply_tokens=len(written))

    def _write_allowed(
        self, decoder: Decoder, prompt: str, request: Request
    ) -> Steps[tuple[str, Tokens]]:
        tokenizer = chat_tokenizer(self._checkpoint)
        starts = [
            text.removesuffix(OPEN_ARGUMENT) + "[" if text.endswith(OPEN_ARGUMENT) else text
            for text in request.allowed
        ]
        replies = tokenizer.continuations(prompt, starts)
        index = yield from decoder.pick(replies)
        if starts[index] == request.allowed[index]:
            return starts[index], replies[index]
        closers = ("]", "\n")
        written, _ = yield from decoder.write(
            request.max_tokens - len(replies[index]),
            lambda tokens: any(mark in tokenizer.decode(tokens) for mark in closers),
            replies[index],
        )
        argument = until_stop(tokenizer.decode(written), closers).strip()
        return f"{starts[index]}{argument}]", replies[index] + written

    def _write_freely(
        self, decoder: Decoder, request: Request
    ) -> Steps[tuple[str, Tokens, tuple[str, ...]]]:
        decode = chat_tokenizer(self._checkpoint).decode

        def finished(tokens: Tokens) -> bool:
            raw = decode(tokens) if request.stop else ""
            # The final dot keeps white space at the end, which may be a stop string.
            visible = without_thinking(f"{raw}.")[:-1]
            return any(mark in visible for mark in request.stop)

        written, cut = yield from decoder.write(
            request.max_tokens + self._settings.thinking_tokens, finished
        )
        text, events = final_text(decode(written), request.stop, out_of_tokens=cut)
        return text, written, events

    def _load(self) -> Batcher:
        with _batchers_lock:
            if self._batcher is None:
                device = _device_map(self._settings.device)
                self._batcher = _shared_batcher(self._checkpoint, device, self._dtype)
            return self._batcher


def _device_map(device: str) -> str:
    """Where Transformers is to put the weights. Its ``auto`` spreads them over all GPUs."""
    has_mps = torch.backends.mps.is_available()
    gpus = torch.cuda.device_count()
    if device == "auto":
        return "auto" if gpus else "mps" if has_mps else "cpu"
    kind, _, number = device.partition(":")
    if not {"cpu": True, "mps": has_mps, "cuda": int(number or 0) < gpus}[kind]:
        raise UsageError(f'PyTorch finds no device {device!r} here. Set device = "auto".')
    return device
