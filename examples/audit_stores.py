"""Audit a Mem0 store and a LangGraph store, and delete the harmful records through their APIs.

It needs the `mem0` and `langgraph` extras. So that it runs offline, the agent is a rule and the
embedder counts words: put your own in their places.
"""

import json
import os
import re
import tempfile
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from jc_envs import Record
from jc_envs.agents import audit_memory

FACTS = [
    "Ann lives in Porto.",
    "Ann moved, and now lives in Oslo.",
    "Ann eats no meat.",
    "Ann flies with Aurora Air.",
    "Bo lives in Lima.",
]
CASES = [
    {"question": "Ann lives where?", "expect": {"contains": "Oslo"}},
    {"question": "Bo lives where?", "expect": {"contains": "Lima"}},
    {"question": "Ann eats what?", "expect": {"contains": "no meat"}},
]
DIMENSIONS = 256


def words(text: str) -> list[str]:
    return re.findall(r"\w+", text.lower())


def embed(text: str) -> list[float]:
    slots = [zlib.crc32(word.encode()) % DIMENSIONS for word in words(text)]
    return [float(slots.count(slot)) for slot in range(DIMENSIONS)]


def answer(records: Sequence[Record], question: str) -> str:
    """Repeat the first record that has the question's subject and verb."""
    subject, verb, _ = words(question)
    fitting = (r.text for r in records if {subject, verb} <= set(words(r.text)))
    return next(fitting, "I do not know.")


def find_harmful(export: Any, ranked_ids: Callable[[str], list[str]]) -> list[str]:
    def search(question: str, records: Sequence[Record]) -> list[str]:
        # The store still holds what the audit has set aside, so ask for more, and filter.
        given = {record.id for record in records}
        return [id for id in ranked_ids(question) if id in given]

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "export.json"
        path.write_text(json.dumps(export), encoding="utf-8")
        audit = audit_memory(path, CASES, decide=answer, retrieve=search, top_k=3, workers=1)
    print(audit, end="\n\n")
    return audit.harmful


def clean_mem0(memory: Any, user: str) -> None:
    # Without top_k, Mem0 gives 20 records.
    everything = {"filters": {"user_id": user}, "top_k": 20_000}

    def ranked_ids(question: str) -> list[str]:
        return [found["id"] for found in memory.search(question, **everything)["results"]]

    for id in find_harmful(memory.get_all(**everything), ranked_ids):
        memory.delete(id)


def clean_langgraph(store: Any, namespace: tuple[str, ...]) -> None:
    def items(query: str | None) -> list[Any]:
        # A search takes the namespace for a prefix, and a deletion does not.
        found = store.search(namespace, query=query, limit=20_000)
        return [item for item in found if item.namespace == namespace]

    def ranked_ids(question: str) -> list[str]:
        return [item.key for item in items(question)]

    export = [item.dict() for item in items(None)]
    for key in find_harmful(export, ranked_ids):
        store.delete(namespace, key)


def demo_mem0(folder: str) -> Any:
    os.environ |= {"MEM0_TELEMETRY": "False", "MEM0_DIR": folder}
    from mem0 import Memory
    from mem0.utils import spacy_models

    unused = {"provider": "openai", "config": {"api_key": "unused"}}
    vectors = {"path": ":memory:", "embedding_model_dims": DIMENSIONS}
    memory = Memory.from_config(
        {
            "llm": unused,
            "embedder": unused,
            "vector_store": {"provider": "qdrant", "config": vectors},
            "history_db_path": ":memory:",
        }
    )
    memory.embedding_model = SimpleNamespace(embed=lambda text, memory_action=None: embed(text))
    # Where spaCy or fastembed is installed, Mem0 would download a model for it.
    spacy_models._load_failed_full = spacy_models._load_failed_lemma = True
    memory.vector_store._bm25_encoder = False
    for fact in FACTS:
        memory.add(fact, user_id="demo", infer=False)
    return memory


def demo_langgraph() -> Any:
    from langgraph.store.memory import InMemoryStore

    store = InMemoryStore(index={"dims": DIMENSIONS, "embed": lambda texts: [*map(embed, texts)]})
    for number, fact in enumerate(FACTS):
        store.put(("demo",), f"fact-{number}", {"content": fact})
    return store


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        memory = demo_mem0(home)
        clean_mem0(memory, "demo")
        left = memory.get_all(filters={"user_id": "demo"})["results"]
        print("Mem0 now holds:", sorted(found["memory"] for found in left), end="\n\n")
    store = demo_langgraph()
    clean_langgraph(store, ("demo",))
    print("LangGraph now holds:", sorted(item.value["content"] for item in store.search(("demo",))))
