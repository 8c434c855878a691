"""The audit's own time and memory at its largest size, and at a tenth of it."""

import json
import resource
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from jc_envs import Record
from jc_envs.agents import audit_memory

from .measure import Figure
from .stale_stores import StaleStore


def own_seconds(records: int, cases: int, retrieval: str) -> float:
    """CPU time, less that of the agent and its retriever. Every stale record must be found."""
    store, theirs = StaleStore(0, size=records, questions=cases), 0.0

    def search(question: str, records: Sequence[Record]) -> list[Record]:
        nonlocal theirs
        started = time.thread_time()
        found = store.search(question, records)
        theirs += time.thread_time() - started
        return found

    def answer(records: Sequence[Record], question: str) -> str:
        shown = search(question, records) if retrieval == "whole file" else records
        return store.answer(shown, question)

    options = {"--retrieve": {"retrieve": search}, "--top-k": {"top_k": 8}, "whole file": {}}
    with tempfile.TemporaryDirectory() as name:
        path, out = store.write(Path(name)), Path(name) / "cleaned.json"
        started = time.process_time()
        audit = audit_memory(path, store.cases, decide=answer, out=out, **options[retrieval])
        json.loads(audit.to_json())
        spent = time.process_time() - started
    assert set(audit.harmful) == store.stale
    return spent - theirs


def run() -> Iterator[Figure]:
    own_seconds(500, 40, "--top-k")  # Imports are no part of the ratio.
    for retrieval in ("--retrieve", "--top-k", "whole file"):
        small, large = own_seconds(2_000, 50, retrieval), own_seconds(20_000, 500, retrieval)
        yield Figure(f"20,000 records and 500 cases, {retrieval}", large, "CPU s")
        yield Figure(f"the same over 2,000 and 50, {retrieval}", large / small, "times")
    yield Figure("peak memory", resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024, "MB")
