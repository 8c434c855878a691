"""Released names, kept importable from here."""

from .jointcore.model_stage import ModelStage

__all__ = ["ModelStage"]
