"""Actors and synthesis that need no model. Their results say nothing about language models."""

from typing import Any

import gymnasium as gym

from jc_envs import Actor

from .actor import CaseBasedActor
from .synthesizer import ModelFreeSynthesizer, misleading_abstraction

__all__ = ["CaseBasedActor", "ModelFreeSynthesizer", "misleading_abstraction", "model_free_actor"]


def model_free_actor(env: gym.Env[Any, Any]) -> Actor:
    """The actor that runs when no model is given: a reader of rules, of examples or of cases."""
    from jc_envs.jointcore import JointCoreEnv
    from jc_envs.labels import DeskEnv

    if isinstance(env.unwrapped, JointCoreEnv):
        from .rule_actor import RuleActor

        return RuleActor()
    if isinstance(env.unwrapped, DeskEnv):
        from .nearest_example import NearestExample

        return NearestExample()
    return CaseBasedActor()
