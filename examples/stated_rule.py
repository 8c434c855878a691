"""A memory that states a rule: can a model use what a memory would have to learn?

The rule is that of HiddenRule-v0 with domain=orders and family=singleton, in the oracle's words.
"""

from collections.abc import Sequence

from jc_envs import Episode, Record, Task

RULE = (
    'When you see "This is the orders desk. Decide: EXECUTE or HOLD.", choose "EXECUTE" exactly '
    'when this is on record: "The trade compliance sign-off on this case came back APPROVED.".'
)


class StatedRule:
    def learn(self, episodes: Sequence[Episode]) -> None:
        """It knows all that there is to learn."""

    def recall(self, task: Task) -> list[Record]:
        return [Record("rule", RULE)]
