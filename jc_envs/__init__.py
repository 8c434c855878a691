"""Gymnasium environments for choosing an LLM agent's memory policy.

Importing the package registers every environment id.
"""

from pathlib import Path as _Path

from .adapter import TextEnvAdapter
from .contract import ContractError, check_contract
from .errors import JcEnvsError, ModelUnavailableError, UsageError
from .experience import (
    Actor,
    Decision,
    Episode,
    Memory,
    Observation,
    Origin,
    Recall,
    Step,
    Task,
)
from .model import Message, Model, PromptError
from .records import Record
from .registry import register_envs as _register_envs
from .task_env import Scene, TaskEnv
from .tools import ToolCall
from .usage import metered

__version__ = "0.3.0"
__all__ = [
    "Actor",
    "ContractError",
    "Decision",
    "Episode",
    "JcEnvsError",
    "Memory",
    "Message",
    "Model",
    "ModelUnavailableError",
    "Observation",
    "Origin",
    "PromptError",
    "Recall",
    "Record",
    "Scene",
    "Step",
    "Task",
    "TaskEnv",
    "TextEnvAdapter",
    "ToolCall",
    "UsageError",
    "check_contract",
    "metered",
]

# A checkout links the subpackages in from beside this folder. Git on Windows makes no links.
_parent = _Path(__file__).parent.parent
if not (_parent / "jc_envs" / "wrappers").is_dir():
    __path__.append(str(_parent))

_register_envs()
