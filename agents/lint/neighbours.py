"""The pairs of records that are alike enough to be worth a closer look."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from jc_envs._util.encoders import encodable, using_encoder
from jc_envs.errors import MissingExtraError

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
TEXTS_AT_ONCE = 256
LETTER_GROUPS = 1024


def embed(
    texts: Sequence[str], advance: Callable[[int], None] = lambda done: None
) -> NDArray[np.float32]:
    """One row of length 1 for each text."""
    parts = []
    for start in range(0, len(texts), TEXTS_AT_ONCE):
        batch = [encodable(text) for text in texts[start : start + TEXTS_AT_ONCE]]
        try:
            with using_encoder("SentenceTransformer", ENCODER) as encoder:
                rows = encoder.encode(batch, normalize_embeddings=True, show_progress_bar=False)
        except MissingExtraError:
            rows = _by_spelling(batch)
        parts.append(rows)
        advance(len(batch))
    return np.concatenate(parts) if parts else np.empty((0, 0), np.float32)


def _by_spelling(texts: Sequence[str]) -> NDArray[np.float32]:
    """The base install has no encoder, and can still pair records for a model on a server."""
    from sklearn.feature_extraction.text import HashingVectorizer

    counter = HashingVectorizer(analyzer="char_wb", ngram_range=(3, 3), n_features=LETTER_GROUPS)
    return np.asarray(counter.transform(texts).toarray(), np.float32)


def nearest_pairs(vectors: NDArray[np.float32], count: int) -> dict[tuple[int, int], float]:
    """The similarity of each row to its `count` nearest others, by the two rows' numbers."""
    count = min(count, len(vectors) - 1)
    pairs: dict[tuple[int, int], float] = {}
    # A block at a time, since the whole table of 20,000 records would take 1.6 GB.
    for start in range(0, len(vectors), TEXTS_AT_ONCE):
        block = vectors[start : start + TEXTS_AT_ONCE] @ vectors.T
        for row, similarities in enumerate(block, start):
            similarities[row] = -np.inf
            for other in np.argpartition(-similarities, count)[:count].tolist():
                pairs[min(row, other), max(row, other)] = float(similarities[other])
    return dict(sorted(pairs.items()))
