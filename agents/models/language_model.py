"""The model that callers hold: a back end behind the cache, the counts and the call limit."""

import copy
import json
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Self

from jc_envs import UsageError
from jc_envs._util.encoders import encodable
from jc_envs.chat.tool_text import Tool, Turn, call_text
from jc_envs.model import NO_KNOWN_LIMIT, Prompt
from jc_envs.usage import count_event

from .backend import Backend, PromptTooLongError, Reply, Request
from .call_budget import CallBudget
from .caller import Caller
from .embedding import DEFAULT_EMBEDDER, Embedder
from .server.cut_check import CutCheck
from .server.schema import format_for_schema
from .settings import ModelSettings

MEMORY_SHARE = 0.4
"""Of the context, for recalled memory. The rest is for the task, its steps and the reply."""
LARGEST_MEMORY_BUDGET = 16_000
MEMORY_BUDGET_FOR_UNKNOWN_SIZE = 3276
"""It leaves room for the task in a context of 8,192 tokens, which nearly every model has."""


class LanguageModel:
    """A `jc_envs.Model`, made by `load_model`. It is thread-safe, and light to pickle.

    Attributes:
        settings: What it was loaded with.
        concurrent: Whether calls from several threads overlap, as they do on a server.
        batches: Whether calls at once cost little more than one, as they do for a local model.
        exact_tokens: Whether `count_tokens` uses the model's tokenizer.
        enforces_allowed: Whether `generate` keeps to `allowed`.
        samples: Whether the temperature is above 0.
        scores_replies: Whether `log_probability` works, as it does for a local model.
        takes_schema: Whether a reply can be held to a JSON schema, as a server's can.
        takes_tools: That `generate` takes tools, which a model of your own need not.
        price: What its tokens cost, and whose price that is.
        embed: Turns a list of texts into an array with one row of length 1 for each. Its calls
            are cached and counted like any other.
    """

    takes_tools = True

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
        self.batches = backend.concurrent and not backend.remote
        self.takes_schema = backend.remote
        self.exact_tokens = backend.exact_tokens
        self.enforces_allowed = backend.enforces_allowed
        self.samples = settings.temperature > 0
        self.scores_replies = backend.scores_replies
        budget = budget or CallBudget(settings.max_calls, settings.max_usd, settings.cache_folder)
        self._backend = backend
        self._caller = Caller.of(backend, settings, budget)
        if backend.may_cut_prompts:
            cut_check = CutCheck(partial(_whole_context, backend, settings))
            self._caller = replace(self._caller, cut_check=cut_check)
        self._synthesis = synthesis
        self.price = self._caller.price
        self.embed = embed or Embedder.local(DEFAULT_EMBEDDER, settings, budget)
        if settings.thinking_tokens and self.context_size <= 0:
            raise UsageError(
                f"thinking_tokens = {settings.thinking_tokens} fills the whole context of "
                f"{_whole_context(backend, settings)} tokens. Lower it, or raise --context-size."
            )

    @property
    def context_size(self) -> int:
        """The most tokens in a prompt and its reply, less the room for thinking.

        If that is not known, it is `NO_KNOWN_LIMIT`: a prompt is then sent whole, and the server
        says whether it fits.
        """
        whole = _whole_context(self._backend, self.settings)
        return whole if whole == NO_KNOWN_LIMIT else whole - self.settings.thinking_tokens

    @property
    def context_known(self) -> bool:
        """Whether the user, the model or its server has stated `context_size`."""
        return self.context_size != NO_KNOWN_LIMIT

    @property
    def default_memory_budget(self) -> int:
        """The tokens of recalled memory that a run allows, unless it states a budget."""
        if not self.context_known:
            return MEMORY_BUDGET_FOR_UNKNOWN_SIZE
        return min(int(self.context_size * MEMORY_SHARE), LARGEST_MEMORY_BUDGET)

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
        """Its hosted provider, or the weights' file where its server states that."""
        return self._backend.weights

    @property
    def weights_known(self) -> bool:
        """Whether an earlier run under the same name had the same weights, in all its models."""
        synthesis_known = self._synthesis is None or self._synthesis.weights_known
        return self._backend.weights_known and self.embed.weights_known and synthesis_known

    def check(self) -> None:
        """Refuse a context size that is more than the server states. This costs nothing."""
        if self._synthesis:
            self._synthesis.check()
        given, stated = self.settings.context_size, self._backend.stated_context_size
        if given and stated and given > stated:
            raise UsageError(
                f"--context-size is {given:,}, but the server takes {stated:,} tokens. "
                "Lower it, leave it out, or start the server with more."
            )

    def for_policy(self, label: str) -> Self:
        """A view whose calls are counted for this policy, from whichever thread they come."""
        view = copy.copy(self)
        view._caller = replace(self._caller, policy=label)
        if isinstance(self.embed, Embedder):  # A user may have put a plain function there.
            view.embed = self.embed.for_policy(label)
        view._synthesis = self._synthesis and self._synthesis.for_policy(label)
        return view

    def uncached(self) -> Self:
        """A view that asks anew every time, and stores nothing. It shares the call limit."""
        view = copy.copy(self)
        view._caller = replace(self._caller, anew=True)
        return view

    def count_tokens(self, prompt: Prompt | Sequence[Turn], tools: Sequence[Tool] = ()) -> int:
        """The prompt's length with its chat template, which `count_tokens("")` gives alone."""
        return self._backend.count_tokens(as_chat(prompt), as_tools(tools) or ())

    def generate(
        self,
        prompt: Prompt | Sequence[Turn],
        *,
        max_tokens: int = 256,
        stop: Sequence[str] = (),
        allowed: Sequence[str] = (),
        temperature: float | None = None,
        schema: Mapping[str, Any] | None = None,
        tools: Sequence[Tool] = (),
    ) -> str:
        """The reply, without thinking text.

        The same request gets the same reply, so give each sample of one prompt its own
        `metered(..., repetition=)`.

        Args:
            prompt: One user message, or a chat.
            max_tokens: The room for the reply.
            stop: The reply ends before the first of these.
            allowed: If `enforces_allowed`, the reply is one of these, however long. A server is
                asked to keep to them, and its free text comes back where it does not. An entry
                that ends in ``[...]`` leaves that bracket for the model to fill.
            temperature: In the place of the settings' own.
            schema: A JSON schema that a server is asked to keep to. Not all do, and a local model
                is not held to it, so say in the prompt what you want, and check the reply.
            tools: OpenAI function schemas. They are described in the prompt if the server or the
                chat template takes none. A call comes back as the JSON text
                ``{"name": ..., "arguments": {...}}``. Of several calls, the first is given.
        """
        if max_tokens < 1:
            raise UsageError(f"max_tokens is {max_tokens}. Give 1 or more.")
        if temperature is not None and not 0 <= temperature < math.inf:
            raise UsageError(f"temperature is {temperature}. Give 0 or more.")
        if allowed and (schema or tools):
            raise UsageError("A reply cannot keep to both `allowed` and a schema or tools.")
        if temperature == self.settings.temperature:
            temperature = None
        reply = self.ask(
            Request(
                as_chat(prompt),
                max_tokens,
                _as_texts("stop", stop),
                _as_texts("allowed", allowed),
                temperature=None if temperature is None else float(temperature),
                response_format=format_for_schema(schema) if schema else None,
                tools=as_tools(tools),
            )
        )
        if len(reply.tool_calls) > 1:
            count_event("unused_tool_calls", len(reply.tool_calls) - 1)
        return call_text(reply.tool_calls[0]) if reply.tool_calls else reply.text or ""

    def log_probability(self, prompt: Prompt, reply: str) -> float:
        """The summed log-probability of this reply to the prompt, if `scores_replies`."""
        if self.scores_replies:
            length = max(self.count_tokens(reply) - self.count_tokens(""), 1)
            scored = self.ask(Request(as_chat(prompt), length, scored=reply))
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
        return self.ask(Request(as_chat(prompt), max(longest, 1), options=options)).text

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

    def ask(self, request: Request) -> Reply:
        """The whole reply to a request. The other methods are easier ways to call this."""
        length = self._backend.count_tokens(request.messages, request.tools or ())
        if length + request.max_tokens > self.context_size:
            raise PromptTooLongError(
                f"A prompt of {'' if self.exact_tokens else 'about '}{length:,} tokens and a reply "
                f"of {request.max_tokens:,} do not fit a context of {self.context_size:,}. Shorten "
                "the prompt, or raise --context-size if the model takes more."
            )
        return self._caller.ask(request, length)


def _whole_context(backend: Backend, settings: ModelSettings) -> int:
    return settings.context_size or backend.stated_context_size or NO_KNOWN_LIMIT


def as_chat(prompt: Prompt | Sequence[Turn]) -> tuple[Turn, ...]:
    """A prompt as checked messages, with no fields but those that a model reads."""
    if isinstance(prompt, str):
        return ({"role": "user", "content": encodable(prompt)},)
    if not prompt:
        raise UsageError("The prompt is an empty list. Give a string, or at least one message.")
    return tuple(map(_as_turn, prompt))


def _as_turn(message: object) -> Turn:
    match message:
        case {"role": "assistant", "tool_calls": [_, *_] as calls, **rest} if all(
            map(_is_call, calls)
        ):
            content = encodable(str(rest.get("content") or ""))
            return {"role": "assistant", "content": content, "tool_calls": calls}
        case {"role": "tool", "content": str(content), "tool_call_id": str(call_id)}:
            return {"role": "tool", "content": encodable(content), "tool_call_id": call_id}
        case {"role": str(role), "content": str(content), **rest} if not rest.get("tool_calls"):
            return {"role": role, "content": encodable(content)}
    raise UsageError(
        "A prompt is a string, or a list of {'role': ..., 'content': ...} with strings for both. "
        f"Got the message {message!r:.80}."
    )


def _is_call(call: object) -> bool:
    match call:
        case {"function": {"name": str(), "arguments": str()}}:
            return True
    return False


def as_tools(tools: Sequence[Tool]) -> tuple[Tool, ...] | None:
    """Checked tools as plain JSON values, or None if there are none."""
    if not tools:
        return None
    for tool in tools:
        match tool:
            case {"type": "function", "function": {"name": str()}}:
                continue
        raise UsageError(
            f"The tool {tool!r:.80} is no function schema. Write it as "
            '{"type": "function", "function": {"name": ..., "parameters": {...}}}.'
        )
    return tuple(json.loads(json.dumps(list(tools), default=dict)))


def _as_texts(name: str, texts: Sequence[str]) -> tuple[str, ...]:
    if isinstance(texts, str) or not all(isinstance(text, str) and text for text in texts):
        raise UsageError(f"{name} is {texts!r:.80}. Give a list of strings, none of them empty.")
    return tuple(dict.fromkeys(texts))
