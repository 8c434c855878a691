"""Reading LongMemEval, so that nothing a policy sees tells the evidence from the filler."""

from collections.abc import Mapping
from typing import Any

from .._util.seeding import stable_seed
from .questions import Passages, Question, pieces

ABSTENTION = "abstention"
# A question has two gold turns or so, and a keeper needs some hundreds of them to learn from.
_TENTHS = ("train",) * 5 + ("dev",) + ("test",) * 4
_WHOLE = (
    "An answer that holds the reference answer, or every step that leads to it, is right. "
    "One that holds only a part of what is asked for is wrong."
)
_JUDGING = {
    "temporal-reasoning": f"{_WHOLE} A number of days, weeks or months may be off by one.",
    "knowledge-update": (
        "An answer that also names earlier, outdated facts is right if it gives the reference "
        "answer as the current one."
    ),
    "single-session-preference": (
        "The reference answer describes what this user would like to be told. An answer need not "
        "meet all of it: it is right if it makes correct use of what is known about the user."
    ),
    ABSTENTION: (
        "This question cannot be answered, and the reference answer explains why. An answer is "
        "right if it says that the information is missing or incomplete, and wrong otherwise."
    ),
}


def longmemeval_question(entry: Mapping[str, Any]) -> Question:
    """One entry of the official file."""
    id = entry["question_id"]
    unanswerable = id.endswith("_abs")
    category = ABSTENTION if unanswerable else entry["question_type"]
    texts, gold = _turns(entry)
    return Question(
        id,
        entry["question"],
        (str(entry["answer"]),),
        category,
        _split_of(id),
        Passages(texts),
        evidence=() if unanswerable else pieces(gold),
        hint=f"Today is {entry['question_date']}.",
        unanswerable=unanswerable,
        judging=_JUDGING.get(category, _WHOLE),
    )


def _turns(entry: Mapping[str, Any]) -> tuple[dict[str, str], list[str]]:
    """The turns' texts by id, in the order of their dates, and the ids of the gold ones.

    The file's session ids mark the evidence and may repeat, so a turn is named by its place.
    """
    dated = zip(entry["haystack_dates"], entry["haystack_sessions"], strict=True)
    texts, gold = {}, []
    # Dates are written as "2023/05/20 (Sat) 02:21", which sorts as text.
    for session, (date, turns) in enumerate(sorted(dated, key=lambda pair: pair[0]), 1):
        for number, turn in enumerate(turns, 1):
            id = f"S{session}:{number}"
            texts[id] = f"({date}) {turn['role']}: {turn['content']}"
            if turn.get("has_answer"):
                gold.append(id)
    return texts, gold


def _split_of(id: str) -> str:
    """Questions made from the same chats have ids that differ by ``_abs`` or in the last places."""
    family = id.removesuffix("_abs").removeprefix("gpt4_")[:6]
    return _TENTHS[stable_seed("split", family) % len(_TENTHS)]
