"""What passes between a `LanguageModel` and the back end that answers for it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from pydantic import BaseModel, JsonValue

from jc_envs import ModelUnavailableError, UsageError
from jc_envs._util.interruption import Interruptible
from jc_envs.chat.tool_text import Tool, Turn, WrittenCall
from jc_envs.model import PromptError

EMPTY_REPLY = "empty_replies"
CUT_REPLY = "cut_replies"
OPEN_ARGUMENT = "[...]"
"""Ends an allowed reply whose bracket the model fills in, such as ``search[...]``."""


class PromptTooLongError(PromptError, UsageError):
    """A prompt and its reply do not fit the model's context."""


class PromptCutError(PromptError, UsageError):
    """The server read only a part of the prompt, so its reply answers another question."""


class NoAnswerError(PromptError, UsageError):
    """The reply was used up before an answer came."""


class PromptRefusedError(PromptError, ModelUnavailableError):
    """The model refused the prompt, or the server ended the reply for a reason of its own."""


@dataclass(frozen=True)
class Request:
    """A choice among `options` if there are any, and otherwise a text to generate.

    A field that is None is no part of the cache's key, so adding one keeps stored replies.

    Attributes:
        temperature: In the place of the settings' own.
        scored: A reply whose log-probability is wanted instead.
        embedded: Texts whose vectors are wanted instead.
        response_format: OpenAI's field of that name, which holds the reply to a JSON schema.
        tools: The functions that the model may call.
        fields: Further fields for a server, such as ``tool_choice``.
        counts_only: Whether only the server's count of the prompt's tokens is wanted.
    """

    messages: tuple[Turn, ...]
    max_tokens: int
    stop: tuple[str, ...] = ()
    allowed: tuple[str, ...] = ()
    options: tuple[str, ...] = ()
    temperature: float | None = None
    scored: str | None = None
    embedded: tuple[str, ...] | None = None
    response_format: Mapping[str, Any] | None = None
    tools: tuple[Tool, ...] | None = None
    fields: Mapping[str, Any] | None = None
    counts_only: bool | None = None


class Reply(BaseModel):
    """An answer with all that is counted for it, so that a cached one counts the same.

    `text` is None where a choice named no option. Of the prompt's tokens, the server read the
    `cached_tokens` from its own cache, and wrote the `cache_write_tokens` to it. Thinking tokens
    are a part of the reply's.
    """

    format: int = 1
    text: str | None
    prompt_tokens: int
    reply_tokens: int
    events: tuple[str, ...] = ()
    cached_tokens: int = 0
    cache_write_tokens: int = 0
    thinking_tokens: int = 0
    log_probability: float | None = None
    tool_calls: tuple[WrittenCall, ...] = ()

    def stored(self) -> str:
        """Its JSON. Fields that most replies do not use are left out."""
        always = "format", "text", "prompt_tokens", "reply_tokens", "events"
        fields = type(self).model_fields
        unused = {name for name in fields if getattr(self, name) == fields[name].default}
        return self.model_dump_json(exclude=unused.difference(always))


class Call(Interruptible):
    """One call. A back end that may ask more than once lists in `billed` all that it paid for."""

    def __init__(self) -> None:
        super().__init__()
        self.billed: list[Reply] = []


class ReplySource(Protocol):
    """A source of replies. It is thread-safe, and light to pickle.

    Attributes:
        identity: What a run records about the model.
        reply_settings: Every further setting that can change a reply.
        remote: Whether it is a server, which has a price and can have a bad spell.
        weights_known: Whether `identity` and `weights` say which weights answer.
    """

    identity: dict[str, str]
    reply_settings: dict[str, JsonValue]
    remote: bool
    weights_known: bool

    @property
    def weights(self) -> str:
        """What is known of the weights beyond `identity`, or an empty text."""

    def answer(self, request: Request, seed: int, call: Call) -> Reply: ...


class Backend(ReplySource, Protocol):
    """A source that reads prompts. Its attributes are those of `LanguageModel`.

    Attributes:
        may_cut_prompts: Whether it might drop a part of a long prompt without saying so.
    """

    concurrent: bool
    exact_tokens: bool
    enforces_allowed: bool
    scores_replies: bool
    may_cut_prompts: bool

    @property
    def stated_context_size(self) -> int | None:
        """The size that the model or its server states."""

    def count_tokens(self, messages: Sequence[Turn], tools: Sequence[Tool] = ()) -> int: ...
