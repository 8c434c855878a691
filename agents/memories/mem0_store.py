"""Mem0's open-source ``Memory``, with the run's model and embedder in place of its own."""

import os
import re
from collections.abc import Callable, Sequence
from functools import cache
from types import SimpleNamespace
from typing import Any, Literal, TypeVar

from pydantic import Field, model_validator

from jc_envs import Episode, Message, Origin, Record, UsageError
from jc_envs._util.files import cache_dir
from jc_envs._util.shortening import largest, without_middle
from jc_envs.chat.lists import has_list, list_items, worth_keeping
from jc_envs.chat.structured import Structure, ask
from jc_envs.errors import require
from jc_envs.usage import count_event

from ..language.synthesis import UNUSABLE, unless_refused
from .base import shown_ids
from .library import LibraryMemory
from .published import PublishedSettings

Result = TypeVar("Result")
ROOM_FOR_MESSAGES = 1500
_DATES = re.compile(r"(## Observation Date\n)\S+(\n\n## Current Date\n)\S+")
_FIXED_DATES = r"\g<1>2025-01-01\g<2>2025-01-01"


class Mem0Settings(PublishedSettings):
    """The settings of ``mem0``.

    Attributes:
        extraction: ``facts`` is Mem0's default, whose instructions need a context of about 13,000
            tokens. ``procedure`` is its procedural memory, and ``none`` stores texts as they are.
        shown: The `top_k` of a search.
        threshold: The least score of a result.
        records_per_call: The ingested records that one ``add`` takes in.
        reply_tokens: The longest reply to an extraction.
    """

    extraction: Literal["facts", "procedure", "none"] = "facts"
    shown: int = Field(default=20, ge=1)
    threshold: float = Field(default=0.1, ge=0, le=1)
    records_per_call: int = Field(default=10, ge=1)
    reply_tokens: int = Field(default=1024, ge=1)


class ExtractedFact(Structure):
    text: str

    @model_validator(mode="before")
    @classmethod
    def _from_bare_text(cls, fact: object) -> object:
        return {"text": fact} if isinstance(fact, str) else fact


class ExtractedFacts(Structure):
    """The reply that Mem0's own instructions ask for."""

    list_field = "memory"
    memory: list[ExtractedFact]

    @classmethod
    def from_plain(cls, text: str) -> dict[str, Any] | None:
        return {"memory": list_items(text)} if has_list(text) else None


@cache
def _library() -> Any:
    """Mem0 with nothing that reaches the network, also if the user has imported it before."""
    os.environ["MEM0_TELEMETRY"] = "False"
    os.environ.setdefault("MEM0_DIR", str(cache_dir() / "mem0"))
    main: Any = require("mem0.memory.main", "mem0")
    telemetry: Any = require("mem0.memory.telemetry", "mem0")
    main.MEM0_TELEMETRY = telemetry.MEM0_TELEMETRY = False
    # Where spaCy is installed, Mem0 would download a model for it, and rank differently.
    spacy: Any = require("mem0.utils.spacy_models", "mem0")
    spacy._load_failed_full = spacy._load_failed_lemma = True
    return main


class Mem0(LibraryMemory):
    name = "mem0"
    summary = "Mem0: extracts facts from each episode or conversation, and searches them."
    settings_class = Mem0Settings
    settings: Mem0Settings
    _errors: list[Exception]
    _ingested: Sequence[str] = ()
    """The records that the call under way takes in."""

    def ingest(self, records: Sequence[Record]) -> None:
        """Add the records in order, a few at a time, as the turns of one conversation."""
        size = self.settings.records_per_call
        for batch in (records[start : start + size] for start in range(0, len(records), size)):
            self._extract([r.text for r in batch], tuple(r.id for r in batch), (), "user_id")

    def _update(self, episodes: Sequence[Episode]) -> None:
        for episode in episodes:
            self._extract([self._text_of(episode)], (episode.id,), shown_ids(episode), "agent_id")

    def _extract(
        self, texts: Sequence[str], sources: tuple[str, ...], shown: tuple[str, ...], scope: str
    ) -> None:
        kind, store = self.settings.extraction, self._opened()
        options: dict[str, Any] = {"infer": kind != "none", "run_id": "run", scope: "one"}
        if kind == "procedure":
            options |= {"memory_type": "procedural_memory", "agent_id": "one"}
        messages = [{"role": "user", "content": text} for text in texts]
        self._errors = []
        self._ingested = texts if scope == "user_id" else ()
        try:
            added = store.add(messages, **options)["results"]
        except Exception as error:
            # Mem0 refuses an empty summary.
            if self._errors:
                raise self._errors[0] from None
            if not isinstance(error, ValueError):
                raise
            added = []
            count_event(UNUSABLE)
        if self._errors:
            raise self._errors[0]
        for item in added:
            text, id = item["memory"], self._new_id("fact")
            self._keep(Origin(id, "fact", text, sources, shown, self._round), text)
            store.our_ids[item["id"]] = id

    def _generate(self, messages: list[Message], **options: Any) -> str:
        """Today's date would defeat stored replies. What does not fit loses its middle."""
        writer = self._writing(self.settings.reply_tokens)
        model, limit = writer.model, writer.max_tokens
        wants_facts = "response_format" in options
        system, *turns = (turn["content"] for turn in messages)
        text = _DATES.sub(_FIXED_DATES, "\n".join(turns))

        def chat(length: int) -> list[Message]:
            user = Message(role="user", content=without_middle(text, length))
            return [Message(role="system", content=system), user]

        def fits(length: int) -> bool:
            return model.count_tokens(chat(length)) + limit <= model.context_size

        prompt = chat(len(text))
        if not fits(len(text)):
            prompt = chat(largest(len(text), fits))
            count_event("cut_synthesis_prompts")
            if lost := sum(record not in prompt[-1]["content"] for record in self._ingested):
                count_event("cut_records", lost)
        if not wants_facts:
            return unless_refused(lambda: model.generate(prompt, max_tokens=limit)) or ""
        found = unless_refused(
            lambda: ask(
                model,
                prompt,
                ExtractedFacts,
                max_tokens=limit,
                event=UNUSABLE,
                as_json=writer.as_json,
            )
        )
        # Mem0 gets clean JSON, since it would lose the facts in any other without a word.
        facts = [fact for fact in found.memory if worth_keeping([fact.text])] if found else []
        return ExtractedFacts(memory=facts).model_dump_json()

    def _noting_errors(self, function: Callable[..., Result]) -> Callable[..., Result]:
        """Mem0 wraps or swallows errors, and an outage must never pass for an empty result."""

        def call(*arguments: Any, **options: Any) -> Result:
            try:
                return function(*arguments, **options)
            except Exception as error:
                self._errors.append(error)
                raise

        return call

    def _check(self) -> None:
        instructions = _library().ADDITIVE_EXTRACTION_PROMPT + _library().AGENT_CONTEXT_SUFFIX
        if self.model and self.settings.extraction == "facts":
            needed = self.model.count_tokens(instructions) + self.settings.reply_tokens
            needed += ROOM_FOR_MESSAGES
            if needed > self.model.context_size:
                raise UsageError(
                    f"Mem0's own instructions need a context of {needed:,} tokens, and the model's "
                    f"is {self.model.context_size:,}. Raise --context-size, or give the policy "
                    'settings = { extraction = "procedure" }.'
                )

    def close(self) -> None:
        if self._store is not None:
            self._store.close()
            self._store.vector_store.client.close()
        super().close()

    def _count(self) -> int:
        return self.settings.shown

    def _open(self, keys: dict[str, str], dimensions: int) -> Any:
        unused = {"provider": "openai", "config": {"api_key": "unused"}}
        vectors = {"path": ":memory:", "embedding_model_dims": dimensions}
        store = _library().Memory.from_config(
            {
                "llm": unused,
                "embedder": unused,
                "vector_store": {"provider": "qdrant", "config": vectors},
                "history_db_path": ":memory:",
            }
        )
        self._errors = []
        embed = self._noting_errors(self._vectors_of)
        store.llm = SimpleNamespace(generate_response=self._noting_errors(self._generate))
        store.embedding_model = SimpleNamespace(
            embed=lambda text, memory_action=None: embed([text])[0],
            embed_batch=lambda texts, memory_action=None: embed(texts),
        )
        store.vector_store._bm25_encoder = False  # Else fastembed, if there, downloads a model.
        store.our_ids = {}
        for id, text in keys.items():
            [added] = store.add(text, run_id="run", agent_id="one", infer=False)["results"]
            store.our_ids[added["id"]] = id
        return store

    def _search(self, store: Any, query: str, extra: int) -> list[Record]:
        limits = {"top_k": self.settings.shown + extra, "threshold": self.settings.threshold}
        found = store.search(query, filters={"run_id": "run"}, **limits)["results"]
        return [Record(store.our_ids[i["id"]], i["memory"], relevance=i["score"]) for i in found]
