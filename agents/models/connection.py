"""One request to an OpenAI-compatible server, and what each way of failing means."""

import os
import re
from functools import lru_cache
from typing import Any
from urllib.parse import urlsplit

from pydantic import BaseModel, Field

from jc_envs import JcEnvsError, ModelUnavailableError, UsageError
from jc_envs.errors import require

from .backend import PromptTooLongError
from .settings import HOSTED_URL, ModelSettings

openai = require("openai", "openai")

_PASSING_STATUSES = (408, 409, 425, 429)
_TOO_LONG = re.compile(r"context[ _](length|size|window)|too long|too many tokens|max_model_len")


class LogprobsRefusedError(UsageError):
    """The server takes no request for log-probabilities."""


class _Candidate(BaseModel):
    token: str
    logprob: float | None = None


class _Position(_Candidate):
    top_logprobs: list[_Candidate] | None = None


class _Logprobs(BaseModel):
    content: list[_Position] | None = None


class _Part(BaseModel):
    type: str
    text: str = ""


class _Message(BaseModel):
    content: str | list[_Part] | None = None
    refusal: str | None = None
    reasoning: Any = None
    reasoning_content: Any = None


class Choice(BaseModel):
    """The parts of a reply that are read."""

    message: _Message
    finish_reason: str | None = None
    logprobs: _Logprobs | None = None

    @property
    def text(self) -> str:
        content = self.message.content or self.message.refusal or ""
        if isinstance(content, str):
            return content
        return "".join(part.text for part in content if part.type == "text")

    @property
    def thought_apart(self) -> bool:
        """Whether thinking came in a field of its own."""
        return bool(self.message.reasoning or self.message.reasoning_content)

    @property
    def first_tokens(self) -> dict[str, float]:
        """The log-probabilities of the candidates for the first token, where they are offered."""
        if not (self.logprobs and self.logprobs.content):
            return {}
        candidates = self.logprobs.content[0].top_logprobs or ()
        return {each.token: each.logprob for each in candidates if each.logprob is not None}


class _Usage(BaseModel):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None


class Completion(BaseModel):
    """A server's answer. The client's own types are not validated, and accept any JSON."""

    choices: list[Choice] = Field(min_length=1)
    usage: _Usage | None = None


class _Vector(BaseModel):
    embedding: list[float]


class Embeddings(BaseModel):
    data: list[_Vector]
    usage: _Usage | None = None


class Connection:
    """Holds no key: each process reads its own from the environment, when it first needs one."""

    def __init__(self, settings: ModelSettings) -> None:
        self._settings = settings
        self._url = settings.url
        try:
            parts = urlsplit(self._url)
            sound = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            sound = False
        # The address is not quoted here, as it may hold a secret.
        if not sound:
            raise UsageError(
                "The server's address is not a URL. Write it as in "
                "--base-url http://localhost:8000/v1."
            )
        if "@" in parts.netloc or parts.query:
            raise UsageError(
                "The server's address holds a password or a query, which would end up in logs. "
                f"Leave that out of --base-url, and put the key in {settings.api_key_env}."
            )
        self._server = f"The server at {parts.netloc}"

    def complete(self, body: dict[str, Any]) -> Completion:
        return Completion.model_validate(self._post("/chat/completions", body, Completion))

    def embed(self, body: dict[str, Any]) -> Embeddings:
        return Embeddings.model_validate(self._post("/embeddings", body, Embeddings))

    def _post(self, path: str, body: dict[str, Any], shape: type[BaseModel]) -> BaseModel:
        key = self._key()
        client = _client(self._url, key, self._settings.timeout, self._settings.max_retries)
        error: JcEnvsError
        try:
            # `chat.completions.create` spends milliseconds a call on walking the body's types.
            answer = client.post(path, body=body, cast_to=object)
            return shape.model_validate(answer)
        except openai.APIStatusError as refusal:
            said = str(refusal.body).replace(key, "[key]") if key else str(refusal.body)
            error = self._explain(refusal.status_code, said, body)
        except openai.APITimeoutError:
            error = ModelUnavailableError(
                f"{self._server} did not answer within {self._settings.timeout:g} s, in "
                f"{self._tries}. If it is only slow, raise timeout or use fewer workers."
            )
        except openai.APIConnectionError:
            error = ModelUnavailableError(
                f"{self._server} could not be reached or broke off, in {self._tries}. "
                "Check that it is running, and that --base-url is right."
            )
        except ValueError:
            error = ModelUnavailableError(
                f"{self._server} sent something that is not a chat completion. If it does so "
                "again, check --base-url, which usually ends in /v1."
            )
        # Raised out here, so that the client's error, which holds the key, is not chained to it.
        raise error

    @property
    def _tries(self) -> str:
        retries = self._settings.max_retries
        return f"{retries + 1} tries" if retries else "1 try"

    def _key(self) -> str:
        variable = self._settings.api_key_env
        key = os.environ.get(variable, "").strip()
        if not (key.isascii() and key.isprintable()):
            raise UsageError(f"{variable} holds a character that no key has. Set it again.")
        if not key and self._url == HOSTED_URL:
            raise UsageError(
                f"Set {variable} to use OpenAI's API, or give your own server's --base-url."
            )
        return key

    def _explain(self, status: int, said: str, body: dict[str, Any]) -> JcEnvsError:
        if status in (401, 403) and "logprobs" not in said:
            # Its words are left out, since some servers quote a part of the key.
            return UsageError(
                f"{self._server} refused the key (status {status}). Put one that may use "
                f"{body['model']!r} in the environment variable {self._settings.api_key_env}."
            )
        quoted = f"{self._server} answered {status}: {said[:300]!r}."
        lowered = said.lower()
        if status != 429 and _TOO_LONG.search(lowered):
            return PromptTooLongError(
                f"{quoted} Lower --context-size to what the server takes. If it is that already, "
                "name the model's tokenizer in the tokenizer setting, for exact counts."
            )
        if status != 429 and "logprobs" in body and "logprobs" in lowered:
            return LogprobsRefusedError(quoted)
        if status in _PASSING_STATUSES or status >= 500 or status == 402:
            return ModelUnavailableError(f"{quoted} Try later, or with fewer workers.")
        return UsageError(f"{quoted} {self._fix(status, lowered, body)}")

    def _fix(self, status: int, said: str, body: dict[str, Any]) -> str:
        field = self._settings.max_tokens_field
        if field in said:
            other = "max_completion_tokens" if field == "max_tokens" else "max_tokens"
            return f'If it refuses that field, set max_tokens_field = "{other}".'
        for name in self._settings.extra_body:
            if name.lower() in said:
                return f"Mend {name} in the extra_body setting, or take it out."
        for name in ("temperature", "seed"):
            if name in body and name in said:
                return f'If it refuses that field, set omit_fields = ["{name}"].'
        check = f"Check that it serves a model named {body['model']!r}"
        if status in (404, 405):
            return f"{check}, and that --base-url is right: it usually ends in /v1."
        return f"{check}. The omit_fields setting leaves out a field that it refuses."


@lru_cache(maxsize=8)
def _client(url: str, key: str, timeout: float, max_retries: int) -> Any:
    return openai.OpenAI(
        base_url=url,
        api_key=key or "none",
        timeout=openai.Timeout(timeout, connect=min(timeout, 10)),
        max_retries=max_retries,
    )


# A forked child must not share its parent's sockets.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_client.cache_clear)
