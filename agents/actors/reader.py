"""The actor for questions."""

from jc_envs import Actor, Model
from jc_envs.registry import Part

from ..language.actor import ActorSettings
from ..language.reader import Reader
from ..model_free.overlap_reader import OverlapReader


def reader(model: Model | None, settings: ActorSettings) -> Actor:
    return Reader(model, settings.prompts) if model else OverlapReader()


PARTS = [Part("reader", "answers a question from the records that it is shown", reader)]
