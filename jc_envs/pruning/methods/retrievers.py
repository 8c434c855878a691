"""Keeping the K records that score best for the question. No reader is called."""

from collections.abc import Callable
from functools import partial

import numpy as np

from jc_envs import UsageError
from jc_envs.errors import require
from jc_envs.registry import Part

from .. import scoring
from ..probe import Probe
from . import ReadyPruner


def _retrieve(score: Callable[..., scoring.Scores], count: int, probe: Probe, k: int) -> int:
    if not probe.records:
        return probe.full
    scores = score(probe.question, probe.texts)
    probe.relevance = scores.tolist()
    return probe.subset(np.argsort(-scores, kind="stable")[:count].tolist())


def _make(name: str, score: Callable[..., scoring.Scores], argument: str) -> ReadyPruner:
    count, _, model = argument.partition(":")
    if not (count.isdecimal() and len(count) < 10 and int(count)) or (model and name == "bm25"):
        raise UsageError(
            f"{name}:{argument:.40} names no number of records. Give 1 or more, as in {name}:5."
        )
    if name != "bm25":
        require("sentence_transformers", "hf")
    return ReadyPruner(
        partial(_retrieve, partial(score, model=model) if model else score, int(count))
    )


PARTS = tuple(
    Part(name, f"keeps the K best records by {how}", partial(_make, name, score), "K")
    for name, score, how in (
        ("bm25", scoring.bm25, "the question's words"),
        ("dense", scoring.dense, "embeddings; dense:K:MODEL names the encoder"),
        ("rerank", scoring.rerank, "a cross-encoder; rerank:K:MODEL names it"),
    )
)
