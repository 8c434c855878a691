"""Bounds on a text's tokens, where the tokenizer is not known."""

import re
from collections.abc import Sequence
from functools import lru_cache

from jc_envs.chat.tool_text import Tool, Turn, described

TOKENS_OF_TEMPLATE = 32
_TOKENS_PER_TURN = 6
# About a token each: six letters, a digit, a mark, or a character outside ASCII.
_LIKELY_TOKENS = re.compile(r"[A-Z]?[a-z]{1,6}|[A-Z]{1,2}|\S|\s{2,8}|[^\S ]| (?=\d)")
# Tokenizers split between words, numbers and marks, so there are hardly ever fewer than these.
_FEWEST_TOKENS = re.compile(r"[^\W\d]+|\d+|[^\w\s]+(?!\w)")


def estimate(text: str) -> int:
    """Rather too many tokens than too few: shop pages take up to 14% more than their pieces."""
    return _likely(text) * 7 // 6


def estimate_chat(messages: Sequence[Turn], tools: Sequence[Tool] = ()) -> int:
    if tools or any("tool_calls" in turn for turn in messages):
        messages = described(messages, tools)
    return TOKENS_OF_TEMPLATE + sum(_TOKENS_PER_TURN + estimate(t["content"]) for t in messages)


def fewest(messages: Sequence[Turn]) -> float:
    """A server that reports fewer than this has not read the whole chat."""
    return 0.8 * sum(_fewest(turn["content"]) for turn in messages) - TOKENS_OF_TEMPLATE


# Each step of an episode sends the earlier turns again.
@lru_cache(maxsize=8192)
def _likely(text: str) -> int:
    return len(_LIKELY_TOKENS.findall(text))


@lru_cache(maxsize=8192)
def _fewest(text: str) -> int:
    return len(_FEWEST_TOKENS.findall(text))
