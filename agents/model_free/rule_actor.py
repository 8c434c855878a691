"""The model-free actor of the JointCore envs."""

from collections.abc import Sequence

from jc_envs import Observation, Step, UsageError
from jc_envs.jointcore.rules import CLOSING_ACTION, OTHER_ACTION, read_rule


class RuleActor:
    """Reads the rule in the task's text, and applies it to the records shown, without a slip.

    It sees only the observation, so it is wrong exactly when the records shown mislead it.
    """

    def __call__(
        self, observation: Observation, history: Sequence[Step] = (), seed: int = 0
    ) -> str:
        rule = read_rule(observation["task"])
        if rule is None:
            raise UsageError(
                f"RuleActor finds no JointCore rule in the task {observation['task']!r:.80}. "
                "Use another actor on this env."
            )
        actions = observation["actions"]
        if rule.action in actions:
            return rule.decide({record.text for record in observation["memory"]})
        if CLOSING_ACTION[rule.action] in actions:
            # The closing step follows the choice that was made, which the observation recalls.
            choice = next(name for name in OTHER_ACTION if name in observation["observation"])
            return CLOSING_ACTION[choice]
        return actions[0] if actions else ""
