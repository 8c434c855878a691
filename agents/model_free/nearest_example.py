"""The model-free actor of the labelled streams."""

import random
from collections.abc import Sequence

from jc_envs import Observation, Step
from jc_envs.labels.feedback import desk_told_in

from ..retrieval import similarities
from ..transcript import read_trajectory


class NearestExample:
    """Takes the desk of the recalled example whose text is most like the task's.

    A failed episode is as good an example as a success, since its feedback tells the right desk.
    With no example it guesses. It reads no advice.
    """

    def __call__(
        self, observation: Observation, history: Sequence[Step] = (), seed: int = 0
    ) -> str:
        texts, desks = [], []
        for record in observation["memory"]:
            if (desk := desk_told_in(record.text)) in observation["actions"]:
                episode = read_trajectory(record.text)
                texts.append(episode.task if episode else record.text)
                desks.append(str(desk))
        if not desks:
            return random.Random(seed).choice(observation["actions"])
        scores = similarities(observation["task"], texts)
        return desks[scores.index(max(scores))]
