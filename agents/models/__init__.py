"""Language models: local ones on Transformers, and any OpenAI-compatible server."""

from pathlib import Path
from typing import Any

from jc_envs import UsageError

from .backend import Backend, PromptTooLongError
from .language_model import LanguageModel
from .settings import ModelSettings

__all__ = ["LanguageModel", "ModelSettings", "PromptTooLongError", "load_model"]


def load_model(spec: str, **settings: Any) -> LanguageModel:
    """Open ``hf:NAME``, ``hf:FOLDER`` or ``openai:NAME``.

    Weights are read, and a server is first contacted, when a reply is not in the cache.

    Args:
        spec: The back end and the model's name.
        **settings: Fields of `ModelSettings`. One that is None keeps its default.
    """
    given = {
        key: str(value) if isinstance(value, Path) else value
        for key, value in settings.items()
        if value is not None or key not in ModelSettings.model_fields
    }
    parsed = ModelSettings.parse(given, "the model's settings")
    kind, _, name = (part.strip() for part in spec.partition(":"))
    backend: Backend
    if kind.lower() == "hf" and name:
        from .local import LocalBackend

        backend = LocalBackend(name, parsed)
    elif kind.lower() == "openai" and name:
        from .server import ServerBackend

        backend = ServerBackend(name, parsed)
    else:
        raise UsageError(
            f"Cannot tell which model {spec!r} is. Write hf:NAME for a local Transformers model, "
            "such as hf:HuggingFaceTB/SmolLM2-360M-Instruct, or openai:NAME with --base-url for a "
            "server such as vLLM, llama.cpp or Ollama."
        )
    return LanguageModel(backend, parsed)
