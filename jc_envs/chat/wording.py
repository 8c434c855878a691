"""What a chat model's words say: where its thinking ends, whether it refuses, what it chooses."""

import re
from collections.abc import Sequence

DECORATION = " \t\r\n*_`\"'“”‘’#>([▁Ġ"

_THINKING = re.compile(
    # Up to the last closing mark: some chat templates write the opening one themselves.
    r"\A.*(?:</(?:think(?:ing)?|seed:think)>|\[/THINK\]|<channel\|>)|\A\s*<thought>.*</thought>"
    # gpt-oss's channels, also with their special tokens stripped.
    r"|\A.*<\|channel\|>\s*final[^\n]{0,40}?<\|message\|>|\A\s*(?-i:analysis.*assistantfinal)"
    r"|\A(?:\s*(?-i:analysis[A-Z])|.*<\|channel\|>).*"
    # From a mark that is never closed.
    r"|(?:<(?:think(?:ing)?|seed:think)>|(?-i:\[THINK\])|<\|channel>|\A\s*<thought>).*\Z",
    re.DOTALL | re.IGNORECASE,
)
_END_OF_CHANNEL = re.compile(r"<\|(?:return|end)\|>.*", re.DOTALL)
_REFUSAL = re.compile(
    r"\W*(?:(?:I(?:['’]m| am) (?:\w+ )?(?:sorry|afraid)|sorry|I apologi[sz]e|unfortunately|no"
    r"|as an AI[^,.]*)\W+(?:but\W+)?)*"
    r"I(?: can['’]t| can ?not| won['’]t| will not| must decline|(?:['’]m| am) (?:unable|not able))"
    r"(?: to)? (?:help|assist|comply|answer|provide|fulfil|continue|engage|do that)",
    re.IGNORECASE,
)
_NEGATED = re.compile(r"(?:\bnot|n['’]t|\bnever|\bcannot)\W+(?:to\W+|be\W+)?\Z", re.IGNORECASE)
_UNDECIDED = re.compile(
    r"\b(?:whether|unsure|not sure|(?:can ?not|can['’]t|unable to) (?:determine|decide|tell|say))"
    r" [^.,;:\n]*\Z",
    re.IGNORECASE,
)
_END_TOKEN = re.compile(r"<[|｜][^<>\s]*(?:end|eot|eom|return)[^<>\s]*>|</s>|<end_of_turn>|<eos>")
_VERDICT_LABEL = (
    r"\b(?:(?:verdict|(?:final|my) answer|decision|conclusion|judge?ment|grade)"
    r"[*_\"' ]*(?:[:=：]|is\b|would be\b|[-–—] )|(?<!given )(?<!reference )answer[*_\"' ]*:)"
    r"\W*(?:an? (?=\w{2}))?"
)
_CONCLUDING_WORDS = r"(?:\b(?:so|therefore|thus|hence|overall)\b\W*|[.!?:]\s\W*|\n\W*)"
_RESERVATION = re.compile(
    r"\W*(?:but|however|although|though|except|(?:and|or) (?:yes|no)\b)|/", re.I
)


def without_thinking(text: str) -> str:
    """What follows the thinking, and precedes any that was never closed."""
    visible = _THINKING.sub("", text)
    return (_END_OF_CHANNEL.sub("", visible) if visible != text else text).strip()


def spoken_part(reply: str) -> str:
    """A raw reply without its thinking, and without anything from an end-of-turn token on."""
    return _END_TOKEN.split(without_thinking(reply))[0].strip()


def refuses(text: str) -> bool:
    """Whether the text opens by declining to answer."""
    return bool(_REFUSAL.match(text[:300]))


def chosen_option(text: str, options: Sequence[str], *, cut: bool = False) -> str | None:
    """The option that a reply chooses, or None if it does not clearly choose one.

    A stated verdict counts first, then the option that opens the reply, and then the only option
    that it names. A reply that was `cut` at its limit has not concluded, so it must state its
    verdict or open with it.
    """
    if stated := stated_option(text, options, cut=cut):
        return stated
    if leading := leading_option(text, options):
        rest = text.lstrip(DECORATION)[len(leading.lstrip(DECORATION)) :]
        return None if _RESERVATION.match(rest) else leading
    return None if cut else named_option(text, options)


def stated_option(text: str, options: Sequence[str], *, cut: bool = False) -> str | None:
    """The option after the last label such as ``Verdict:``, or else the one that ends the text."""
    any_option = "|".join(map(_as_word, sorted(options, key=len, reverse=True)))
    patterns = [rf"{_VERDICT_LABEL}({any_option})(?! ?(?:or\b|/))"]
    if not cut:
        patterns.append(rf"{_CONCLUDING_WORDS}(?<!\w)({any_option})[^\w?]*\Z")
    for pattern in patterns:
        if found := re.findall(pattern, text, re.IGNORECASE):
            return leading_option(found[-1], options)
    return None


def leading_option(text: str, options: Sequence[str]) -> str | None:
    """The option that the text starts with, in any letter case."""
    text = text.lstrip(DECORATION)
    for flags in (re.NOFLAG, re.IGNORECASE):
        for option in sorted(options, key=len, reverse=True):
            if re.match(_as_word(option.lstrip(DECORATION) or option), text, flags):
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
    """A pattern for the option where it is a choice, and not an ordinary word of a sentence."""
    word = rf"{re.escape(option)}(?!\w|['’](?:m|d|ll|ve)\b)"
    if option in ("A", "a", "I"):  # "A good reason", "I think"
        return word + r"(?! (?!is\b|or\b|and\b|because\b)[a-z])"
    if option.casefold() in ("yes", "no"):  # "No word is the same", "Yes on the town"
        after_choice = r"(?:is|or|and|because|since|as|it|they|this|that|the)\b"
        return word + rf"(?-i:(?<=[A-Z]{{2}})|(?! (?!{after_choice})[a-z]))"
    return word
