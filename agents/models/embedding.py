"""Embeddings from a server or from sentence-transformers, cached and counted like replies."""

import base64
import threading
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import JsonValue

from jc_envs import UsageError
from jc_envs._util.interruption import Interruptible
from jc_envs.errors import require

from .backend import Reply, Request
from .call_budget import CallBudget
from .caller import Caller
from .checkpoint import loading
from .settings import ModelSettings

DEFAULT_EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"
TEXTS_PER_CALL = 64
_local_lock = threading.Lock()


class Embedder:
    """Turns texts into rows of length 1. It is thread-safe, and light to pickle."""

    def __init__(self, caller: Caller) -> None:
        self._caller = caller

    @classmethod
    def local(cls, name: str, settings: ModelSettings, budget: CallBudget) -> Self:
        return cls(Caller.of(LocalEmbeddings(name, settings.device), settings, budget))

    def __call__(self, texts: Sequence[str]) -> NDArray[np.float32]:
        if isinstance(texts, str) or not all(isinstance(text, str) for text in texts):
            raise UsageError(f"texts is {texts!r:.80}. Give a list of strings.")
        # Servers refuse an empty text, and half of a surrogate pair.
        sendable = [text.encode(errors="replace").decode() or " " for text in texts]
        parts = []
        for start in range(0, len(sendable), TEXTS_PER_CALL):
            batch = tuple(sendable[start : start + TEXTS_PER_CALL])
            packed = self._caller.ask(Request((), 0, embedded=batch)).text or ""
            parts.append(np.frombuffer(base64.b64decode(packed), "<f4").reshape(len(batch), -1))
        return np.concatenate(parts) if parts else np.empty((0, 0), np.float32)


def embedded(vectors: ArrayLike, tokens: int) -> Reply:
    """The reply that holds these vectors."""
    rows = np.asarray(vectors, np.float64)
    rows /= np.linalg.norm(rows, axis=1, keepdims=True).clip(min=1e-12)
    packed = base64.b64encode(rows.astype("<f4").tobytes()).decode()
    return Reply(text=packed, prompt_tokens=tokens, reply_tokens=0)


class LocalEmbeddings:
    """Copies in one process share the weights, which are read at the first call."""

    def __init__(self, name: str, device: str) -> None:
        self._place = name, None if device == "auto" else device
        self.identity = {"name": f"sentence-transformers:{name}"}
        self.reply_settings: dict[str, JsonValue] = {}

    def answer(self, request: Request, seed: int, call: Interruptible) -> Reply:
        texts = list(request.embedded or ())
        with _local_lock:
            model = _load(*self._place)
            read = model.tokenizer(texts, truncation=True, max_length=model.max_seq_length)
            vectors = model.encode(texts, show_progress_bar=False)
        return embedded(vectors, sum(map(len, read["input_ids"])))


@lru_cache(maxsize=2)
def _load(name: str, device: str | None) -> Any:
    library = require("sentence_transformers", "hf")
    with loading(name):
        return library.SentenceTransformer(name, device=device)
