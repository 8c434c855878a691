"""The interface between a memory and whatever turns its episodes into advice."""

from collections.abc import Sequence
from typing import Protocol

from jc_envs import Episode, Task


class Synthesizer(Protocol):
    """A language model with its prompts, or a model-free algorithm.

    Each method is one call, which it reports with `jc_envs.usage.count_call` (a model does so
    itself). A memory does not call it with nothing to work from.
    """

    def guide(
        self, mode: str, task: Task, successes: Sequence[Episode], failures: Sequence[Episode]
    ) -> str:
        """Guidance for this task only: ``imitation``, ``strategic`` or ``corrective``.

        The episodes come most similar first. An empty string means that nothing could be said.
        """

    def abstract(self, successes: Sequence[Episode], failures: Sequence[Episode]) -> Sequence[str]:
        """Abstractions to store, from a group of episodes on similar tasks."""
