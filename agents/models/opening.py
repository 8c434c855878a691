"""From a model's name and settings to the model."""

from pathlib import Path
from typing import Any

from jc_envs import UsageError

from .backend import Backend
from .call_budget import CallBudget
from .caller import Caller
from .embedding import DEFAULT_EMBEDDER, Embedder
from .language_model import LanguageModel
from .settings import ModelSettings

_DEFAULT_EMBEDDER = f"sentence-transformers:{DEFAULT_EMBEDDER}"
_SAME_MACHINE = {"cache", "cache_dir", "device", "max_calls", "max_retries", "max_usd", "timeout"}
_SAME_SERVER = {"api_key_env", "base_url"}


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
    embed = _embedder(embedder, _helper(embedder, parsed, "embedding"), budget)
    synthesis = None
    if name := parsed.synthesis_model:
        own = _helper(name, parsed, "synthesis")
        synthesis = LanguageModel(_backend(name, own), own, budget, embed)
    elif parsed.synthesis:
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


def _helper(spec: str, main: ModelSettings, role: str) -> ModelSettings:
    """The settings of a second model, which is on the main one's server unless it names its own."""
    own = getattr(main, role) or {}
    if url := getattr(main, f"{role}_base_url", None):
        own = {**own, "base_url": url}
    beside = _split(spec)[0] == "openai" and "base_url" not in own
    shared = main.model_dump(include=_SAME_MACHINE | _SAME_SERVER if beside else _SAME_MACHINE)
    return _parse(shared | own, f"the settings for {role}")


def _backend(spec: str, settings: ModelSettings) -> Backend:
    kind, name = _split(spec)
    if kind == "hf":
        from .local import LocalBackend

        return LocalBackend(name, settings)
    if kind == "openai":
        from .server import ServerBackend

        return ServerBackend(name, settings)
    raise UsageError(
        f"Cannot tell which model {spec!r} is. Write hf:NAME for a local Transformers model, "
        "such as hf:HuggingFaceTB/SmolLM2-360M-Instruct, or openai:NAME with --base-url for a "
        "server such as vLLM, llama.cpp or Ollama."
    )


def _embedder(spec: str, settings: ModelSettings, budget: CallBudget) -> Embedder:
    kind, name = _split(spec)
    if kind == "openai":
        from .server import ServerEmbeddings

        return Embedder(Caller.of(ServerEmbeddings(name, settings), settings, budget))
    if kind in ("sentence-transformers", "hf"):
        return Embedder.local(name, settings, budget)
    raise UsageError(
        f"Cannot tell which embedder {spec!r} is. Write sentence-transformers:NAME for a local "
        "one, or openai:NAME for a server's."
    )
