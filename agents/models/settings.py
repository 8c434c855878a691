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
        revision: A local model's Hub branch, tag or commit. For your own server, any label for its
            weights: runs with the same label share their replies.
        context_size: The most tokens in a prompt and its reply. By default this is what the
            model or its server states. If nobody states it, prompts are sent whole.
        temperature: How freely the model samples. At 0 it takes the likeliest token, as it always
            does when it chooses among labels.
        thinking_tokens: Room kept for thinking in every reply. With 0, a server's model that
            turns out to think gets what its context leaves, up to 8192.
        cache: Whether replies are kept on disk.
        cache_dir: The folder in which replies are kept. By default it is in the package's cache.
        trust_cache: Use all replies that are stored under this model's name. You vouch that they
            came from the weights that it has now.
        max_calls: Stop after this many calls have reached the model. Cached replies are free.
        max_usd: Stop after this many dollars. Cached replies are free.
        price: Your own price in dollars per million prompt and reply tokens, in the place of the
            list price.
        synthesis_model: Another model for memories to write and learn with.
        synthesis_base_url: The address of the synthesis model's server, if that is another.
        synthesis_api_key_env: The environment variable whose key goes to the synthesis server.
        synthesis: Further settings of the synthesis model, with the keys of this table.
        embedding_model: The model for memories that embed, as sentence-transformers:NAME or
            openai:NAME. By default all-MiniLM-L6-v2 is run locally.
        embedding: Further settings of the embedding model, with the keys of this table.
        device: Where a local model runs: ``auto``, ``cpu``, ``mps``, ``cuda`` or ``cuda:N``.
        dtype: A local model's number type: float32, bfloat16, float16, or int8, which is the
            fastest on a CPU. By default it is float32 on a CPU, and the checkpoint's own type
            elsewhere.
        label_score: Whether a local model scores a label by the ``sum`` or the ``mean`` of its
            tokens' log-probabilities. The JointCore paper takes the mean, which favours labels of
            several tokens.
        prefix_tokens: How many tokens of earlier prompts a local model keeps, so that it need not
            read them again. It always keeps the latest prompt, unless this is 0.
        base_url: The server's address, such as http://localhost:8000/v1. By default it is
            ``OPENAI_BASE_URL``, or else OpenAI's API.
        api_key_env: The environment variable whose key goes to the server. Without this,
            ``OPENAI_API_KEY`` goes only to OpenAI, or to the address in ``OPENAI_BASE_URL``.
        timeout: The seconds that a server may take for the whole of one try.
        max_retries: How often a request is sent again after a time-out, a 429 or a 5xx.
        max_tokens_field: The name under which a reply's limit is sent to the server.
        omit_fields: Fields that are never sent to the server, such as ``response_format``.
            With ``tools`` here, tools are described in the prompt.
        extra_body: Further fields for every request to the server.
        tokenizer: A Hub name or folder whose tokenizer counts a served model's tokens exactly.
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
    dtype: Literal["auto", "float32", "bfloat16", "float16", "int8"] = "auto"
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
