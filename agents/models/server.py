"""The ``openai:`` back end: any server with OpenAI's chat completions."""

import logging
import re
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any

from pydantic import JsonValue

from jc_envs import Message, ModelUnavailableError, UsageError
from jc_envs._util.interruption import Interruptible

from .backend import PROMPT_CUT_BY_SERVER, UNSTATED_CONTEXT, Reply, Request
from .checkpoint import Checkpoint, chat_tokenizer
from .connection import Choice, Completion, Connection, LogprobsRefusedError
from .embedding import embedded
from .labels import leading_option, likeliest_option, named_option
from .reply_text import final_text, no_answer_error, without_thinking
from .settings import ModelSettings

WORDS_AROUND_LABEL = 24
_TOKENS_PER_TURN = 6
_TOKENS_OF_TEMPLATE = 32
# About a token each: six letters, a digit, a mark, or a character outside ASCII.
_LIKELY_TOKENS = re.compile(r"[A-Z]?[a-z]{1,6}|[A-Z]{1,2}|\S|\s{2,8}|[^\S ]| (?=\d)")
# Tokenizers split between words, numbers and marks, so there are hardly ever fewer than these.
_FEWEST_TOKENS = re.compile(r"[^\W\d]+|\d+|[^\w\s]+(?!\w)")
_BROKEN_OFF = ("abort", "content_filter", "error")
_OWN_FIELDS = {"messages", "model", "n", "stream"}


class ServerBackend:
    """Stop strings are applied here and not sent, as a server would also find them in thinking."""

    concurrent = True
    enforces_allowed = False

    def __init__(self, name: str, settings: ModelSettings) -> None:
        if fixed := sorted(_OWN_FIELDS & {*settings.extra_body, *settings.omit_fields}):
            raise UsageError(f"Take {fixed[0]!r} out of extra_body and omit_fields: it is fixed.")
        self._name = name
        self._settings = settings
        self._connection = Connection(settings)
        self._tokenizer = Checkpoint.find(settings.tokenizer) if settings.tokenizer else None
        self._ask_logprobs = "logprobs" not in settings.omit_fields
        self.exact_tokens = self._tokenizer is not None
        self.context_size = settings.context_size or UNSTATED_CONTEXT
        self.identity = {"name": f"openai:{name}", "revision": settings.revision or ""}
        self.reply_settings: dict[str, JsonValue] = settings.model_dump(
            include={
                "temperature",
                "thinking_tokens",
                "max_tokens_field",
                "omit_fields",
                "extra_body",
            }
        )

    def count_tokens(self, messages: Sequence[Message]) -> int:
        if self._tokenizer:
            return chat_tokenizer(self._tokenizer).count(messages)
        return _TOKENS_OF_TEMPLATE + sum(
            _TOKENS_PER_TURN + _estimate(turn["content"]) for turn in messages
        )

    def answer(self, request: Request, seed: int, call: Interruptible) -> Reply:
        limit = request.max_tokens + self._settings.thinking_tokens
        limit += WORDS_AROUND_LABEL if request.options else 0
        completion = call.wait_for(lambda: self._complete(request, limit, seed))
        choice, usage = completion.choices[0], completion.usage
        if choice.finish_reason in _BROKEN_OFF:
            raise ModelUnavailableError(
                f"The server broke off its reply ({choice.finish_reason}). See the server's log."
            )
        if choice.thought_apart and not choice.text.strip():
            raise no_answer_error()
        text: str | None
        text, events = final_text(
            choice.text, request.stop, out_of_tokens=choice.finish_reason == "length"
        )
        if request.options:
            text, source = _read_label(choice, request.options)
            events = (source,)
        prompt_tokens = usage and usage.prompt_tokens
        reply_tokens = usage and usage.completion_tokens
        if prompt_tokens and prompt_tokens < self._fewest_tokens(request.messages):
            events += (PROMPT_CUT_BY_SERVER,)
            _warn_once(
                "The server read far fewer tokens than it was sent, so it is cutting prompts and "
                "the results are not sound. Raise its context (OLLAMA_CONTEXT_LENGTH for Ollama), "
                "or lower --context-size to match it, and start a new run."
            )
        if reply_tokens and reply_tokens > limit + 1 and not choice.thought_apart:
            events += ("overlong_replies",)
            _warn_once(
                f"The server ignores {self._settings.max_tokens_field}. Try the other value of "
                "the max_tokens_field setting: max_tokens or max_completion_tokens."
            )
        return Reply(
            text=text,
            prompt_tokens=prompt_tokens or self.count_tokens(request.messages),
            reply_tokens=reply_tokens or _estimate(choice.text),
            events=events,
        )

    def _complete(self, request: Request, limit: int, seed: int) -> Completion:
        settings = self._settings
        temperature = settings.temperature if request.temperature is None else request.temperature
        body: dict[str, Any] = {
            "model": self._name,
            "messages": list(request.messages),
            settings.max_tokens_field: limit,
            "temperature": 0.0 if request.options else temperature,
        }
        if body["temperature"]:
            body["seed"] = seed % 2**31
        if request.options and self._ask_logprobs:
            body |= {"logprobs": True, "top_logprobs": 20}
        body = {name: body[name] for name in body if name not in settings.omit_fields}
        try:
            return self._connection.complete(body | settings.extra_body)
        except LogprobsRefusedError:
            if "logprobs" not in body:
                raise
            self._ask_logprobs = False
            return self._complete(request, limit, seed)

    def _fewest_tokens(self, messages: Sequence[Message]) -> float:
        """A server that reports fewer than this has not read the whole prompt."""
        if self._tokenizer:
            return 0.9 * self.count_tokens(messages) - _TOKENS_OF_TEMPLATE
        pieces = sum(_count(_FEWEST_TOKENS, turn["content"]) for turn in messages)
        return 0.8 * pieces - _TOKENS_OF_TEMPLATE


class ServerEmbeddings:
    def __init__(self, name: str, settings: ModelSettings) -> None:
        self._body = {"model": name, "encoding_format": "float", **settings.extra_body}
        self._connection = Connection(settings)
        self.identity = {"name": f"openai:{name}", "revision": settings.revision or ""}
        self.reply_settings = settings.extra_body

    def answer(self, request: Request, seed: int, call: Interruptible) -> Reply:
        texts = request.embedded or ()
        answer = call.wait_for(lambda: self._connection.embed({**self._body, "input": texts}))
        tokens = (answer.usage and answer.usage.prompt_tokens) or sum(map(_estimate, texts))
        return embedded([row.embedding for row in answer.data], tokens)


def _estimate(text: str) -> int:
    """Rather too many tokens than too few: shop pages take up to 14% more than their pieces."""
    return _count(_LIKELY_TOKENS, text) * 7 // 6


# Each step of an episode sends the earlier turns again.
@lru_cache(maxsize=2048)
def _count(pieces: re.Pattern[str], text: str) -> int:
    return len(pieces.findall(text))


def _read_label(choice: Choice, options: Sequence[str]) -> tuple[str | None, str]:
    """The chosen option, and the event that says where it was read."""
    text = without_thinking(choice.text)
    # After thinking or prose, the first token is not the label's.
    thought = choice.thought_apart or text != choice.text.strip()
    likeliest = None if thought else likeliest_option(choice.first_tokens, options)
    leading = leading_option(text, options)
    written = leading or named_option(text, options)
    if likeliest and (not written or (leading and text[0].isalnum())):
        return likeliest, "labels_from_logprobs"
    return written, "labels_from_text" if written else "unparsed_labels"


@cache
def _warn_once(message: str) -> None:
    logging.getLogger("jc_envs").warning("Warning: %s", message)
