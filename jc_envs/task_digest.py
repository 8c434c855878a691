"""Recognising a task by its question and answer, whatever its id.

A saved memory or a trained policy lists the digests of the tasks that it met. A comparison does
not rank it if they include a held-out task.
"""

import hashlib
from typing import Any

import gymnasium as gym

from .task_env import hook


def task_digest(question: str, answer: str) -> str:
    """Sixteen hex digits. Letter case and white space do not count."""
    texts = (" ".join(text.casefold().split()) for text in (question, answer))
    return hashlib.blake2b("\n".join(texts).encode("utf-8", "replace"), digest_size=8).hexdigest()


def digest_of(env: gym.Env[Any, Any], task_id: str, text: str) -> str:
    """The digest of one of an env's tasks. `text` is the observation's ``task``."""
    return task_digest(text, str(hook(env, "task_answer")(task_id)))
