"""Labelled streams."""

from ..registry import EnvPart

PARTS = [
    EnvPart(
        "Banking77-v0",
        "a bank's support messages, each to be sent to the right desk",
        "jc_envs.labels:Banking77Env",
    ),
    EnvPart(
        "Labels-v0",
        "your own labelled texts, from a CSV or JSON Lines file",
        "jc_envs.labels:LabelsEnv",
    ),
]
