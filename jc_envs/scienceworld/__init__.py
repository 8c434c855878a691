"""ScienceWorld (Wang et al., 2022) on its own simulator, made to repeat exactly."""

from .env import ScienceWorldEnv
from .jvm import SimulatorError

__all__ = ["ScienceWorldEnv", "SimulatorError"]
