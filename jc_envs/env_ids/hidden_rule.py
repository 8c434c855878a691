"""HiddenRule."""

from ..registry import EnvPart

PARTS = [
    EnvPart(
        "HiddenRule-v0",
        "a rule that must be learned from earlier episodes",
        "jc_envs.hidden_rule:HiddenRuleEnv",
    ),
]
