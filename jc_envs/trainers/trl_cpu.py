"""TRL's ``GRPOTrainer``, made cheap enough for a CPU."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from trl.trainer.grpo_trainer import GRPOTrainer

from ..errors import UsageError
from .prefix_tree import PrefixTree, check_architecture

_NEEDED_SETTINGS = {
    "use_cpu": True,
    "top_p": 1.0,
    "top_k": 0,
    "min_p": None,
    "repetition_penalty": 1.0,
    "generation_kwargs": None,
}


class CpuGRPOTrainer(GRPOTrainer):
    """A ``GRPOTrainer`` that reads each prompt once, however many tries share it.

    TRL reads the prompt again for each try, and on a CPU it also computes logits for every token
    of it. Our replies are a few tokens after a long prompt, so that is nearly all of the work.
    The arguments, the loss and the gradients are TRL's own. Use it with `Rollouts`.
    """

    def __init__(self, *arguments: Any, **named: Any) -> None:
        super().__init__(*arguments, **named)
        assert self.model is not None
        check_architecture(self.model.config)
        # A layer under checkpointing ignores its cache, and so would not see a shared prompt.
        self.args.gradient_checkpointing = self.args.activation_checkpointing = False
        for name, needed in _NEEDED_SETTINGS.items():
            if getattr(self.args, name) != needed:
                raise UsageError(
                    f"CpuGRPOTrainer needs {name}={needed} in its GRPOConfig. Set that, or use "
                    "TRL's own GRPOTrainer."
                )

    def reply_writer(self, sample: bool) -> Callable[[Sequence[list[int]], int], list[list[int]]]:
        """Replies to prompts, up to a limit of tokens. What it has read serves the later turns."""
        return partial(self._write, PrefixTree(self.model), sample)

    @torch.no_grad()
    def _write(
        self, tree: PrefixTree, sample: bool, prompts: Sequence[list[int]], limit: int
    ) -> list[list[int]]:
        replies: list[list[int]] = [[] for _ in prompts]
        writing = list(range(len(prompts)))
        while writing and len(replies[writing[0]]) < limit:
            logits = tree.logits([prompts[i] + replies[i] for i in writing], [1] * len(writing))
            tokens = _drawn(logits / self.temperature) if sample else logits.argmax(-1)
            for i, token in zip(writing, tokens.tolist(), strict=True):
                replies[i].append(token)
            writing = [i for i in writing if replies[i][-1] not in self.eos_token_ids]
        return replies

    def _get_per_token_logps_and_entropies(
        self,
        model: Any,
        input_ids: torch.Tensor,
        attention_mask: torch.Tensor,
        logits_to_keep: int,
        *others: Any,
        **named: Any,
    ) -> tuple[torch.Tensor, torch.Tensor, None]:
        """TRL's one call of the model in its loss. The replies are the last `logits_to_keep`."""
        real = attention_mask.bool()
        scored = real[:, -logits_to_keep:]
        # The logits at one token are the model's guess at the next one.
        texts = [ids[kept][:-1].tolist() for ids, kept in zip(input_ids, real, strict=True)]
        logits = PrefixTree(model).logits(texts, scored.sum(1).tolist())
        log_chances = (logits / self.temperature).log_softmax(-1)
        of_written = log_chances.gather(1, input_ids[:, -logits_to_keep:][scored][:, None])
        entropies = -(log_chances.exp() * log_chances).sum(-1)
        empty = torch.zeros(scored.shape)
        return (
            empty.masked_scatter(scored, of_written),
            empty.masked_scatter(scored, entropies),
            None,
        )


def _drawn(logits: torch.Tensor) -> torch.Tensor:
    """One token for each row. `torch.multinomial` would draw a number for every token."""
    totals = logits.softmax(-1).cumsum(-1)
    return torch.searchsorted(totals, torch.rand(len(totals), 1) * totals[:, -1:]).flatten()
