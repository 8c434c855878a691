"""What the two language-model actors share: making a call, and counting its answer."""

from typing import Any

from jc_envs import Model
from jc_envs.chat.dialogue import Asking
from jc_envs.chat.structured import generate
from jc_envs.usage import count_event, current_meter, metered


def reply_to(model: Model, asking: Asking, seed: int, **options: Any) -> tuple[str, bool]:
    """The model's reply, and whether it ended at its limit."""
    if asking.tools:
        options["tools"] = asking.tools
    meter = current_meter()
    # Without sampling, episodes that reach the same prompt can share its cached reply.
    chance = f"/{seed}" if getattr(model, "samples", False) else ""
    only_text = len(asking.messages) == 1
    prompt = asking.messages[0]["content"] if only_text else asking.messages
    with metered(meter.purpose, repetition=meter.repetition + chance):
        return generate(model, prompt, max_tokens=asking.max_tokens, **options)


def count_answer(reply: str, *, at_our_limit: bool) -> None:
    """A policy is not ranked if too many of its answers are empty or end at our token limit."""
    count_event("answers")
    if at_our_limit:
        count_event("answers_at_limit")
    elif not reply.strip():
        count_event("empty_answers")
