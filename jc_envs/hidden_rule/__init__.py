"""HiddenRule-v0: decisions by a rule that is never shown, and must be learned from episodes."""

from .env import HiddenRuleEnv

__all__ = ["HiddenRuleEnv"]
