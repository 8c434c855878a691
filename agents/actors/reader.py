"""The actor for questions."""

from typing import Any

import gymnasium as gym

from jc_envs import Actor, Model
from jc_envs.registry import Part

from ..language.actor import ActorSettings
from ..language.reader import Reader
from ..model_free.overlap_reader import OverlapReader


def reader(env: gym.Env[Any, Any], model: Model | None, settings: ActorSettings) -> Actor:
    if model is None:
        return OverlapReader()
    official_limit = getattr(env.unwrapped, "answer_limit", None)
    return Reader(model, settings.prompts, settings.answer_tokens, official_limit)


PARTS = [Part("reader", "answers a question from the records that it is shown", reader)]
