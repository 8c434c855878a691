"""An inverted index on disk, ranked by BM25 with Lucene 8's arithmetic.

A term is known by a 64-bit hash, so neither writing nor searching holds a vocabulary in memory.
"""

import hashlib
import math
from array import array
from collections import Counter
from functools import lru_cache
from itertools import chain
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from .._util.progress import progress
from .analysis import terms
from .arrays import append, mapped

K1 = np.float32(0.9)
B = np.float32(0.4)
MOST_RESULTS = 50
POSTINGS_IN_MEMORY = 1_000_000
_BUCKET_BITS = 6
_POSTING = np.dtype([("term", "<u8"), ("document", "<u4"), ("count", "<u4")])
_LONGEST_CACHED_WORD = 100


def _hashes(word: str) -> tuple[int, ...]:
    digests = (hashlib.blake2b(term.encode(), digest_size=8).digest() for term in terms(word))
    return tuple(map(int.from_bytes, digests))


_cached_hashes = lru_cache(maxsize=2**17)(_hashes)


def _count_terms(text: str) -> Counter[int]:
    # No term spans a space, and most words have been seen before.
    return Counter(
        chain.from_iterable(
            [
                _cached_hashes(word) if len(word) < _LONGEST_CACHED_WORD else _hashes(word)
                for word in text.lower().split(" ")
            ]
        )
    )


def _stored_length(length: int) -> int:
    """Lucene keeps a document's length in one byte: above 24, only four bits of it."""
    dropped = max(max(length - 24, 0).bit_length() - 4, 0)
    return 24 + ((length - 24) >> dropped << dropped)


class SearchWriter:
    """Spills postings into buckets by term, and sorts one bucket at a time."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._lengths = array("I")
        self._terms, self._documents, self._counts = array("Q"), array("I"), array("I")

    def add(self, text: str) -> None:
        counts = _count_terms(text)
        self._terms.extend(counts)
        self._counts.extend(counts.values())
        self._documents.extend([len(self._lengths)] * len(counts))
        self._lengths.append(counts.total())
        if len(self._terms) >= POSTINGS_IN_MEMORY:
            self._spill()

    def finish(self) -> None:
        self._spill()
        lengths = np.array([_stored_length(length) for length in self._lengths], np.float32)
        with_terms = np.count_nonzero(lengths)
        average = np.float32(sum(self._lengths) / with_terms if with_terms else 1)
        inverse_norms = 1 / (K1 * ((1 - B) + B * lengths / average))
        written = 0
        with progress("Sorting WebShop's index", 2**_BUCKET_BITS) as advance:
            for bucket in range(2**_BUCKET_BITS):
                postings = np.fromfile(self._bucket(bucket), _POSTING)
                self._bucket(bucket).unlink()
                postings = postings[np.argsort(postings["term"], kind="stable")]
                distinct, starts, sizes = np.unique(
                    postings["term"], return_index=True, return_counts=True
                )
                documents, counts = postings["document"], postings["count"].astype(np.float32)
                idfs = [math.log(1 + (with_terms - n + 0.5) / (n + 0.5)) for n in sizes.tolist()]
                append(self._folder / "terms", distinct, "<u8")
                append(self._folder / "term-idfs", idfs, "<f4")
                append(self._folder / "term-starts", starts + written, "<i8")
                append(self._folder / "posting-documents", documents, "<u4")
                divisors = 1 + counts * inverse_norms[documents]
                append(self._folder / "posting-divisors", divisors, "<f4")
                written += len(postings)
                advance()
        append(self._folder / "term-starts", [written], "<i8")
        _cached_hashes.cache_clear()

    def _bucket(self, number: int) -> Path:
        return self._folder / f"bucket-{number}"

    def _spill(self) -> None:
        columns = self._terms, self._documents, self._counts
        postings = np.empty(len(self._terms), _POSTING)
        postings["term"], postings["document"], postings["count"] = columns
        buckets = (postings["term"] >> np.uint64(64 - _BUCKET_BITS)).astype(np.uint8)
        for bucket in range(2**_BUCKET_BITS):
            append(self._bucket(bucket), postings[buckets == bucket], _POSTING)
        for column in columns:
            del column[:]


class Searcher:
    """Reads what `SearchWriter` wrote. Equal scores are ordered by the documents' `names`."""

    def __init__(self, folder: Path, names: NDArray[np.str_]) -> None:
        self._names = names
        self._terms = mapped(folder / "terms", "<u8")
        self._idfs = mapped(folder / "term-idfs", "<f4")
        self._starts = mapped(folder / "term-starts", "<i8")
        self._documents = mapped(folder / "posting-documents", "<u4")
        self._divisors = mapped(folder / "posting-divisors", "<f4")

    def search(self, query: str) -> list[int]:
        """The numbers of the best documents that have any of the query's terms."""
        counts = _count_terms(query)
        places = self._terms.searchsorted(np.array(list(counts), np.uint64)).tolist()
        documents, gains = [], []
        for place, (term, count) in zip(places, counts.items(), strict=True):
            if place < len(self._terms) and self._terms.item(place) == term:
                span = slice(self._starts.item(place), self._starts.item(place + 1))
                weight = np.float32(count * self._idfs.item(place))
                documents.append(self._documents[span])
                gains.append(weight - weight / self._divisors[span])
        if not documents:
            return []
        # Lucene scores a term in single precision, adds in double, and ranks in single.
        scores = np.bincount(
            np.concatenate(documents, dtype=np.intp), np.concatenate(gains, dtype=np.float64)
        ).astype(np.float32)
        found = np.flatnonzero(scores > 0)
        if len(found) > MOST_RESULTS:
            ranked = scores[found]
            found = found[ranked >= np.partition(ranked, -MOST_RESULTS)[-MOST_RESULTS]]
        order = np.lexsort((self._names[found], -scores[found]))
        best: list[int] = found[order[:MOST_RESULTS]].tolist()
        return best
