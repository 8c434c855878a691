"""ALFWorld."""

from ..registry import EnvPart

PARTS = [
    EnvPart(
        "ALFWorld-v0",
        "household tasks; needs `jc-envs data download alfworld`",
        "jc_envs.alfworld:ALFWorldEnv",
        step_limit=50,
    ),
]
