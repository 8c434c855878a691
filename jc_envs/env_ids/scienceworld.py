"""ScienceWorld."""

from ..registry import EnvPart

PARTS = [
    EnvPart(
        "ScienceWorld-v0",
        "science experiments; needs the scienceworld extra",
        "jc_envs.scienceworld:ScienceWorldEnv",
        step_limit=100,
    ),
]
