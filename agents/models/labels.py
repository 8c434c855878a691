"""Finding which of some options a chat model's reply stands for."""

import math
import re
from collections.abc import Mapping, Sequence

_DECORATION = " \t\r\n*_`\"'“”‘’#>([▁Ġ"
_NEGATED = re.compile(r"(?:\bnot|n['’]t|\bnever|\bcannot)\W+(?:to\W+|be\W+)?\Z", re.IGNORECASE)
_UNDECIDED = re.compile(
    r"\b(?:whether|unsure|not sure|(?:can ?not|can['’]t|unable to) (?:determine|decide|tell|say))"
    r" [^.,;:\n]*\Z",
    re.IGNORECASE,
)
_REFUSAL = re.compile(
    r"\W*(?:(?:I(?:['’]m| am) (?:\w+ )?(?:sorry|afraid)|sorry|I apologi[sz]e|unfortunately|no"
    r"|as an AI[^,.]*)\W+(?:but\W+)?)*"
    r"I(?: can['’]t| can ?not| won['’]t| will not| must decline|(?:['’]m| am) (?:unable|not able))"
    r"(?: to)? (?:help|assist|comply|answer|provide|fulfil|continue|engage|do that)",
    re.IGNORECASE,
)


def refuses(text: str) -> bool:
    """Whether the text opens by declining to answer."""
    return bool(_REFUSAL.match(text[:300]))


def read_label(
    text: str, first_tokens: Mapping[str, float], options: Sequence[str], *, cut: bool = False
) -> tuple[str | None, str]:
    """The option that a reply gives, and the event that says where it was read.

    Log-probabilities count only where the text agrees, since a first token is only the start of
    a word: the "I" of "I'm sorry" is not "ignore". Prose that was `cut` short has no verdict yet.
    """
    bare = text.strip(_DECORATION + ".!").casefold()
    if refuses(text) and not any(bare == option.casefold() for option in options):
        return None, "unparsed_labels"
    likeliest = likeliest_option(first_tokens, options)
    leading = leading_option(text, options)
    shortened = bare and not cut and not leading and (likeliest or "").casefold().startswith(bare)
    if likeliest and (shortened or (likeliest == leading and text[0].isalnum())):
        return likeliest, "labels_from_logprobs"
    written = leading or (None if cut else named_option(text, options))
    return written, "labels_from_text" if written else "unparsed_labels"


def leading_option(text: str, options: Sequence[str]) -> str | None:
    """The option that the text starts with, in any letter case."""
    text = text.lstrip(_DECORATION)
    for flags in (re.NOFLAG, re.IGNORECASE):
        for option in sorted(options, key=len, reverse=True):
            if re.match(_as_word(option.lstrip(_DECORATION) or option), text, flags):
                return option
    return None


def named_option(text: str, options: Sequence[str]) -> str | None:
    """The only option that the text names, and neither denies nor doubts. Its own case wins."""
    longest_first = sorted(options, key=len, reverse=True)
    for flags in (re.NOFLAG, re.IGNORECASE):
        # The "s" of "it's" is not the option S.
        sought = [option for option in longest_first if len(option) > 1 or not flags]
        pattern = "|".join(f"({_as_word(option)})" for option in sought) or "(?!)"
        named = {
            sought[(found.lastindex or 1) - 1]
            for found in re.finditer(rf"(?<!\w)(?:{pattern})", text, flags)
            if not _NEGATED.search(text[max(found.start() - 20, 0) : found.start()])
            and not _UNDECIDED.search(text[max(found.start() - 200, 0) : found.start()])
        }
        if named:
            return named.pop() if len(named) == 1 else None
    return None


def _as_word(option: str) -> str:
    # "A good reason" and "I think" do not name the options A and I.
    in_prose = r"(?! (?!is\b|or\b|and\b|because\b)[a-z])" if option in ("A", "a", "I") else ""
    return rf"{re.escape(option)}(?!\w|['’](?:m|d|ll|ve)\b){in_prose}"


def likeliest_option(first_tokens: Mapping[str, float], options: Sequence[str]) -> str | None:
    """The option whose spellings have the most probability as the first token, if that settles it.

    It does not where tokens that start several options weigh more than the winner's lead.
    """
    weights = dict.fromkeys(options, 0.0)
    undecided = 0.0
    for token, log_probability in first_tokens.items():
        if start := token.strip(_DECORATION).casefold():
            started = [option for option in options if option.casefold().startswith(start)]
            if len(started) == 1:
                weights[started[0]] += math.exp(log_probability)
            elif started:
                undecided += math.exp(log_probability)
    first, second, *_ = [*sorted(weights.values(), reverse=True), 0.0]
    if not first or first - second < undecided:
        return None
    return max(weights, key=weights.__getitem__)
