"""The model that callers hold: a back end behind the cache, the counts and the call limit."""

import copy
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Self

from jc_envs import Message, UsageError
from jc_envs.model import Prompt

from .backend import Backend, PromptTooLongError, Reply, Request
from .call_budget import CallBudget
from .caller import Caller
from .context_check import ContextCheck
from .embedding import DEFAULT_EMBEDDER, Embedder
from .settings import ModelSettings

_FEW_CALLS = 100


class LanguageModel:
    """A `jc_envs.Model`, made by `load_model`. It is thread-safe, and light to pickle.

    Attributes:
        settings: What it was loaded with.
        concurrent: Whether calls from several threads overlap, as they do on a server.
        exact_tokens: Whether `count_tokens` uses the model's tokenizer.
        enforces_allowed: Whether `generate` keeps to `allowed`.
        samples: Whether the temperature is above 0.
        scores_replies: Whether `log_probability` works, as it does for a local model.
        price: What its tokens cost, and whose price that is.
        embed: Turns a list of texts into an array with one row of length 1 for each. Its calls
            are cached and counted like any other.
    """

    def __init__(
        self,
        backend: Backend,
        settings: ModelSettings,
        budget: CallBudget | None = None,
        embed: Embedder | None = None,
        synthesis: "LanguageModel | None" = None,
    ) -> None:
        self.settings = settings
        self.concurrent = backend.concurrent
        self.exact_tokens = backend.exact_tokens
        self.enforces_allowed = backend.enforces_allowed
        self.samples = settings.temperature > 0
        self.scores_replies = backend.identity["name"].startswith("hf:")
        budget = budget or CallBudget(settings.max_calls, settings.max_usd, settings.cache_folder)
        self._backend = backend
        self._caller = Caller.of(backend, settings, budget)
        self._synthesis = synthesis
        self.price = self._caller.price
        self.embed = embed or Embedder.local(DEFAULT_EMBEDDER, settings, budget)
        if settings.thinking_tokens and self.context_size <= 0:
            raise UsageError(
                f"thinking_tokens = {settings.thinking_tokens} fills the whole context of "
                f"{backend.context_size} tokens. Lower it, or raise --context-size."
            )

    @property
    def context_size(self) -> int:
        """The most tokens in a prompt and its reply, less the room for thinking."""
        return self._backend.context_size - self.settings.thinking_tokens

    @property
    def synthesis(self) -> "LanguageModel":
        """The model that memories write and learn with: this one, or `synthesis_model`."""
        return self._synthesis or self

    def __repr__(self) -> str:
        return f"LanguageModel({self._backend.identity['name']!r})"

    def identity(self) -> dict[str, str]:
        """The model's name and revision, for a run's record. It holds no URL, path or key."""
        return dict(self._backend.identity)

    @property
    def weights(self) -> str:
        """The name, size or digest of the weights' file, where a server states it."""
        return self._caller.weights

    def check(self) -> None:
        """Test a server's key and context size before the money is spent. This costs nothing yet.

        A size that the server states is compared at once. Otherwise one long test prompt goes
        before the first call that is not cached, unless `max_calls` allows fewer than 100. It is
        on no meter. Call this before the model is copied to workers.
        """
        if self._synthesis:
            self._synthesis.check()
        if not (served := getattr(self._backend, "served", None)):
            return
        size, limit = self._backend.context_size, self.settings.max_calls
        if served.context_size and size > served.context_size:
            raise UsageError(
                f"--context-size is {size:,}, but the server takes {served.context_size:,} tokens. "
                "Lower it, leave it out, or start the server with more."
            )
        if not served.context_size and (limit is None or limit >= _FEW_CALLS):
            test = ContextCheck(replace(self._caller, before_paying=None), self.context_size)
            self._caller = replace(self._caller, before_paying=test)

    def uncached(self) -> Self:
        """A view that asks anew every time, and stores nothing. It shares the call limit."""
        view = copy.copy(self)
        view._caller = replace(self._caller, anew=True)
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
        temperature: float | None = None,
    ) -> str:
        """The reply, without thinking text, up to the first of `stop`.

        If `enforces_allowed`, it is one of `allowed`, however long. A server is asked to keep to
        them by a JSON schema, and its free text comes back where it does not. An entry that ends in
        ``[...]`` leaves that bracket for the model to fill. `temperature` takes the place of the
        settings' own. The same request gets the same reply, so give each sample of one prompt its
        own `metered(..., repetition=)`.
        """
        if max_tokens < 1:
            raise UsageError(f"max_tokens is {max_tokens}. Give 1 or more.")
        stop, allowed = _as_texts("stop", stop), _as_texts("allowed", allowed)
        if temperature is not None and not 0 <= temperature < math.inf:
            raise UsageError(f"temperature is {temperature}. Give 0 or more.")
        own = None if temperature in (None, self.settings.temperature) else float(temperature or 0)
        request = Request(_as_chat(prompt), max_tokens, stop, allowed, temperature=own)
        return self._ask(request).text or ""

    def log_probability(self, prompt: Prompt, reply: str) -> float:
        """The summed log-probability of this reply to the prompt, if `scores_replies`."""
        if self.scores_replies:
            length = max(self.count_tokens(reply) - self.count_tokens(""), 1)
            scored = self._ask(Request(_as_chat(prompt), length, scored=reply))
            if scored.log_probability is not None:
                return scored.log_probability
        raise UsageError(
            "This needs the log-probability of a given reply, which a chat server does not "
            "offer. Use a local model, with --model hf:NAME."
        )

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
        length = self._backend.count_tokens(request.messages)
        if length + request.max_tokens > self.context_size:
            raise PromptTooLongError(
                f"A prompt of {'' if self.exact_tokens else 'about '}{length:,} tokens and a reply "
                f"of {request.max_tokens:,} do not fit a context of {self.context_size:,}. Shorten "
                "the prompt, or raise --context-size if the model takes more."
            )
        return self._caller.ask(request, length)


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
