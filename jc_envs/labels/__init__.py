"""Labelled streams: a message arrives, the agent sends it to a desk, and is told the right one."""

from .env import Banking77Env, DeskEnv, LabelsEnv

__all__ = ["Banking77Env", "DeskEnv", "LabelsEnv"]
