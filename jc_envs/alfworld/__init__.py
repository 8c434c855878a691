"""ALFWorld's household tasks in text, played from the official game files."""

from .env import ALFWorldEnv
from .games import TASK_TYPES

__all__ = ["TASK_TYPES", "ALFWorldEnv"]
