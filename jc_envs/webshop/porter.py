"""Porter's stemmer, in its author's reference version, which is the one that Lucene has.

Snowball's version stems some words differently, and importing NLTK's takes longer than starting
the whole shop.
"""


def _rules(text: str) -> dict[str, str]:
    return {ending: new for ending, _, new in (rule.partition(">") for rule in text.split())}


# In each step, only the first ending that fits is tried.
_PLURALS = _rules("sses>ss ies>i ss>ss s")
_DOUBLE_SUFFIXES = _rules(
    "ational>ate tional>tion enci>ence anci>ance izer>ize bli>ble alli>al entli>ent eli>e "
    "ousli>ous ization>ize ation>ate ator>ate alism>al iveness>ive fulness>ful ousness>ous "
    "aliti>al iviti>ive biliti>ble logi>log"
)
_DERIVATIONS = _rules("icate>ic ative alize>al iciti>ic ical>ic ful ness")
_SUFFIXES = _rules("al ance ence er ic able ible ant ement ment ent ion ou ism ate iti ous ive ize")


def stem(word: str) -> str:
    """The stem of a lower-case word."""
    if len(word) <= 2:
        return word
    word = _without_tense(_replace(word, _PLURALS, min_measure=0))
    if word.endswith("y") and "v" in _shape(word[:-1]):
        word = word[:-1] + "i"
    word = _replace(word, _DOUBLE_SUFFIXES, min_measure=1)
    word = _replace(word, _DERIVATIONS, min_measure=1)
    if not word.endswith("ion") or word.endswith(("sion", "tion")):
        word = _replace(word, _SUFFIXES, min_measure=2)
    if word.endswith("e") and _measure(word) > 0 and not _is_short(word[:-1]):
        word = word[:-1]
    return word[:-1] if word.endswith("ll") and _measure(word) > 1 else word


def _replace(word: str, rules: dict[str, str], min_measure: int) -> str:
    for ending, new in rules.items():
        if word.endswith(ending):
            root = word.removesuffix(ending)
            return root + new if _measure(root) >= min_measure else word
    return word


def _without_tense(word: str) -> str:
    if word.endswith("eed"):
        return word[:-1] if _measure(word[:-3]) > 0 else word
    root = word[:-2] if word.endswith("ed") else word.removesuffix("ing")
    if root == word or "v" not in _shape(root):
        return word
    if root[-1] == root[-2:-1] and _shape(root).endswith("c"):
        return root if root[-1] in "lsz" else root[:-1]
    return root + "e" if root.endswith(("at", "bl", "iz")) or _is_short(root) else root


def _shape(word: str) -> str:
    """A ``c`` for each consonant and a ``v`` for each vowel."""
    shape = ""
    for letter in word:
        shape += "v" if letter in "aeiou" or (letter == "y" and shape.endswith("c")) else "c"
    return shape


def _measure(word: str) -> int:
    return _shape(word).count("vc")


def _is_short(word: str) -> bool:
    """One syllable that ends like "hop", which is what "hope" leaves without its e."""
    return _measure(word) == 1 and _shape(word).endswith("cvc") and word[-1] not in "wxy"
