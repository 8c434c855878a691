"""The actor for tasks that are played step by step."""

from typing import Any

import gymnasium as gym

from jc_envs import Actor, Model
from jc_envs.registry import Part
from jc_envs.task_env import hook

from ..language.actor import ActorSettings, LanguageModelActor
from ..model_free import model_free_actor


def player(
    env: gym.Env[Any, Any], model: Model | None, settings: ActorSettings, thoughts: bool
) -> Actor:
    if model is None:
        return model_free_actor(env)
    syntax, one_line = hook(env, "action_syntax"), hook(env, "one_line_actions")
    return LanguageModelActor(model, syntax, settings, thoughts or None, one_line)


PARTS = [Part("player", "chooses an action at each step", player)]
