"""The model-free actor of the evidence envs."""

import re
from collections.abc import Sequence

from jc_envs import Observation, Step
from jc_envs.evidence.scoring import REFUSALS

_WORD = re.compile(r"\w+")
_SENTENCE_END = re.compile(r"(?<=[a-z)]{2}[.!?]) ")
_NAME_OR_NUMBER = re.compile(r"\b[A-Z\d]\w*(?: [A-Z\d]\w*)*")


class OverlapReader:
    """Answers with a name or number from the sentence that shares most words with the question.

    It takes the last one that the question lacks, and the later of two such sentences. It
    understands nothing: its score says nothing about a language model, and it exists so that a
    retriever's evidence recall and cost can be measured without one.
    """

    def __call__(
        self, observation: Observation, history: Sequence[Step] = (), seed: int = 0
    ) -> str:
        asked = set(_WORD.findall(observation["task"].lower()))

        def shared(text: str) -> int:
            return len(asked.intersection(_WORD.findall(text.lower())))

        sentences = [
            s for record in observation["memory"] for s in _SENTENCE_END.split(record.text)
        ]
        best = max(reversed(sentences), key=shared, default="")
        new = [name for name in _NAME_OR_NUMBER.findall(best) if not shared(name)]
        return str(new[-1]) if new else REFUSALS[0]
