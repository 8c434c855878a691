"""The models that say whether one fact contradicts another."""

from collections.abc import Callable, Sequence

from jc_envs._util.encoders import encodable, using_encoder
from jc_envs.chat.verdicts import ask_yes_no
from jc_envs.model import Model
from jc_envs.prompts import Template

from ..store import mask

INFERENCE_MODEL = "cross-encoder/nli-deberta-v3-small"
LONGEST_FACT = 400
"""Characters of a record that a judge reads."""

Pair = tuple[str, str]
Judge = Callable[[Sequence[Pair]], Sequence[float]]
"""For each pair of facts, the probability that the second contradicts the first."""


def inference_judge(pairs: Sequence[Pair]) -> list[float]:
    """The default: a small model that was trained to tell contradiction from entailment."""
    if not pairs:
        return []
    texts = [[encodable(text[:LONGEST_FACT]) for text in pair] for pair in pairs]
    with using_encoder("CrossEncoder", INFERENCE_MODEL) as encoder:
        encoder.float()  # Its weights are stored in half precision, which is very slow on a CPU.
        column = encoder.config.label2id["contradiction"]
        scores = encoder.predict(texts, apply_softmax=True, show_progress_bar=False)
    return [float(row[column]) for row in scores]


class LanguageJudge:
    """A judge that asks a language model, which may be hosted and so is shown no secret.

    Attributes:
        asked: How many questions it has asked.
        unread: How many of the replies were no verdict. Those find no contradiction.
    """

    def __init__(self, model: Model) -> None:
        self._model = model
        self._template = Template("contradiction", ("first", "second"), None)
        self.asked = self.unread = 0

    def __call__(self, pairs: Sequence[Pair]) -> list[float]:
        shown = ([mask(text)[:LONGEST_FACT] for text in pair] for pair in pairs)
        prompts = (self._template.fill(first=first, second=second) for first, second in shown)
        verdicts = [ask_yes_no(self._model, prompt) for prompt in prompts]
        self.asked += len(verdicts)
        self.unread += verdicts.count(None)
        return [1.0 if verdict else 0.0 for verdict in verdicts]
