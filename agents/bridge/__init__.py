"""Letting a user's own agent loop play an episode, with its model calls counted like ours."""

from .attempt import AgentError, Attempt
from .loop import AgentLoop

__all__ = ["AgentError", "AgentLoop", "Attempt"]
