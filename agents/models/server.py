"""The ``openai:`` back end: any server with OpenAI's chat completions."""

import logging
import threading
from collections.abc import Sequence
from functools import cache
from typing import Any

from pydantic import JsonValue

from jc_envs import Message, ModelUnavailableError, UsageError
from jc_envs._util.seeding import stable_seed
from jc_envs.chat.wording import without_thinking

from .backend import (
    PROMPT_CUT_BY_SERVER,
    UNSTATED_CONTEXT,
    Call,
    PromptRefusedError,
    PromptTooLongError,
    Reply,
    Request,
)
from .chat import Chat, Exchange
from .checkpoint import Checkpoint, chat_tokenizer
from .completion import Completion, Usage
from .connection import Connection
from .embedding import embedded
from .labels import read_label
from .quirks import FILTERED
from .reply_text import final_text, no_answer_error
from .schema import TOKENS_OF_JSON, is_allowed, unwrapped
from .served import Served, ask_server, remembered
from .settings import ModelSettings
from .token_estimate import TOKENS_OF_TEMPLATE, estimate, estimate_chat, fewest

WORDS_AROUND_LABEL = 24
ROOM_TO_THINK = 8192
"""The tokens that a model gets when it turns out to think, unless `thinking_tokens` is set."""
_OWN_FIELDS = {"messages", "model", "n", "stream"}
_asking = threading.Lock()


class ServerBackend:
    concurrent = True
    enforces_allowed = False

    def __init__(self, name: str, settings: ModelSettings) -> None:
        if fixed := sorted(_OWN_FIELDS & {*settings.extra_body, *settings.omit_fields}):
            raise UsageError(f"Take {fixed[0]!r} out of extra_body and omit_fields: it is fixed.")
        self._name = name
        self._settings = settings
        self._chat = Chat(name, settings)
        self._tokenizer = Checkpoint.find(settings.tokenizer) if settings.tokenizer else None
        self._served: Served | None = None
        self._heard = False
        self.exact_tokens = self._tokenizer is not None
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
    def context_size(self) -> int:
        return self._settings.context_size or self.served.context_size or UNSTATED_CONTEXT

    def count_tokens(self, messages: Sequence[Message]) -> int:
        if self._tokenizer:
            return chat_tokenizer(self._tokenizer).count(messages)
        return estimate_chat(messages)

    def answer(self, request: Request, seed: int, call: Call) -> Reply:
        exchange = self._exchange(request, seed, call)
        self._confirm_statement()
        completion = exchange.completion
        if completion.message.refusal or FILTERED.search(completion.reason):
            words = completion.message.refusal or completion.reason
            raise PromptRefusedError(f"The server refused to answer this prompt: {words[:200]!r}.")
        if completion.apart and not completion.raw.strip():
            raise no_answer_error()
        text, events = _read(completion, request, "response_format" in exchange.sent)
        events += tuple(f"left_out_{name}" for name in exchange.left_out)
        events += self._oddities(exchange, request)
        reply = exchange.billed
        if not completion.tokens.prompt_tokens:
            reply.prompt_tokens = self.count_tokens(request.messages)
        reply.text, reply.events = text, events
        return reply

    def _ask_server(self) -> Served:
        heard = ask_server(self._chat.connection.transport, self._name)
        self._heard = heard is not None
        if not self._settings.cache:
            return heard or Served()
        name = f"{stable_seed(*self.identity.values()):016x}.served"
        return remembered(self._settings.cache_folder / "servers" / name, heard)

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
        thinking, prompt = self._settings.thinking_tokens, self.count_tokens(request.messages)
        limit = request.max_tokens
        if request.options:
            limit += WORDS_AROUND_LABEL
        elif request.allowed:
            limit = max(limit, *map(estimate, request.allowed)) + TOKENS_OF_JSON
        free = self.context_size - prompt
        limit = min(limit + thinking, free)
        roomy = limit if thinking else limit + ROOM_TO_THINK
        if stated := self.served.context_size:
            roomy = min(roomy, stated - prompt)
        try:
            return self._chat.ask(request, limit, roomy, seed, call)
        except PromptTooLongError:
            if stated or roomy <= free or not self._chat.needs_room:
                raise
        # A hosted model has far more context than we assume, but this server has not.
        return self._chat.ask(request, limit, free, seed, call)

    def _oddities(self, exchange: Exchange, request: Request) -> tuple[str, ...]:
        events: tuple[str, ...] = ()
        usage = exchange.completion.tokens
        if usage.prompt_tokens and usage.prompt_tokens < self._fewest_tokens(request.messages):
            events += (PROMPT_CUT_BY_SERVER,)
            _warn_once(
                "The server read far fewer tokens than it was sent, so it is cutting prompts and "
                "the results are not sound. Raise its context (OLLAMA_CONTEXT_LENGTH for Ollama), "
                "or lower --context-size to match it, and start a new run."
            )
        if usage.billed_reply > exchange.limit + 1 and not exchange.completion.thought:
            events += ("overlong_replies",)
            _warn_once(
                f"The server ignores {self._settings.max_tokens_field}. Try the other value of "
                "the max_tokens_field setting: max_tokens or max_completion_tokens."
            )
        return events

    def _fewest_tokens(self, messages: Sequence[Message]) -> float:
        if self._tokenizer:
            return 0.9 * self.count_tokens(messages) - TOKENS_OF_TEMPLATE
        return fewest(messages)


class ServerEmbeddings:
    def __init__(self, name: str, settings: ModelSettings) -> None:
        self._body = {"model": name, **settings.extra_body}
        self._connection = Connection(settings)
        self.identity = {"name": f"openai:{name}", "revision": settings.revision or ""}
        self.reply_settings = settings.extra_body

    def answer(self, request: Request, seed: int, call: Call) -> Reply:
        texts = request.embedded or ()
        answer = self._connection.embed({**self._body, "input": texts}, call)
        tokens = (answer.usage or Usage()).prompt_tokens or sum(map(estimate, texts))
        rows = sorted(answer.data, key=lambda row: row.index)
        return embedded([row.embedding for row in rows], tokens)


def _read(
    completion: Completion, request: Request, held: bool
) -> tuple[str | None, tuple[str, ...]]:
    """The answer, and the events that say how it was read."""
    text, events = final_text(completion.raw, request.stop, out_of_tokens=completion.cut)
    if request.options:
        # After thinking, the first token is not the label's.
        first_tokens = {} if completion.thought else completion.first_tokens
        label, source = read_label(text, first_tokens, request.options, cut=completion.cut)
        return label, (source,)
    if not request.allowed:
        return text, events
    if held and (inside := unwrapped(without_thinking(completion.raw))) is not None:
        kept = is_allowed(inside, request.allowed)
        return inside, ("enforced_actions" if kept else "unenforced_actions",)
    return text, (*events, "unenforced_actions")


@cache
def _warn_once(message: str) -> None:
    logging.getLogger("jc_envs").warning("Warning: %s", message)
