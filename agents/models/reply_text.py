"""Reading what a chat model wrote."""

from collections.abc import Sequence

from jc_envs.chat.wording import without_thinking

from .backend import CUT_REPLY, EMPTY_REPLY, NoAnswerError


def until_stop(text: str, stop: Sequence[str]) -> str:
    """The text before the first stop string."""
    return text[: min((text.index(mark) for mark in stop if mark in text), default=len(text))]


def final_text(
    raw: str, stop: Sequence[str], *, out_of_tokens: bool
) -> tuple[str, tuple[str, ...]]:
    """The answer in a raw reply, and the events to count for it."""
    visible = without_thinking(raw)
    if out_of_tokens and not visible:
        raise no_answer_error()
    text = until_stop(visible, stop)
    if not text.strip():
        return "", (EMPTY_REPLY,)
    return text.strip(), (CUT_REPLY,) if out_of_tokens and text == visible else ()


def no_answer_error() -> NoAnswerError:
    return NoAnswerError(
        "The model used up its reply without answering, most likely on thinking. In the model's "
        "settings, give it room with thinking_tokens: 2048 or more, and over 8192 on a server with "
        "a large context. Or turn thinking off on a server with extra_body, such as "
        '{chat_template_kwargs = {enable_thinking = false}} or {reasoning_effort = "none"}.'
    )
