"""What the flat and the text keeping envs share: their streams, capacity and score."""

import math
from collections.abc import Mapping
from numbers import Real
from typing import Any

import gymnasium as gym

from jc_envs import UsageError
from jc_envs.evidence import EvidenceEnv
from jc_envs.evidence.streams import Stream, streams_of
from jc_envs.keeping.store import capacity_in_tokens, check_capacity, check_some_record_fits


class StreamSource:
    """The streams of a question env, under one capacity.

    Args:
        questions: A question env or its id.
        capacity: A share of each stream's tokens, or a number of tokens. None is the env's usual.
        cost_weight: λ.
        arguments: Those of the env, where it is given by its id.
        needs_gold: Whether to leave out the streams of which no question has gold records.
    """

    def __init__(
        self,
        questions: str | gym.Env[Any, Any],
        capacity: float | None,
        cost_weight: float,
        arguments: Mapping[str, Any],
        needs_gold: bool = True,
    ) -> None:
        if not (isinstance(cost_weight, (int, float, Real)) and 0 <= cost_weight < math.inf):
            raise UsageError(f"cost_weight is {cost_weight!r}. Give a number, 0 or more.")
        if arguments and not isinstance(questions, str):
            raise UsageError(f"The question env is already made. Give {min(arguments)} to it.")
        made = gym.make(questions, **arguments) if isinstance(questions, str) else questions
        if not isinstance(made.unwrapped, EvidenceEnv):
            name = made.spec.id if made.spec else type(made.unwrapped).__name__
            raise UsageError(f"{name} has no questions over records. Give one such as LoCoMo-v0.")
        self.env: EvidenceEnv = made.unwrapped
        self.cost_weight: float = cost_weight
        wanted = self.env.usual_capacity if capacity is None else capacity
        self.capacity: float = check_capacity(wanted)
        self.streams: dict[str, Stream] = {
            id: stream
            for id, stream in streams_of(self.env).items()
            if stream.records and (stream.gold.questions or not needs_gold)
        }
        if not self.streams:
            raise UsageError(
                f"No question of the {self.env.split!r} split has gold evidence, so nothing says "
                "what was worth keeping. Choose another split, or give your questions `evidence`."
            )
        check_some_record_fits(self.capacity, (each.records for each in self.streams.values()))

    def room_for(self, stream: Stream) -> int:
        return max(capacity_in_tokens(self.capacity, stream.records), 1)

    def score(self, quality: float, cost: float) -> float:
        """clip(y − λκ, −1, 1)."""
        return max(quality - self.cost_weight * cost, -1.0)
