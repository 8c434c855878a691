"""The ``openai:`` back end: any server with OpenAI's chat completions."""

import logging
import threading
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import JsonValue

from jc_envs import ModelUnavailableError, UsageError
from jc_envs._util.seeding import stable_seed
from jc_envs.chat.tool_text import Tool, Turn, split_calls
from jc_envs.chat.wording import without_thinking
from jc_envs.model import NO_KNOWN_LIMIT

from ..backend import (
    CUT_REPLY,
    EMPTY_REPLY,
    Call,
    PromptRefusedError,
    PromptTooLongError,
    Reply,
    Request,
)
from ..embedding import embedded
from ..local.checkpoint import Checkpoint, chat_tokenizer
from ..reply_text import final_text, no_answer_error
from ..settings import ModelSettings
from .chat import ChatClient, Exchange
from .completion import Completion, Usage
from .connection import ServerConnection
from .cut_check import cut_error
from .labels import read_label
from .quirks import OF_THIS_PROMPT
from .schema import TOKENS_OF_JSON, is_allowed, unwrapped
from .served import Served, ask_server, remembered
from .token_estimate import TOKENS_OF_TEMPLATE, estimate, estimate_chat, fewest

WORDS_AROUND_LABEL = 24
ROOM_TO_THINK = 8192
"""The tokens that a model gets when it turns out to think, unless `thinking_tokens` is set."""
TRIES_IF_EMPTY = 3
_FIXED_FIELDS = {"messages", "model", "n", "stream"}
_asking = threading.Lock()


class ServerBackend:
    remote = True
    concurrent = True
    enforces_allowed = False
    scores_replies = False

    def __init__(self, name: str, settings: ModelSettings, key_flag: str) -> None:
        if fixed := sorted(_FIXED_FIELDS & {*settings.extra_body, *settings.omit_fields}):
            raise UsageError(f"Take {fixed[0]!r} out of extra_body and omit_fields: it is fixed.")
        self._name = name
        self._settings = settings
        self._chat = ChatClient(name, settings, key_flag)
        self._provider = self._chat.connection.transport.provider
        self._tokenizer = Checkpoint.find(settings.tokenizer) if settings.tokenizer else None
        self._served: Served | None = None
        self._heard = False
        self.exact_tokens = self._tokenizer is not None
        self.may_cut_prompts = not self._provider  # Providers refuse a prompt that is too long.
        self.weights_known = bool(self._provider or settings.revision or settings.trust_cache)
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

    def __getstate__(self) -> dict[str, Any]:
        """Every worker gets the one statement, so that all fit their prompts alike."""
        served = self.served
        return {**self.__dict__, "_served": served}

    @property
    def served(self) -> Served:
        if self._served is None:
            with _asking:
                self._served = self._served or self._ask_server()
        return self._served

    @property
    def weights(self) -> str:
        return self._provider or self.served.weights

    @property
    def stated_context_size(self) -> int | None:
        return self.served.context_size

    def count_tokens(self, messages: Sequence[Turn], tools: Sequence[Tool] = ()) -> int:
        if self._tokenizer:
            return chat_tokenizer(self._tokenizer).count(messages, tools)
        return estimate_chat(messages, tools)

    def answer(self, request: Request, seed: int, call: Call) -> Reply:
        if request.counts_only:
            return self._chat.send(request, request.max_tokens, seed, call).billed
        if request.tools and self.served.drops_tools:
            self._chat.describe_tools()
        for tries in range(TRIES_IF_EMPTY):
            exchange = self._exchange(request, seed + tries, call)
            self._confirm_statement()
            self._refuse_unusable(exchange.completion, request)
            if exchange.completion.tool_calls or without_thinking(exchange.completion.raw):
                break
        reply = _read(exchange, request)
        reply.events += tuple(f"left_out_{name}" for name in exchange.left_out)
        reply.events += self._overlong(exchange)
        if not exchange.completion.tokens.prompt_tokens:
            reply.prompt_tokens = self.count_tokens(request.messages, request.tools or ())
        return reply

    def _refuse_unusable(self, completion: Completion, request: Request) -> None:
        if completion.reason == "model_context_window_exceeded":
            raise PromptTooLongError(
                "The prompt and its reply exceeded the model's context. Give the model's real size "
                "with --context-size, or lower --memory-budget."
            )
        if completion.message.refusal or OF_THIS_PROMPT.search(completion.reason):
            words = completion.message.refusal or completion.reason
            raise PromptRefusedError(f"The server gave this prompt no answer: {words[:200]!r}.")
        read = completion.tokens.prompt_tokens
        if read and self._too_few(read, request.messages):
            raise cut_error(read)
        if completion.tool_calls:
            return
        only_thought = completion.apart and not completion.raw.strip()
        if only_thought or (completion.cut and not without_thinking(completion.raw)):
            raise no_answer_error()

    def _ask_server(self) -> Served:
        heard = ask_server(self._chat.connection.transport, self._name)
        self._heard = heard is not None
        if not self._settings.cache:
            return heard or Served()
        if not self.weights_known:  # Another server's statement would be a guess at this one's.
            return remembered(self._statement_file(self._settings.url), heard)
        return remembered(self._statement_file(), heard)

    def _statement_file(self, *address: str) -> Path:
        name = f"{stable_seed(*self.identity.values(), *address):016x}.served"
        return self._settings.cache_folder / "servers" / name

    def _confirm_statement(self) -> None:
        """A server that was still starting has now answered, and may state other things."""
        assumed = self.served
        if not self._heard:
            with _asking:
                if not self._heard and self._ask_server() != assumed:
                    self._heard = False
                    raise ModelUnavailableError(
                        "The server was not ready at the start, and now states another context "
                        "size or other weights than were assumed. Start again."
                    )
                self._heard = True

    def _exchange(self, request: Request, seed: int, call: Call) -> Exchange:
        thinking, stated = self._settings.thinking_tokens, self.served.context_size
        prompt = self.count_tokens(request.messages, request.tools or ())
        limit = request.max_tokens
        if request.options:
            limit += WORDS_AROUND_LABEL
        elif request.allowed:
            limit = max(limit, *map(estimate, request.allowed)) + TOKENS_OF_JSON
        free = (self._settings.context_size or stated or NO_KNOWN_LIMIT) - prompt
        limit = min(limit + thinking, free)
        roomy = limit if thinking else limit + ROOM_TO_THINK
        if stated:
            roomy = min(roomy, stated - prompt)
        while True:
            try:
                return self._chat.ask(request, limit, roomy, seed, call)
            except PromptTooLongError:
                if stated or roomy <= limit or not self._chat.needs_room:
                    raise
            # The server states no size, and has too little for so much thinking.
            roomy = free if free < roomy else max(roomy // 2, limit)

    def _overlong(self, exchange: Exchange) -> tuple[str, ...]:
        completion = exchange.completion
        if completion.tokens.billed_reply <= exchange.limit + 1 or completion.thought:
            return ()
        _warn_once(
            f"The server ignores {self._settings.max_tokens_field}. Try the other value of "
            "the max_tokens_field setting: max_tokens or max_completion_tokens."
        )
        return ("overlong_replies",)

    def _too_few(self, read: int, messages: Sequence[Turn]) -> bool:
        """Whether these messages surely have more tokens than the server has read."""
        length = self.count_tokens(messages)
        if self._tokenizer:
            return read < 0.9 * length - TOKENS_OF_TEMPLATE
        # `fewest` is always below this share, so most replies are spared a second count.
        return read < 0.7 * length and read < fewest(messages)


class ServerEmbeddings:
    remote = True

    def __init__(self, name: str, settings: ModelSettings) -> None:
        self._body = {"model": name, **settings.extra_body}
        self._connection = ServerConnection(settings, "api_key_env in the embedding settings")
        self.weights = self._connection.transport.provider
        self.weights_known = bool(self.weights or settings.revision or settings.trust_cache)
        self.identity = {"name": f"openai:{name}", "revision": settings.revision or ""}
        self.reply_settings = settings.extra_body

    def answer(self, request: Request, seed: int, call: Call) -> Reply:
        texts = request.embedded or ()
        answer = self._connection.embed({**self._body, "input": texts}, call)
        tokens = (answer.usage or Usage()).prompt_tokens or sum(map(estimate, texts))
        rows = sorted(answer.data, key=lambda row: row.index)
        return embedded([row.embedding for row in rows], tokens)


def _read(exchange: Exchange, request: Request) -> Reply:
    """The answer in a completion, with the events that say how it was read."""
    completion, reply = exchange.completion, exchange.billed.model_copy()
    if completion.tool_calls:
        reply.text, reply.tool_calls = without_thinking(completion.raw), completion.tool_calls
        reply.events = (CUT_REPLY,) if completion.cut else ()
        return reply
    text, events = final_text(completion.raw, request.stop, out_of_tokens=completion.cut)
    reply.text, reply.events = text, events
    if request.options:
        # After thinking, the first token is not the label's.
        first_tokens = {} if completion.thought else completion.first_tokens
        reply.text, source = read_label(text, first_tokens, request.options, cut=completion.cut)
        reply.events = (source, EMPTY_REPLY) if EMPTY_REPLY in events else (source,)
    elif request.allowed:
        held = "response_format" in exchange.sent
        inside = unwrapped(without_thinking(completion.raw)) if held else None
        if inside is not None:
            reply.text, reply.events = inside, () if inside.strip() else (EMPTY_REPLY,)
        kept = inside is not None and is_allowed(inside, request.allowed)
        reply.events += ("enforced_actions" if kept else "unenforced_actions",)
    elif request.tools:
        reply.text, reply.tool_calls = split_calls(text, request.tools)
    return reply


@cache
def _warn_once(message: str) -> None:
    logging.getLogger("jc_envs").warning("Warning: %s", message)
