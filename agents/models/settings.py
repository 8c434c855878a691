"""The settings of a language model."""

import os
from pathlib import Path
from typing import Any, ClassVar, Literal

from pydantic import Field, JsonValue, SerializerFunctionWrapHandler, model_serializer

from jc_envs._util.files import cache_dir
from jc_envs.settings import Settings

OPENAI_URL = "https://api.openai.com/v1"
_LEFT_OUT_IF_NONE = ("max_usd", "price", "synthesis", "embedding")


class OwnPrice(Settings):
    """Dollars per million tokens. Cached tokens cost as much as other input, unless stated.

    Attributes:
        input: For the prompt's tokens.
        output: For the reply's tokens, thinking included.
        cached: For tokens that the server reads from its own cache.
        cache_write: For tokens that it writes there.
    """

    input: float = Field(ge=0)
    output: float = Field(default=0.0, ge=0)
    cached: float | None = Field(default=None, ge=0)
    cache_write: float | None = Field(default=None, ge=0)

    @model_serializer(mode="wrap")
    def _without_unused(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        """So that a stored run without this setting still has the same settings."""
        values: dict[str, Any] = dump(self)
        if self.cache_write is None:
            values.pop("cache_write", None)
        return values


class ModelSettings(Settings):
    """How a model is reached, asked and cached.

    Attributes:
        revision: A Hub branch, tag or commit. For a server, any label for its weights: runs with
            the same label share their replies.
        context_size: The most tokens in a prompt and its reply. By default a local model's own,
            or what a server states. If nobody states it, prompts are sent whole.
        temperature: 0 takes the likeliest token. Labels are always chosen at 0.
        thinking_tokens: Room kept for thinking in every reply. With 0, a server's model that
            turns out to think gets what its context leaves, up to 8192.
        cache: Whether replies are kept on disk.
        cache_dir: Where. By default ``replies`` in the package's cache.
        trust_cache: Whether you vouch that all replies stored under this model's name came from
            the weights that it has now.
        max_calls: The most calls that may reach the model, over all workers.
        max_usd: The dollars after which no further call is made, over all workers.
        price: Your own price, in the place of the list price.
        synthesis_model: The model that memories write and learn with, if it is another.
        synthesis_base_url: Its server, if that is another.
        synthesis_api_key_env: The environment variable whose key goes to that server.
        synthesis: Its further settings.
        embedding_model: The model behind `embed`. By default all-MiniLM-L6-v2, run locally.
        embedding: Its settings.
        device: Local: ``auto``, ``cpu``, ``mps``, ``cuda`` or ``cuda:N``.
        dtype: Local: ``auto`` is float32 on a CPU, and the checkpoint's own type elsewhere.
        label_score: Local: how the log-probabilities of a label's tokens add up. The JointCore
            paper takes the mean, which favours labels of several tokens.
        prefix_tokens: Local: the most tokens of earlier prompts whose keys and values are kept.
            The latest prompt's always are, unless this is 0.
        base_url: Server: its address. By default ``OPENAI_BASE_URL``, and then OpenAI's API.
        api_key_env: Server: the environment variable whose key goes to it. Without this,
            ``OPENAI_API_KEY`` goes only to OpenAI, or to the address in ``OPENAI_BASE_URL``.
        timeout: Server: seconds for the whole of one try.
        max_retries: Server: further tries after a time-out, a 429 or a 5xx.
        max_tokens_field: Server: the name under which the reply's limit is sent.
        omit_fields: Server: fields that are never sent, such as ``response_format``.
        extra_body: Server: further fields for every request.
        tokenizer: Server: a Hub name or folder whose tokenizer gives exact token counts.
    """

    FREE_TO_CHANGE: ClassVar[frozenset[str]] = frozenset(
        {
            "api_key_env",
            "base_url",
            "cache",
            "cache_dir",
            "device",
            "max_calls",
            "max_retries",
            "max_usd",
            "prefix_tokens",
            "synthesis_api_key_env",
            "synthesis_base_url",
            "timeout",
            "trust_cache",
        }
    )
    """The keys that a resumed run may change."""

    revision: str | None = None
    context_size: int | None = Field(default=None, gt=0)
    temperature: float = Field(default=0.0, ge=0)
    thinking_tokens: int = Field(default=0, ge=0)
    cache: bool = True
    cache_dir: str | None = None
    trust_cache: bool = False
    max_calls: int | None = Field(default=None, ge=0)
    max_usd: float | None = Field(default=None, ge=0)
    price: OwnPrice | None = None

    synthesis_model: str | None = None
    synthesis_base_url: str | None = None
    synthesis_api_key_env: str | None = None
    synthesis: dict[str, JsonValue] | None = None
    embedding_model: str | None = None
    embedding: dict[str, JsonValue] | None = None

    device: str = Field(default="auto", pattern=r"^(auto|cpu|mps|cuda(:\d+)?)$")
    dtype: Literal["auto", "float32", "bfloat16", "float16"] = "auto"
    label_score: Literal["sum", "mean"] = "sum"
    prefix_tokens: int = Field(default=16_384, ge=0)

    base_url: str | None = None
    api_key_env: str | None = None
    timeout: float = Field(default=300.0, gt=0)
    max_retries: int = Field(default=6, ge=0)
    max_tokens_field: Literal["max_tokens", "max_completion_tokens"] = "max_tokens"
    omit_fields: list[str] = Field(default_factory=list)
    extra_body: dict[str, JsonValue] = Field(default_factory=dict)
    tokenizer: str | None = None

    @property
    def cache_folder(self) -> Path:
        return Path(self.cache_dir or cache_dir() / "replies").expanduser().absolute()

    @property
    def url(self) -> str:
        address = self.base_url or os.environ.get("OPENAI_BASE_URL") or OPENAI_URL
        return address.strip().rstrip("/")

    @model_serializer(mode="wrap")
    def _without_unused(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        """So that a run from before these settings existed still has the same settings."""
        return {
            key: value
            for key, value in dump(self).items()
            if value is not None or not key.startswith(_LEFT_OUT_IF_NONE)
        }
