"""What passes between a `LanguageModel` and the back end that answers for it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from pydantic import BaseModel, JsonValue

from jc_envs import Message, ModelUnavailableError, UsageError
from jc_envs._util.interruption import Interruptible
from jc_envs.model import PromptError

UNSTATED_CONTEXT = 8192
PROMPT_CUT_BY_SERVER = "prompts_cut_by_server"
OPEN_ARGUMENT = "[...]"
"""Ends an allowed reply whose bracket the model fills in, such as ``search[...]``."""


class PromptTooLongError(PromptError, UsageError):
    """A prompt and its reply do not fit the model's context."""


class NoAnswerError(PromptError, UsageError):
    """The reply was used up before an answer came."""


class PromptRefusedError(PromptError, ModelUnavailableError):
    """The model refused the prompt, or a filter stopped it."""


@dataclass(frozen=True)
class Request:
    """A choice among `options` if there are any, and otherwise a text to generate.

    A field that is None is no part of the cache's key, so adding one keeps stored replies.

    Attributes:
        temperature: In the place of the settings' own.
        scored: A reply whose log-probability is wanted instead.
        embedded: Texts whose vectors are wanted instead.
    """

    messages: tuple[Message, ...]
    max_tokens: int
    stop: tuple[str, ...] = ()
    allowed: tuple[str, ...] = ()
    options: tuple[str, ...] = ()
    temperature: float | None = None
    scored: str | None = None
    embedded: tuple[str, ...] | None = None


class Reply(BaseModel):
    """An answer with all that is counted for it, so that a cached one counts the same.

    `text` is None where a choice named no option. Cached tokens are those of the prompt that a
    server had read before, and thinking tokens are a part of the reply's.
    """

    format: int = 1
    text: str | None
    prompt_tokens: int
    reply_tokens: int
    events: tuple[str, ...] = ()
    cached_tokens: int = 0
    thinking_tokens: int = 0
    log_probability: float | None = None

    def stored(self) -> str:
        later = "cached_tokens", "thinking_tokens", "log_probability"
        fields = type(self).model_fields
        unused = {name for name in later if getattr(self, name) == fields[name].default}
        return self.model_dump_json(exclude=unused)


class Call(Interruptible):
    """One call. A back end that may ask more than once lists in `billed` all that it paid for."""

    def __init__(self) -> None:
        super().__init__()
        self.billed: list[Reply] = []


class Source(Protocol):
    """A source of replies. It is thread-safe, and light to pickle.

    Attributes:
        identity: What a run records about the model.
        reply_settings: Every further setting that can change a reply.
    """

    identity: dict[str, str]
    reply_settings: dict[str, JsonValue]

    def answer(self, request: Request, seed: int, call: Call) -> Reply: ...


class Backend(Source, Protocol):
    """A source that reads prompts."""

    concurrent: bool
    exact_tokens: bool
    enforces_allowed: bool

    @property
    def context_size(self) -> int: ...

    def count_tokens(self, messages: Sequence[Message]) -> int: ...
