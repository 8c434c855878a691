"""From a model's name and settings to the model."""

from functools import partial
from pathlib import Path
from typing import Any

from jc_envs import UsageError
from jc_envs.registry import call_with, parts

from .backend import Backend
from .call_budget import CallBudget
from .caller import Caller
from .embedding import DEFAULT_EMBEDDER, Embedder
from .language_model import LanguageModel
from .settings import ModelSettings

_DEFAULT_EMBEDDER = f"sentence-transformers:{DEFAULT_EMBEDDER}"
_FOR_ALL_MODELS = {
    "cache",
    "cache_dir",
    "device",
    "max_calls",
    "max_retries",
    "max_usd",
    "timeout",
    "trust_cache",
}


def load_model(spec: str, **settings: Any) -> LanguageModel:
    """Open ``hf:NAME``, ``hf:FOLDER`` or ``openai:NAME``.

    Weights are read, and a server is asked for a reply, only when one is not in the cache.

    Args:
        spec: The back end and the model's name.
        **settings: Fields of `ModelSettings`. One that is None keeps its default.
    """
    parsed = _parse(settings, "the model's settings")
    budget = CallBudget(parsed.max_calls, parsed.max_usd, parsed.cache_folder)
    embedder = parsed.embedding_model or _DEFAULT_EMBEDDER
    embed = _embedder(embedder, _second_settings(embedder, parsed, "embedding"), budget)
    synthesis = None
    if name := parsed.synthesis_model:
        writing = _second_settings(name, parsed, "synthesis")
        backend = _backend(name, writing, "--synthesis-api-key-env")
        synthesis = LanguageModel(backend, writing, budget, embed)
    elif parsed.synthesis or parsed.synthesis_api_key_env:
        raise UsageError("Settings for synthesis need its model. Add --synthesis-model SPEC.")
    return LanguageModel(_backend(spec, parsed), parsed, budget, embed, synthesis)


def load_embedder(spec: str = _DEFAULT_EMBEDDER, **settings: Any) -> Embedder:
    """Open ``sentence-transformers:NAME`` or ``openai:NAME``, with settings as for `load_model`."""
    parsed = _parse(settings, "the embedder's settings")
    budget = CallBudget(parsed.max_calls, parsed.max_usd, parsed.cache_folder)
    return _embedder(spec, parsed, budget)


def _parse(settings: dict[str, Any], source: str) -> ModelSettings:
    given = {
        key: str(value) if isinstance(value, Path) else value
        for key, value in settings.items()
        if value is not None or key not in ModelSettings.model_fields
    }
    return ModelSettings.parse(given, source)


def _split(spec: str) -> tuple[str, str]:
    kind, _, name = (part.strip() for part in spec.partition(":"))
    return kind.lower() if name else "", name


def _second_settings(spec: str, main: ModelSettings, role: str) -> ModelSettings:
    """The settings of a second model, which is on the main one's server unless it names its own."""
    given = dict(getattr(main, role) or {})
    for name in ("base_url", "api_key_env"):
        if value := getattr(main, f"{role}_{name}", None):
            given[name] = value
    shared = main.model_dump(include=_FOR_ALL_MODELS)
    on_main_server = str(given.get("base_url", main.url)).strip().rstrip("/") == main.url
    if _split(spec)[0] == "openai" and on_main_server:
        shared |= {"base_url": main.base_url, "api_key_env": main.api_key_env}
    return _parse(shared | given, f"the settings for {role}")


def _backend(spec: str, settings: ModelSettings, key_flag: str = "--api-key-env") -> Backend:
    kind, name = _split(spec)
    if kind in parts("model"):
        source = parts("model")[kind].load()
        backend: Backend = call_with(partial(source, name, settings), {}, {"key_flag": key_flag})
        return backend
    raise UsageError(
        f"Cannot tell which model {spec!r} is. Write hf:NAME for a local Transformers model, "
        "such as hf:HuggingFaceTB/SmolLM2-360M-Instruct, or openai:NAME with --base-url for a "
        "server such as vLLM, llama.cpp or Ollama."
    )


def _embedder(spec: str, settings: ModelSettings, budget: CallBudget) -> Embedder:
    kind, name = _split(spec)
    if kind == "openai":
        from .server.backend import ServerEmbeddings

        return Embedder(Caller.of(ServerEmbeddings(name, settings), settings, budget))
    if kind in ("sentence-transformers", "hf"):
        return Embedder.local(name, settings, budget)
    raise UsageError(
        f"Cannot tell which embedder {spec!r} is. Write sentence-transformers:NAME for a local "
        "one, or openai:NAME for a server's."
    )
