"""What commit 877778d was asked to do. The fixtures' maker and their tests both read this."""

import importlib
import inspect
import re
import typing
import zlib
from collections.abc import Mapping

from stage_reader import read_logically

SMALL = {"demos": 6, "rounds": 2, "train_tasks": 3, "eval_tasks": 5, "seeds": 2}
TINY = {"demos": 3, "rounds": 1, "train_tasks": 2, "eval_tasks": 3, "seeds": 1}
SERVED = {"model": "openai:scripted", "cache_dir": "replies"}
LOCAL_MODEL = "hf:HuggingFaceTB/SmolLM2-135M-Instruct"
MEMORIES = ["none", "trajectory", "abstraction", "joint", "anti-persistence"]
BASELINES = ["react", "retry", "reflexion", "expel", "autorefine"]
PRUNERS = ["full", "top-k", "random", "one-by-one", "jointcore", "gallop", "cheapest", "oracle"]

# Arguments of `compare`, by the name of the run's folder.
RUNS = {
    "pruners": {
        "env_id": "JointCore-v0",
        "policies": [*PRUNERS, "learned:selector.zip"],
        "eval_tasks": 5,
        "seeds": 2,
    },
    "memories": {
        "env_id": "HiddenRule-v0",
        "policies": [*MEMORIES, "trajectory+jointcore", "anti-persistence:mode-ppo.zip"],
        "eval_every": 1,
        **SMALL,
    },
    "plug-ins": {
        "env_id": "old_examples.my_env:MyEnv-v0",
        "policies": ["none", "mine=py:old_examples.my_memory.ShortestSolutions"],
        **SMALL,
    },
    "model": {"env_id": "HiddenRule-v0", "policies": MEMORIES + BASELINES, **TINY, **SERVED},
}
# Only the figures of this one are kept, since its episodes would hold the benchmark's own text.
ALFWORLD = {"env_id": "ALFWorld-v0", "policies": MEMORIES[1:], **TINY, "demos": 6, "eval_tasks": 6}
MODE_TRAINING = {"env_id": "HiddenRule-v0", "steps": 40, "demos": 6, "progress": False}
SELECTOR_TRAINING = {"env_id": "JointCore-v0", "steps": 10_000, "show_progress": False}
STUDY_TASKS = 4
QUESTION = "Is the sky blue? Answer YES or NO."
TASK = "Decide the case of the refund."


def scripted_reply(prompt):
    """A function of the prompt alone, so that any change to a prompt may show in the results."""
    if "be sure that" in prompt:
        return read_logically(prompt)
    chance = zlib.crc32(prompt.encode())
    if prompt.startswith("You carry out a task"):
        action = ("EXECUTE", "HOLD")[chance % 2]
        return f"Thought: I guess.\nAction: {action}" if "Thought:" in prompt else action
    return "YES" if "YES or NO" in prompt else f"ADD: Check record {chance % 7} before deciding."


def ask(model):
    return [model.generate(QUESTION, max_tokens=4), model.choose(QUESTION, ["NO", "YES"])]


def shape(thing):
    """A public thing's parameters, members or keys, as JSON values."""
    if isinstance(thing, (Mapping, tuple)):
        return {"keys": [key for key in thing if isinstance(key, str)]}
    if typing.is_typeddict(thing):
        return {"keys": list(thing.__annotations__)}
    if not inspect.isclass(thing):
        return {"parameters": parameters(thing)} if inspect.isfunction(thing) else {}
    ours = [base for base in thing.__mro__ if base.__module__.startswith("jc_envs")]
    names = {
        name for base in ours for name in vars(base) if not re.match("_(?!_call)|model_", name)
    }
    members = {name: getattr(thing, name) for name in sorted(names)}
    return {
        "parameters": [] if issubclass(thing, Exception) else parameters(thing),
        "members": {
            n: parameters(m) if inspect.isfunction(m) or inspect.ismethod(m) else []
            for n, m in members.items()
        },
    }


def parameters(function):
    """Each one's name, with `*` before it if it cannot be given by position and `=` if optional."""
    stars = {"VAR_POSITIONAL": "...", "VAR_KEYWORD": "**", "KEYWORD_ONLY": "*"}
    return [
        stars.get(each.kind.name, "") + each.name + "=" * (each.default is not each.empty)
        for each in inspect.signature(function).parameters.values()
    ]


def find(name):
    module, _, attribute = name.rpartition(".")
    return getattr(importlib.import_module(module), attribute)


def flags(command, name="jc-envs"):
    """For each command, its flags and numbered arguments, and how each takes its value."""
    arguments = [each for each in command.params if each.param_type_name == "argument"]
    own = {
        flag: {
            "switch": bool(getattr(each, "is_flag", False)),
            "repeats": bool(each.multiple or each.nargs == -1),
            "required": each.required,
        }
        for each in command.params
        for flag in ([f"argument {arguments.index(each)}"] if each in arguments else each.opts)
    }
    found = {name: own}
    for part in command.list_commands(None) if hasattr(command, "list_commands") else ():
        found |= flags(command.get_command(None, part), f"{name} {part}")
    return found
