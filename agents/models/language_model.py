"""The model that callers hold: a back end behind the cache, the counts and the call limit."""

import copy
import hashlib
import json
import secrets
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self

from jc_envs import Message, UsageError
from jc_envs._util.files import cache_dir
from jc_envs._util.interruption import Interruptible
from jc_envs._util.seeding import stable_seed
from jc_envs.model import Prompt
from jc_envs.usage import count_call, count_event, current_meter

from .backend import Backend, PromptTooLongError, Reply, Request
from .call_budget import CallBudget
from .reply_cache import cached_reply, decode_reply
from .settings import ModelSettings


class LanguageModel:
    """A `jc_envs.Model`, made by `load_model`. It is thread-safe, and light to pickle.

    Attributes:
        settings: What it was loaded with.
        context_size: The most tokens in a prompt and its reply, less the room for thinking.
        concurrent: Whether calls from several threads overlap, as they do on a server.
        exact_tokens: Whether `count_tokens` uses the model's tokenizer.
        enforces_allowed: Whether `generate` keeps to `allowed`.
        samples: Whether the temperature is above 0.
    """

    def __init__(self, backend: Backend, settings: ModelSettings) -> None:
        self.settings = settings
        self.context_size = backend.context_size - settings.thinking_tokens
        if self.context_size <= 0:
            raise UsageError(
                f"thinking_tokens = {settings.thinking_tokens} fills the whole context of "
                f"{backend.context_size} tokens. Lower it, or raise --context-size."
            )
        self.concurrent = backend.concurrent
        self.exact_tokens = backend.exact_tokens
        self.enforces_allowed = backend.enforces_allowed
        self.samples = settings.temperature > 0
        self._backend = backend
        self._folder = Path(settings.cache_dir or cache_dir() / "replies").expanduser().absolute()
        limit = settings.max_calls
        self._budget = None if limit is None else CallBudget(limit, self._folder)
        self._always_asks = False

    def __repr__(self) -> str:
        return f"LanguageModel({self._backend.identity['name']!r})"

    def identity(self) -> dict[str, str]:
        """The model's name and revision, for a run's record. It holds no URL, path or key."""
        return dict(self._backend.identity)

    def uncached(self) -> Self:
        """A view that asks anew every time, and stores nothing. It shares the call limit."""
        view = copy.copy(self)
        view._always_asks = True
        return view

    def count_tokens(self, prompt: Prompt) -> int:
        """The prompt's length with its chat template, which `count_tokens("")` gives alone."""
        return self._backend.count_tokens(_as_chat(prompt))

    def generate(
        self,
        prompt: Prompt,
        *,
        max_tokens: int = 256,
        stop: Sequence[str] = (),
        allowed: Sequence[str] = (),
    ) -> str:
        """The reply, without thinking text, up to the first of `stop`.

        If `enforces_allowed`, it is one of `allowed`, however long. An entry that ends in
        ``[...]`` leaves that bracket for the model to fill.
        """
        if max_tokens < 1:
            raise UsageError(f"max_tokens is {max_tokens}. Give 1 or more.")
        stop, allowed = _as_texts("stop", stop), _as_texts("allowed", allowed)
        return self._ask(Request(_as_chat(prompt), max_tokens, stop, allowed)).text or ""

    def choose(self, prompt: Prompt, options: Sequence[str]) -> str | None:
        """The option that the model prefers, or None if a server's reply names none of them.

        Of options that score the same, the earliest wins.
        """
        options = _as_texts("options", options)
        if not options:
            raise UsageError("There is nothing to choose from. Give at least one option.")
        longest = max(map(self.count_tokens, options)) - self.count_tokens("")
        return self._ask(Request(_as_chat(prompt), max(longest, 1), options=options)).text

    def repeat_agreement(
        self, prompt: Prompt, options: Sequence[str] = (), *, repeats: int = 5
    ) -> float:
        """The share of new replies to one prompt that equal the commonest. 1 is deterministic."""
        if repeats < 2:
            raise UsageError(f"repeats is {repeats}. Agreement needs 2 or more.")
        model = self.uncached()
        replies = Counter(
            model.choose(prompt, options) if options else model.generate(prompt)
            for _ in range(repeats)
        )
        return max(replies.values()) / repeats

    def _ask(self, request: Request) -> Reply:
        call = Interruptible()
        self._check_fit(request)
        meter = current_meter()
        parts = self.identity(), self._backend.reply_settings, vars(request), meter.repetition
        key = hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()
        paid = False

        def pay() -> Reply:
            nonlocal paid
            call.check()
            if self._budget:
                self._budget.spend()
            paid = True
            # The same seed twice would make a sampling model look deterministic.
            seed = secrets.randbits(63) if self._always_asks else stable_seed(key)
            return self._backend.answer(request, seed, call)

        if self._always_asks:
            reply = pay()
        elif meter.replies is not None and key in meter.replies:
            reply = decode_reply(meter.replies[key], "the run's records")
        else:
            reply = cached_reply(self._folder, key, pay) if self.settings.cache else pay()
            if meter.replies is not None:
                meter.replies[key] = reply.model_dump_json()
        count_call(reply.prompt_tokens, reply.reply_tokens, paid=paid)
        for event in reply.events:
            count_event(event)
        return reply

    def _check_fit(self, request: Request) -> None:
        length = self._backend.count_tokens(request.messages)
        if length + request.max_tokens > self.context_size:
            raise PromptTooLongError(
                f"A prompt of {'' if self.exact_tokens else 'about '}{length:,} tokens and a reply "
                f"of {request.max_tokens:,} do not fit a context of {self.context_size:,}. Shorten "
                "the prompt, or raise --context-size if the model takes more."
            )


def _as_chat(prompt: Prompt) -> tuple[Message, ...]:
    chat = [Message(role="user", content=prompt)] if isinstance(prompt, str) else list(prompt)
    if not chat or not all(
        isinstance(turn, Mapping) and all(isinstance(turn.get(k), str) for k in ("role", "content"))
        for turn in chat
    ):
        raise UsageError(
            "A prompt is a string, or a list of {'role': ..., 'content': ...} with strings for "
            f"both. Got {prompt!r:.80}."
        )
    # Neither a tokenizer nor a server takes half of a surrogate pair.
    return tuple(
        Message(role=turn["role"], content=turn["content"].encode(errors="replace").decode())
        for turn in chat
    )


def _as_texts(name: str, texts: Sequence[str]) -> tuple[str, ...]:
    if isinstance(texts, str) or not all(isinstance(text, str) and text for text in texts):
        raise UsageError(f"{name} is {texts!r:.80}. Give a list of strings, none of them empty.")
    return tuple(dict.fromkeys(texts))
