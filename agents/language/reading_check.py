"""Finding out, before a run pays for more, whether the model's replies can be read."""

from collections.abc import Sequence

from jc_envs import Observation, UsageError
from jc_envs.pruning.probe import Gather

from ..retrieval import words
from .actor import LanguageModelActor


def check_replies(actor: object, observations: Sequence[Observation], gather: Gather = map) -> None:
    """Ask for one decision on each, and raise if most replies hold no action.

    A wrong action counts as read, unless the env knows no word of it. Other actors pass.
    """
    if not isinstance(actor, LanguageModelActor):
        return
    unread = []
    replies = gather(lambda observation: actor.read(observation, (), 0).parsed, observations)
    for observation, parsed in zip(observations, replies, strict=True):
        listed = observation["actions"]
        known = set(words(" ".join([actor.action_syntax, *listed])))
        foreign = listed and parsed.action not in listed and known.isdisjoint(words(parsed.action))
        if not parsed.found or (foreign and not observation.get("tools")):
            unread.append(parsed.reply)
    if 2 * len(unread) > len(observations):
        examples = "".join(f"\n  {reply[:200]!r}" for reply in list(dict.fromkeys(unread))[:3])
        raise UsageError(
            f"No action that the env knows could be read in {len(unread)} of the model's first "
            f"{len(observations)} replies, so a run would measure the format and not the memory. "
            f"It wrote:{examples}\n"
            "If it reasons before it acts, set thoughts = true or raise action_tokens or "
            "answer_tokens under [actor], or give it thinking_tokens under [model]. Otherwise ask "
            "for the line "
            "'Action: ...' in your own actor_plain.txt, in the folder that [actor] prompts names."
        )
