"""Released names, kept importable from here."""

from .language.actor import ActorSettings, LanguageModelActor

__all__ = ["ActorSettings", "LanguageModelActor"]
