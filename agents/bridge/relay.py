"""Passing one attempt's requests to the run's model, on the meter of its episode."""

import json
import threading
from collections import Counter
from contextvars import copy_context
from dataclasses import replace

from pydantic import ValidationError

from jc_envs import UsageError
from jc_envs._util.keys import without_keys
from jc_envs.model import PromptError
from jc_envs.usage import count_event, current_meter, metered

from ..models import LanguageModel, PromptCutError, PromptTooLongError
from ..models.backend import CUT_REPLY, Reply, Request
from .loopback import Response, close_route, open_route
from .openai_format import ChatRequest, EmbeddingRequest, as_stream, completion, embeddings

REPLY_TOKENS = 4096
"""The room for a reply, where the agent asks for no limit."""
FEWEST_REPLY_TOKENS = 16


class Relay:
    """Make it inside the episode's meter, and close it before that meter closes.

    Args:
        model: The run's model.
        seed: The episode's chance, for replies that are sampled.

    Attributes:
        error: Why the model last gave no reply. An agent may catch the response that says so and
            carry on, but what it then does is no outcome. If the fault lay in one prompt, a later
            reply clears it, since agents may shorten a prompt and ask again.
    """

    def __init__(self, model: LanguageModel, seed: int) -> None:
        self.error: Exception | None = None
        self._model, self._seed = model, seed
        self._context = copy_context()
        self._times_asked: Counter[str] = Counter()
        self._under_way = 0
        self._closed = False
        self._changed = threading.Condition()
        self.base_url, self.api_key = open_route(self._respond)

    def close(self) -> None:
        """Take no more requests, and wait for those under way, so that they are counted."""
        close_route(self.api_key)
        with self._changed:
            self._closed = True
            self._changed.wait_for(lambda: not self._under_way)

    def _respond(self, path: str, body: bytes) -> Response:
        with self._changed:
            if self._closed:
                return Response.error(401, "This attempt is over.")
            self._under_way += 1
        try:
            return self._context.copy().run(self._answer, path, body)
        finally:
            with self._changed:
                self._under_way -= 1
                self._changed.notify_all()

    def _answer(self, path: str, body: bytes) -> Response:
        if self.error and not isinstance(self.error, PromptError):
            return _error_response(self.error)
        try:
            match path:
                case "/v1/chat/completions":
                    return self._chat(ChatRequest.model_validate_json(body))
                case "/v1/embeddings":
                    asked = EmbeddingRequest.model_validate_json(body)
                    return _ok(embeddings(self._model.embed(asked.texts), asked))
                case "/v1/models":
                    return _ok({"object": "list", "data": [{"id": self._name, "object": "model"}]})
        except ValidationError as error:
            return _bad_request(error)
        except Exception as error:
            if self.error is None or isinstance(self.error, PromptError):
                self.error = error
            return _error_response(error)
        return Response.error(
            404,
            f"attempt.base_url serves /chat/completions and /embeddings, and not {path[:80]!r}. "
            "Set your client to use the Chat Completions API.",
        )

    @property
    def _name(self) -> str:
        return self._model.identity()["name"].partition(":")[2]

    def _chat(self, asked: ChatRequest) -> Response:
        try:
            request = asked.as_request(asked.limit or REPLY_TOKENS)
        except UsageError as error:  # The agent's mistake, which must not stop the run.
            return Response.error(400, str(error))
        request = self._within_context(request)
        reply = self._ask(request)
        if isinstance(self.error, PromptError):
            self.error = None
        count_event("answers")
        if not (reply.text or reply.tool_calls):
            count_event("empty_answers")
        if CUT_REPLY in reply.events and request.max_tokens != asked.limit:
            count_event("answers_at_limit")
        for name in asked.left_out:
            count_event(f"left_out_{name[:40]}")
        whole = completion(reply, self._name, len(request.messages))
        return Response(200, as_stream(whole), "text/event-stream") if asked.stream else _ok(whole)

    def _within_context(self, request: Request) -> Request:
        """The request with no more room for its reply than the context leaves."""
        prompt = self._model.count_tokens(request.messages, request.tools or ())
        room = max(self._model.context_size - prompt, FEWEST_REPLY_TOKENS)
        return replace(request, max_tokens=min(request.max_tokens, room))

    def _ask(self, request: Request) -> Reply:
        """An agent that samples gets a new reply each time that it asks the same thing."""
        samples = self._model.samples if request.temperature is None else request.temperature > 0
        if not samples:
            return self._model.ask(request)
        with self._changed:
            self._times_asked[repr(request)] += 1
            times = self._times_asked[repr(request)]
        with metered("acting", repetition=f"{current_meter().repetition}/{self._seed}/{times}"):
            return self._model.ask(request)


def _ok(body: object) -> Response:
    return Response(200, json.dumps(body))


def _bad_request(error: ValidationError) -> Response:
    problem = error.errors()[-1]
    place = ".".join(map(str, problem["loc"])) or "body"
    return Response.error(
        400,
        f"In the request's {place}: {problem['msg']}. attempt.base_url takes text and tools, and "
        "gives one reply without log-probabilities.",
    )


def _error_response(error: Exception) -> Response:
    """Always 400, so that no client waits and tries again."""
    too_long = isinstance(error, PromptTooLongError | PromptCutError)
    code = "context_length_exceeded" if too_long else None
    return Response.error(400, without_keys(str(error)), code)
