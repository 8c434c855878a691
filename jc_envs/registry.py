"""The table of environment ids. Entry points are strings, so nothing heavy is imported."""

from typing import Any

import gymnasium as gym

_FAMILIES = {
    "-Singleton": "singleton",
    "-OR": "or",
    "-AND": "and",
    "-XOR": "xor",
    "-Threshold": "threshold",
    "-MultiMin": "multi_min",
    "-Proxy": "proxy",
    "-Delayed": "delayed",
    "-Stale": "stale",
    "": None,
}

# id: entry point, step limit, arguments
ENVS: dict[str, tuple[str, int | None, dict[str, Any]]] = {
    **{
        f"JointCore{name}-v0": ("jc_envs.jointcore:JointCoreEnv", None, {"family": family})
        for name, family in _FAMILIES.items()
    },
    **{
        f"JointCore{name}-Select-v0": (
            "jc_envs.wrappers.record_selection:make_selection_env",
            None,
            {"env_id": f"JointCore{name}-v0"},
        )
        for name in _FAMILIES
    },
    "HiddenRule-v0": ("jc_envs.hidden_rule:HiddenRuleEnv", None, {}),
    "ALFWorld-v0": ("jc_envs.alfworld:ALFWorldEnv", 50, {}),
    "WebShop-v0": ("jc_envs.webshop:WebShopEnv", 15, {}),
    "ScienceWorld-v0": ("jc_envs.scienceworld:ScienceWorldEnv", 100, {}),
    **{
        f"{name}-v0": (f"jc_envs.evidence:{name}Env", None, {})
        for name in ("LoCoMo", "HotpotQA", "MuSiQue", "TwoWiki", "FactConsolidation", "Questions")
    },
}


def register_envs() -> None:
    for env_id, (entry_point, step_limit, arguments) in ENVS.items():
        # Gymnasium's passive checker raises a TypeError on a step after a failed first reset.
        # `check_contract` runs the full checker.
        gym.register(
            env_id,
            entry_point,
            max_episode_steps=step_limit,
            disable_env_checker=True,
            kwargs=arguments,
        )
