"""How similar stored texts are to a query: by their words, or by a sentence encoder."""

import functools
import itertools
import math
import re
import unicodedata
from abc import ABC, abstractmethod
from array import array
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from jc_envs import Model, UsageError
from jc_envs._util.encoders import encodable, using_encoder
from jc_envs._util.seeding import stable_seed

__all__ = ["make_embedder", "similarities"]

Floats = NDArray[np.float64]
Embed = Callable[[Sequence[str]], NDArray[np.float32]]
HASHED_DIMENSIONS = 1024
ENCODER_PREFIX = "sentence-transformers:"

# Chinese and Japanese have no spaces, so each of their characters counts as a word.
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W_{_UNSPACED}]+")


def words(text: str) -> list[str]:
    """The words of a text, without case."""
    return _WORD.findall(unicodedata.normalize("NFKC", text).casefold())


@functools.lru_cache(maxsize=2048)
def _terms(text: str) -> Mapping[str, float]:
    """Words and pairs of neighbouring words, with dampened counts."""
    found = words(text)
    counts = Counter([*found, *map(" ".join, itertools.pairwise(found))])
    return {term: 1 + math.log(count) for term, count in counts.items()}


class Index(ABC):
    """A growing list of texts. Equal texts are indexed once."""

    def __init__(self) -> None:
        self._row_of: dict[str, int] = {}
        self._rows = array("q")

    def add(self, text: str) -> None:
        if text not in self._row_of:
            self._add_distinct(text)
            self._row_of[text] = len(self._row_of)
        self._rows.append(self._row_of[text])

    def similarities(self, query: str) -> Floats:
        """One number in [0, 1] for each text, in the order of adding."""
        if not self._rows:
            return np.zeros(0)
        # Rounding makes ties of values that differ only by the order of a sum.
        distinct: Floats = self._cosines(query).clip(0, 1).round(6)
        return distinct.take(np.asarray(self._rows))

    @abstractmethod
    def _add_distinct(self, text: str) -> None: ...

    @abstractmethod
    def _cosines(self, query: str) -> Floats: ...


class LexicalIndex(Index):
    """The cosine of TF-IDF vectors over words and word pairs."""

    def __init__(self) -> None:
        super().__init__()
        self._column_of: dict[str, int] = {}
        self._texts_with = array("i")
        self._starts = array("i", [0])
        self._columns = array("i")
        self._counts = array("d")
        self._weighted: tuple[Any, Floats, Floats] | None = None

    def _add_distinct(self, text: str) -> None:
        for term, count in _terms(text).items():
            column = self._column_of.setdefault(term, len(self._column_of))
            if column == len(self._texts_with):
                self._texts_with.append(0)
            self._texts_with[column] += 1
            self._columns.append(column)
            self._counts.append(count)
        self._starts.append(len(self._columns))
        self._weighted = None

    def _idf(self, texts_with: Any) -> Any:
        return 1 + np.log((1 + len(self._row_of)) / (1 + texts_with))

    def _weigh(self) -> tuple[Any, Floats, Floats]:
        """The counts, each term's weight and each text's length. A new text changes them all."""
        from scipy.sparse import csr_array

        idf = self._idf(np.array(self._texts_with))
        counts = np.array(self._counts)
        layout = np.array(self._columns), np.array(self._starts)
        shape = len(self._row_of), len(idf)
        lengths = np.sqrt(csr_array((counts**2, *layout), shape=shape) @ idf**2)
        return csr_array((counts, *layout), shape=shape), idf, lengths

    def _cosines(self, query: str) -> Floats:
        counts, idf, lengths = self._weighted = self._weighted or self._weigh()
        vector = np.zeros(len(idf))
        squared_length, unseen = 0.0, float(self._idf(0))
        for term, count in _terms(query).items():
            column = self._column_of.get(term)
            weight = unseen if column is None else idf.item(column)
            squared_length += (count * weight) ** 2
            if column is not None:
                vector[column] = count * weight**2
        cosines: Floats = counts @ vector / np.maximum(lengths * math.sqrt(squared_length), 1e-12)
        return cosines


@functools.lru_cache(maxsize=4096)
def _embed(name: str, text: str) -> NDArray[np.float32]:
    # One text at a time: in a batch, the padding would change the last digits.
    with using_encoder("SentenceTransformer", name) as encoder:
        vector = encoder.encode(encodable(text), normalize_embeddings=True, show_progress_bar=False)
    return np.asarray(vector, dtype=np.float32)


class EncoderIndex(Index):
    """The cosine of a sentence-transformers model's embeddings."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self._name = name
        self._vectors = array("f")

    def _add_distinct(self, text: str) -> None:
        self._vectors.frombytes(_embed(self._name, text).tobytes())

    def _cosines(self, query: str) -> Floats:
        vectors = np.frombuffer(self._vectors, np.float32).reshape(len(self._row_of), -1)
        cosines: Floats = (vectors @ _embed(self._name, query)).astype(np.float64)
        return cosines


def make_index(retrieval: str = "lexical") -> Index:
    """An empty index: ``lexical`` or ``sentence-transformers:NAME``."""
    if retrieval == "lexical":
        return LexicalIndex()
    if retrieval.startswith(ENCODER_PREFIX) and retrieval != ENCODER_PREFIX:
        return EncoderIndex(retrieval.removeprefix(ENCODER_PREFIX))
    raise UsageError(
        f"Unknown retrieval {retrieval!r}. Give 'lexical', or an encoder such as "
        f"'{ENCODER_PREFIX}sentence-transformers/all-MiniLM-L6-v2'"
    )


def similarities(query: str, texts: Iterable[str], retrieval: str = "lexical") -> list[float]:
    """How similar each text is to the query, from 0 to 1."""
    index = make_index(retrieval)
    for text in texts:
        index.add(text)
    return [float(value) for value in index.similarities(query)]


def _hashed(texts: Sequence[str]) -> NDArray[np.float32]:
    rows = np.zeros((len(texts), HASHED_DIMENSIONS), np.float32)
    for row, text in zip(rows, texts, strict=True):
        for term, count in (_terms(text) or {"": 1.0}).items():
            row[stable_seed(term) % HASHED_DIMENSIONS] += count
        row /= np.linalg.norm(row)
    return rows


def make_embedder(retrieval: str = "lexical", model: Model | None = None) -> Embed:
    """A function from texts to an array with one row of length 1 for each.

    It is the encoder that `retrieval` names, else the model's ``embed``; calls to these are cached
    and counted. With neither, it hashes words and word pairs, and needs no download.
    """
    if retrieval.startswith(ENCODER_PREFIX):
        from .models import load_embedder

        return load_embedder(retrieval)
    return getattr(model, "embed", _hashed)
