"""How well each text suits a question. A process indexes or embeds each list of texts once."""

import re
import unicodedata
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from jc_envs._util.encoders import encodable, using_encoder
from jc_envs._util.words import has_unspaced, spaced

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"
CORPORA = 32

Scores = NDArray[np.float64]
_WORD = re.compile(r"\w+")


def words(text: str) -> list[str]:
    return _WORD.findall(text.lower())


def _character_terms(text: str) -> list[str]:
    """Chinese and Japanese have no spaces, so characters and their pairs stand in for words."""
    return words(spaced(unicodedata.normalize("NFKC", text), pairs=True))


def bm25(question: str, texts: tuple[str, ...]) -> Scores:
    """Lucene's BM25 with k1 = 1.5 and b = 0.75. A repeated word of the question counts again."""
    split = _character_terms if has_unspaced(question) else words
    index, asked = _index(texts, split), split(question)
    return index.get_scores(asked) if index and asked else np.zeros(len(texts))


@lru_cache(CORPORA)
def _index(texts: tuple[str, ...], split: Callable[[str], list[str]]) -> Any:
    import bm25s

    corpus = [split(text) for text in texts]
    if not any(corpus):
        return None
    index = bm25s.BM25(k1=1.5, b=0.75, method="lucene", dtype="float64")
    index.index(corpus, show_progress=False)
    return index


def dense(question: str, texts: tuple[str, ...], model: str = ENCODER) -> Scores:
    """The cosine of a sentence encoder's embeddings."""
    return np.asarray(_corpus_vectors(texts, model) @ _embed((question,), model)[0], np.float64)


def _embed(texts: tuple[str, ...], model: str) -> Any:
    with using_encoder("SentenceTransformer", model) as encoder:
        return encoder.encode(
            [encodable(text) for text in texts], normalize_embeddings=True, show_progress_bar=False
        )


_corpus_vectors = lru_cache(CORPORA)(_embed)


def rerank(question: str, texts: tuple[str, ...], model: str = RERANKER) -> Scores:
    """A cross-encoder's score, from reading the question and each text together."""
    return _cross_scores(question, texts, model)


# Policies play the same questions one after another, and the texts are the env's own objects.
@lru_cache(1024)
def _cross_scores(question: str, texts: tuple[str, ...], model: str) -> Scores:
    pairs = [(encodable(question), encodable(text)) for text in texts]
    with using_encoder("CrossEncoder", model) as encoder:
        # Small batches of like length waste little on padding.
        return np.asarray(encoder.predict(pairs, batch_size=4, show_progress_bar=False), np.float64)
