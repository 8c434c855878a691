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


def language_judge(model: Model) -> Judge:
    """A judge that asks a language model, which may be hosted and so is shown no secret.

    A reply that cannot be read finds no contradiction.
    """
    template = Template("contradiction", ("first", "second"), None)

    def judge(pairs: Sequence[Pair]) -> list[float]:
        prompts = (
            template.fill(first=mask(first)[:LONGEST_FACT], second=mask(second)[:LONGEST_FACT])
            for first, second in pairs
        )
        return [1.0 if ask_yes_no(model, prompt) else 0.0 for prompt in prompts]

    return judge
