"""Episodes and a scripted model for the tests of memories."""

from jc_envs import Episode, Recall, Step
from jc_envs.usage import count_call, count_event


def episode(id, task="put a mug on the shelf", success=True, steps=1, shown=Recall(()), **more):  # noqa: B008
    fields = {
        "task_id": id,
        "score": float(success),
        "recalled": shown.records,
        "mode": shown.mode,
        "synthesis_calls": len(shown.made),
        **more,
    }
    turns = tuple(Step(f"room {n} of {id}", ("listed",), f"go to {n}") for n in range(steps))
    return Episode(id, task=task, steps=turns, final_observation="end", success=success, **fields)


def ids(recalled):
    return [record.id for record in recalled.records]


class Cut(str):
    """A scripted reply that ended at its limit."""


class ScriptedModel:
    """Gives the replies in turn, and then a new numbered one each time. A word is a token."""

    def __init__(self, *replies, context_size=100_000, shape=None):
        self.shape = shape or "ADD: @"
        self.replies = list(replies)
        self.prompts = []
        self.context_size = context_size

    def count_tokens(self, prompt):
        return len(prompt.split())

    def generate(self, prompt, *, max_tokens=256):
        assert self.count_tokens(prompt) + max_tokens <= self.context_size
        self.prompts.append(prompt)
        count_call()
        reply = self.replies.pop(0) if self.replies else self.shape
        if isinstance(reply, Cut):
            count_event("cut_replies")
        return reply.replace("@", f"advice{len(self.prompts)}x")
