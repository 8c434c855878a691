"""What passes between a `LanguageModel` and the back end that answers for it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from pydantic import BaseModel, JsonValue

from jc_envs import Message, UsageError
from jc_envs._util.interruption import Interruptible

UNSTATED_CONTEXT = 8192
PROMPT_CUT_BY_SERVER = "prompts_cut_by_server"
OPEN_ARGUMENT = "[...]"
"""Ends an allowed reply whose bracket the model fills in, such as ``search[...]``."""


class PromptTooLongError(UsageError):
    """A prompt and its reply do not fit the model's context."""


@dataclass(frozen=True)
class Request:
    """A choice among `options` if there are any, and otherwise a text to generate."""

    messages: tuple[Message, ...]
    max_tokens: int
    stop: tuple[str, ...] = ()
    allowed: tuple[str, ...] = ()
    options: tuple[str, ...] = ()


class Reply(BaseModel):
    """An answer with all that is counted for it, so that a cached one counts the same.

    `text` is None where a choice named no option.
    """

    format: int = 1
    text: str | None
    prompt_tokens: int
    reply_tokens: int
    events: tuple[str, ...] = ()


class Backend(Protocol):
    """A source of replies. It is thread-safe, and light to pickle.

    Attributes:
        identity: What a run records about the model.
        reply_settings: Every further setting that can change a reply.
    """

    identity: dict[str, str]
    reply_settings: dict[str, JsonValue]
    context_size: int
    concurrent: bool
    exact_tokens: bool
    enforces_allowed: bool

    def count_tokens(self, messages: Sequence[Message]) -> int: ...

    def answer(self, request: Request, seed: int, call: Interruptible) -> Reply: ...
