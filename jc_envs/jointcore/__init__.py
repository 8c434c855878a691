"""JointCoreBench: decisions that rest on a few interacting records."""

from .domains import DOMAINS
from .env import JointCoreEnv
from .oracle import Oracle
from .rules import FAMILIES

__all__ = ["DOMAINS", "FAMILIES", "JointCoreEnv", "Oracle"]
