"""From text to search terms, as Lucene 8's English analyzer does it (Unicode's UAX #29)."""

from functools import cache
from typing import Any

from ..errors import require

STOP_WORDS = frozenset(
    "a an and are as at be but by for if in into is it no not of on or such that the their "  # noqa: SIM905
    "then there these they this to was will with".split()
)
LONGEST_TOKEN = 255

# Extended_Pictographic as Lucene knows it. Later versions of Unicode leave out stars and more.
_PICTOGRAPHS = (
    "A9 AE 203C 2049 2122 2139 2194-2199 21A9-21AA 231A-231B 2328 2388 23CF 23E9-23F3 23F8-23FA "
    "24C2 25AA-25AB 25B6 25C0 25FB-25FE 2600-2605 2607-2612 2614-2685 2690-2705 2708-2712 2714 "
    "2716 271D 2721 2728 2733-2734 2744 2747 274C 274E 2753-2755 2757 2763-2767 2795-2797 27A1 "
    "27B0 27BF 2934-2935 2B05-2B07 2B1B-2B1C 2B50 2B55 3030 303D 3297 3299 1F000-1F0FF "
    "1F10D-1F10F 1F12F 1F16C-1F171 1F17E-1F17F 1F18E 1F191-1F19A 1F1AD-1F1E5 1F201-1F20F 1F21A "
    "1F22F 1F232-1F23A 1F23C-1F23F 1F249-1F3FA 1F400-1F53D 1F546-1F64F 1F680-1F6FF 1F774-1F77F "
    "1F7D5-1F7FF 1F80C-1F80F 1F848-1F84F 1F85A-1F85F 1F888-1F88F 1F8AE-1F8FF 1F90C-1F93A "
    "1F93C-1F945 1F947-1FFFD"
)


def _code_points(ranges: str) -> str:
    ends = (span.split("-") for span in ranges.split())
    return "[" + "".join("-".join(chr(int(end, 16)) for end in span) for span in ends) + "]"


@cache
def _token_pattern() -> Any:
    marks = r"[\p{WB=Extend}\p{WB=Format}\p{WB=ZWJ}--\p{Emoji_Modifier}]"

    def one(*classes: str) -> str:
        return "(?:[" + "".join(rf"\p{{{name}}}" for name in classes) + f"]{marks}*)"

    # Modifier symbols became letters after Lucene's version of Unicode.
    letter = r"(?:(?!\p{Modifier_Symbol})" + one("WB=ALetter", "WB=Hebrew_Letter") + ")"
    digit = one("WB=Numeric")
    joiner = one("WB=ExtendNumLet")
    between_letters = one("WB=MidLetter", "WB=MidNumLet", "WB=Single_Quote")
    between_digits = one("WB=MidNum", "WB=MidNumLet", "WB=Single_Quote")
    letters = f"{letter}+(?:{between_letters}{letter}+)*"
    digits = f"{digit}+(?:{between_digits}{digit}+)*"
    part = f"(?:(?:{letters}|{digits})+|{one('WB=Katakana')}+)"
    word = f"{joiner}*+{part}(?:{joiner}++{part})*{joiner}*"

    emoji_marks = rf"[{marks}--[\ufe0e\ufe0f]]*"
    picture = (
        rf"(?:(?:\u200d*+\p{{Emoji_Modifier_Base}}{emoji_marks})?\p{{Emoji_Modifier}}{emoji_marks}"
        rf"|\u200d*+{_code_points(_PICTOGRAPHS)}{emoji_marks}\ufe0f?)"
    )
    emoji = rf"{picture}(?:(?:(?<=\u200d)|\u200d){picture})*"
    keycap = rf"[#*]{emoji_marks}\ufe0f?\u20e3{emoji_marks}"
    flag = one("WB=Regional_Indicator") + "{2}"
    unspaced = one("Line_Break=Complex_Context") + "+"
    kinds = (word, emoji, keycap, flag, unspaced, one("Script=Han", "Script=Hiragana"))
    return require("regex", "webshop").compile("(?V1)" + "|".join(kinds))


@cache
def _stemmer() -> Any:
    """Porter's own reference version, which is the one that Lucene has."""
    from nltk.stem.porter import PorterStemmer

    return PorterStemmer(PorterStemmer.MARTIN_EXTENSIONS)


def terms(text: str) -> list[str]:
    """The terms of a document or a query, in order."""
    pattern, found, at = _token_pattern(), [], 0
    while at < len(text):
        match = pattern.match(text, at, at + LONGEST_TOKEN)
        if match is None:
            at += 1
            continue
        at = match.end()
        token = match[0].lower()
        if token.endswith(("'s", "’s", "＇s")):
            token = token[:-2]
        if token not in STOP_WORDS:
            found.append(_stemmer().stem(token))
    return found
