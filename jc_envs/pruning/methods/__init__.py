"""The built-in pruners. Each module here lists its own in ``PARTS``, and is found by that.

A part's source is its `ReadyPruner`, or a function that makes one from the text after the colon.
"""

from collections.abc import Callable
from dataclasses import dataclass

from ..probe import Probe


@dataclass(frozen=True, slots=True)
class ReadyPruner:
    """A pruner that is ready to run.

    Attributes:
        run: Takes the probe and `prune`'s k, and returns the subset to keep.
    """

    run: Callable[[Probe, int], int]
