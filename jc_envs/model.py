"""The interface of a language model."""

from collections.abc import Sequence
from typing import Protocol, TypedDict

from .errors import JcEnvsError

NO_KNOWN_LIMIT = 2**31 - 1
"""The `context_size` of a model whose size nobody states. No prompt is cut to a guess."""


class PromptError(JcEnvsError):
    """This one prompt gets no answer, though others may: it is filtered, too long or cut.

    Each kind is also a `UsageError` or a `ModelUnavailableError`, so catch this first.
    """


class Message(TypedDict):
    """One turn of a chat."""

    role: str
    content: str


Prompt = str | Sequence[Message]


class Model(Protocol):
    """A language model. A prompt is one user message or a chat.

    A prompt that does not fit `context_size` is an error: only the caller knows what may go.
    """

    @property
    def context_size(self) -> int:
        """The most tokens in a prompt and its reply together."""

    def count_tokens(self, prompt: Prompt) -> int:
        """The prompt's length: exact where the tokenizer is known, and otherwise an estimate."""

    def generate(
        self,
        prompt: Prompt,
        *,
        max_tokens: int = 256,
        stop: Sequence[str] = (),
        allowed: Sequence[str] = (),
    ) -> str:
        """The reply, without thinking text. Where the back end can, it is one of `allowed`."""

    def choose(self, prompt: Prompt, options: Sequence[str]) -> str | None:
        """The option that the model prefers, or None if its reply names none of them."""
