"""A causal language model that never encodes a start that it has recently seen."""

import copy
import inspect
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch
import transformers
from transformers.cache_utils import DynamicCache, DynamicLayer, DynamicSlidingWindowLayer

from jc_envs import ModelUnavailableError, UsageError

from .checkpoint import Checkpoint, Tokens, loading

MOST_PREFIXES = 16


@dataclass(frozen=True, eq=False)
class _Prefix:
    tokens: Tokens
    cache: Any


class Network:
    """The weights, and the keys and values of recent prompts. Use it inside `reserved`."""

    loader: Any = transformers.AutoModelForCausalLM

    def __init__(self, checkpoint: Checkpoint, device: str, dtype: str) -> None:
        transformers.utils.logging.disable_progress_bar()  # type: ignore[no-untyped-call]
        with loading(checkpoint.source):
            self._model: Any = self.loader.from_pretrained(
                checkpoint.source, revision=checkpoint.revision, device_map=device, dtype=dtype
            )
        ends = self._model.generation_config.eos_token_id
        self.end_tokens: set[int] = {ends} if isinstance(ends, int) else set(ends or ())
        self._lock = threading.Lock()
        self._prefix_tokens = 0
        # A recurrent layer has one state for all that it has read, which cannot be cut back.
        self._can_rewind = all(
            type(layer) in (DynamicLayer, DynamicSlidingWindowLayer)
            for layer in DynamicCache(config=self._model.config).layers
        )
        # Transformers renamed the argument within version 5, and ignores a name it does not know.
        takes = inspect.signature(self._model.forward).parameters
        self._cache_name = "cache" if "cache" in takes else "past_key_values"
        self._can_rewind &= self._cache_name in takes
        self._prefixes: list[_Prefix] = []  # The most recently used comes last.

    @contextmanager
    def reserved(self, prefix_tokens: int) -> Iterator[None]:
        """Take the model for one call, which keeps up to `prefix_tokens` for later ones."""
        with self._lock:
            self._prefix_tokens = prefix_tokens
            if not prefix_tokens:
                self._prefixes = []
            try:
                yield
            except torch.OutOfMemoryError:
                self._prefixes = []
                raise ModelUnavailableError(
                    "The GPU ran out of memory. Use fewer --workers, or lower prefix_tokens."
                ) from None

    @torch.inference_mode()
    def log_probabilities(
        self, prompt: Tokens, written: Tokens, last: int = 1, *, reuse: bool
    ) -> torch.Tensor:
        """The distribution of the next token after each of the `last` tokens."""
        rows = torch.log_softmax(self._logits(prompt, written, last, reuse).float(), dim=-1).cpu()
        if rows.isnan().any():
            raise UsageError(
                f"The model's scores are not numbers in {self._model.dtype}. "
                'Set dtype = "bfloat16" or "float32".'
            )
        return rows

    def _logits(self, prompt: Tokens, written: Tokens, last: int, reuse: bool) -> torch.Tensor:
        tokens = prompt + written
        shared, cache = self._take_start(tokens, last) if reuse else (0, None)
        if cache is None and self._can_rewind:
            cache = DynamicCache()  # With no config, sliding-window layers keep every token too.
        output = self._model(
            torch.tensor([tokens[shared:]], device=self._model.device),
            use_cache=True,
            logits_to_keep=last,
            **{self._cache_name: cache},
        )
        if (cache := output.get(self._cache_name)) is not None:
            self._keep(_Prefix(tokens, cache))
        logits: torch.Tensor = output.logits[0, -last:]
        return logits

    def _keep(self, newest: _Prefix) -> None:
        """Drop what the newest prefix covers, and then what was used longest ago."""
        kept = [p for p in self._prefixes if p.tokens != newest.tokens[: len(p.tokens)]]
        kept = [*kept[1 - MOST_PREFIXES :], newest]
        while len(kept) > 1 and sum(len(prefix.tokens) for prefix in kept) > self._prefix_tokens:
            del kept[0]
        self._prefixes = kept

    def _take_start(self, tokens: Tokens, last: int) -> tuple[int, Any]:
        """The length and the cache of the longest known start that leaves `last` tokens to run."""
        if not self._can_rewind:
            if last == 1 and self._prefixes and self._prefixes[-1].tokens == tokens[:-1]:
                return len(tokens) - 1, self._prefixes.pop().cache
            return 0, None
        lengths = {p: shared_length(p.tokens, tokens[:-last]) for p in reversed(self._prefixes)}
        if not any(lengths.values()):
            return 0, None
        best = max(lengths, key=lengths.__getitem__)
        self._prefixes.remove(best)
        self._prefixes.append(best)
        # Layers replace their tensors and never write into them, so a shallow copy is enough.
        cache = copy.copy(best.cache)
        cache.layers = [copy.copy(layer) for layer in cache.layers]
        if surplus := len(best.tokens) - lengths[best]:
            cache.crop(-surplus)
        return lengths[best], cache


def shared_length(first: Tokens, second: Tokens) -> int:
    pairs = enumerate(zip(first, second, strict=False))
    return next((place for place, (a, b) in pairs if a != b), min(len(first), len(second)))
