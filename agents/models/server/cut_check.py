"""Finding out whether a server drops a part of a long prompt without saying so.

We rarely have its tokenizer, so its count of a real prompt proves little. But it must count at
least one token for each word of a test prompt. One such test clears all shorter prompts.
"""

import math
import threading
from collections.abc import Callable

from jc_envs.chat.tool_text import described
from jc_envs.errors import CallLimitError, ModelUnavailableError

from ..backend import PromptCutError, PromptTooLongError, Reply, Request

ALWAYS_READ = 512
"""No server has a smaller context, in tokens."""
SHORTEST_TEST = 2048
MARGIN = 1.25
"""How much longer a prompt may be than we estimate."""
_ROOM_FOR_TEMPLATE = 320
_TOKENS_AT_SEAM = 8

Measure = Callable[[Request, int], int]
"""Gives the server's count of a request's tokens. The number is the least that it should be."""
_testing = threading.Lock()


def cut_error(read: int) -> PromptCutError:
    return PromptCutError(
        f"The server read only {read:,} tokens of a longer prompt, so its reply was not used. "
        "Start the server with a larger context (OLLAMA_CONTEXT_LENGTH for Ollama), or give its "
        "real size with --context-size."
    )


class CutCheck:
    """What is known of how much one server reads.

    Args:
        context_size: Gives the most tokens that a prompt can have.
    """

    def __init__(self, context_size: Callable[[], int]) -> None:
        self._context_size = context_size
        self._reads: float = 0
        self._may_cut = False

    def reply_if_read_whole(
        self, request: Request, estimate: int, ask: Callable[[], Reply], measure: Measure
    ) -> Reply:
        """What `ask` gives for the request, or else `PromptCutError`."""
        if estimate <= ALWAYS_READ:
            return ask()
        length = estimate * MARGIN
        self._test_up_to(length, measure)  # First, so that a limit cannot waste a paid reply.
        reply = ask()
        length = max(length, reply.prompt_tokens + _ROOM_FOR_TEMPLATE)
        self._test_up_to(length, measure)
        if length > self._reads and reply.prompt_tokens < _tokens_in(request, measure):
            raise cut_error(reply.prompt_tokens)
        return reply

    def _test_up_to(self, length: float, measure: Measure) -> None:
        if length <= self._reads or self._may_cut:
            return
        with _testing:
            if length <= self._reads or self._may_cut:
                return
            longest = self._context_size() - _ROOM_FOR_TEMPLATE
            # A power of two, so that growing prompts need few tests.
            wanted = max(SHORTEST_TEST, 2 ** math.ceil(math.log2(length)))
            words = max(min(wanted, longest), 1)
            try:
                read = measure(_test_request(" the" * words), words)
            except PromptTooLongError:  # A server that refuses a long prompt does not cut it.
                self._reads = math.inf
                return
            except CallLimitError:
                raise
            except ModelUnavailableError:  # It may yet read real prompts, which are shorter.
                read = 0
            self._may_cut = read < words
            self._reads = math.inf if words == longest and not self._may_cut else read


def _tokens_in(request: Request, measure: Measure) -> int:
    """A lower bound on the prompt's length, from the server's counts of its two halves."""
    text = "\n".join(turn["content"] for turn in described(request.messages, ()))
    middle = len(text) // 2
    template = measure(_test_request(""), 0)
    halves = (measure(_test_request(half), 0) for half in (text[:middle], text[middle:]))
    return sum(count - template for count in halves) - _TOKENS_AT_SEAM


def _test_request(text: str) -> Request:
    message = {"role": "user", "content": f"{text}\nReply with the one word OK."}
    return Request((message,), max_tokens=16, counts_only=True)
