"""Language models: local ones on Transformers, and any OpenAI-compatible server."""

from .backend import PromptCutError, PromptTooLongError
from .language_model import LanguageModel
from .opening import load_embedder, load_model
from .settings import ModelSettings

__all__ = [
    "LanguageModel",
    "ModelSettings",
    "PromptCutError",
    "PromptTooLongError",
    "load_embedder",
    "load_model",
]
