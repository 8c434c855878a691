"""Finding which of some options a chat model's reply stands for."""

import math
from collections.abc import Mapping, Sequence

from jc_envs.chat.wording import DECORATION, chosen_option, leading_option, refuses


def read_label(
    text: str, first_tokens: Mapping[str, float], options: Sequence[str], *, cut: bool = False
) -> tuple[str | None, str]:
    """The option that a reply gives, and the event that says where it was read.

    Log-probabilities count only where the text agrees, since a first token is only the start of
    a word: the "I" of "I'm sorry" is not "ignore". Prose that was `cut` short has no verdict yet.
    """
    bare = text.strip(DECORATION + ".!").casefold()
    if refuses(text) and not any(bare == option.casefold() for option in options):
        return None, "unparsed_labels"
    likeliest = likeliest_option(first_tokens, options)
    leading, written = leading_option(text, options), chosen_option(text, options, cut=cut)
    shortened = bare and not cut and not leading and (likeliest or "").casefold().startswith(bare)
    if likeliest and (shortened or (likeliest == leading == written and text[0].isalnum())):
        return likeliest, "labels_from_logprobs"
    return written, "labels_from_text" if written else "unparsed_labels"


def likeliest_option(first_tokens: Mapping[str, float], options: Sequence[str]) -> str | None:
    """The option whose spellings have the most probability as the first token, if that settles it.

    It does not where tokens that start several options weigh more than the winner's lead.
    """
    weights = dict.fromkeys(options, 0.0)
    undecided = 0.0
    for token, log_probability in first_tokens.items():
        if start := token.strip(DECORATION).casefold():
            started = [option for option in options if option.casefold().startswith(start)]
            if len(started) == 1:
                weights[started[0]] += math.exp(log_probability)
            elif started:
                undecided += math.exp(log_probability)
    first, second, *_ = [*sorted(weights.values(), reverse=True), 0.0]
    if not first or first - second < undecided:
        return None
    return max(weights, key=weights.__getitem__)
