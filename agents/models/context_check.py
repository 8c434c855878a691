"""Testing the key and the context size of a server that states no size, with one long prompt."""

import contextvars
import threading
from contextlib import suppress
from dataclasses import dataclass

from jc_envs import Message, UsageError
from jc_envs.model import PromptError
from jc_envs.usage import metered

from .backend import PROMPT_CUT_BY_SERVER, PromptTooLongError, Request
from .caller import Caller

LONGEST_PROMPT = 32_768
_REPLY_TOKENS = 16
_checking = threading.Lock()


@dataclass
class ContextCheck:
    """Call it before each paid call: it asks once, through the cache and on no meter."""

    caller: Caller
    context_size: int
    _problem: str | None = None

    def __call__(self) -> None:
        if self._problem is None:
            with _checking:
                if self._problem is None:
                    self._problem = contextvars.Context().run(self._find_problem)
        if self._problem:
            raise UsageError(self._problem)

    def _find_problem(self) -> str:
        size = min(self.context_size, LONGEST_PROMPT)
        # One token a word in any tokenizer, and as many as a prompt that we take to be full has.
        words = max((size - 128) * 6 // 7, 0)
        text = f"This tests how much you can read.{' the' * words}\nReply with the one word OK."
        request = Request((Message(role="user", content=text),), _REPLY_TOKENS)
        with metered("acting"), suppress(PromptError):
            try:
                reply = self.caller.ask(request, words)
            except PromptTooLongError as error:
                return f"A test prompt for a context of {size:,} tokens was too long. {error}"
            if PROMPT_CUT_BY_SERVER in reply.events:
                return (
                    f"The server read only {reply.prompt_tokens:,} tokens of a test prompt of "
                    f"{words:,}, so it would cut prompts without a word. Raise its context to "
                    f"{self.context_size:,} (OLLAMA_CONTEXT_LENGTH for Ollama), or give "
                    f"--context-size {reply.prompt_tokens} and a new --out."
                )
        return ""
