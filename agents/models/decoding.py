"""Scoring labels, and decoding with or without a list of allowed replies."""

from collections.abc import Callable, Iterable, Sequence

import torch

from .checkpoint import Tokens
from .network import Network

# Reused keys and values move a float32 score by up to about 5e-5. A closer call than this is
# made again from scratch, so that a reply does not depend on what was asked before it.
CLOSE_CALL = 3e-4


class Decoder:
    """The work on one prompt.

    Args:
        network: The model, which the caller has reserved.
        prompt: The prompt's tokens.
        ends: The tokens that end a reply.
        recheck: Whether close calls are made again. Below float32, too many calls are close.
        temperature: For `write` and `pick`.
        seed: The source of their chance.
        check: Runs before each step, and may raise to give up.
    """

    def __init__(
        self,
        network: Network,
        prompt: Tokens,
        ends: set[int],
        *,
        recheck: bool,
        temperature: float,
        seed: int,
        check: Callable[[], None],
    ) -> None:
        self._network = network
        self._prompt = prompt
        self._check = check
        self._ends = ends
        self._recheck = recheck
        self._temperature = temperature
        self._chance = torch.Generator().manual_seed(seed)

    def best_label(self, labels: Sequence[Tokens], *, mean: bool) -> int:
        """The index of the label with the highest log-probability."""
        # A label that begins another could never lose to it, unless its end is scored too.
        ending = [
            any(other != label and other[: len(label)] == label for other in labels)
            for label in labels
        ]
        read = [label if ends else label[:-1] for label, ends in zip(labels, ending, strict=True)]

        def scores(reuse: bool) -> torch.Tensor:
            after: dict[Tokens, torch.Tensor] = {}
            # One pass over the longest label also gives the first token of every other.
            for tokens in sorted(read, key=len, reverse=True):
                if tokens not in after:
                    rows = self._network.log_probabilities(
                        self._prompt, tokens, len(tokens) + 1, reuse=reuse
                    )
                    after = {tokens[:length]: row for length, row in enumerate(rows)} | after
            totals = []
            for label, ends in zip(labels, ending, strict=True):
                terms = [after[label[:place]][token] for place, token in enumerate(label)]
                if ends:
                    terms.append(after[label][sorted(self._ends)].logsumexp(0))
                totals.append(torch.stack(terms).sum() / (len(terms) if mean else 1))
            return torch.stack(totals)

        return self._best(scores)

    def log_probability(self, reply: Tokens) -> float:
        """The summed log-probability of the reply's tokens, without its end."""
        self._check()
        if not reply:
            return 0.0
        rows = self._network.log_probabilities(self._prompt, reply[:-1], len(reply), reuse=True)
        return float(rows[range(len(reply)), reply].sum())

    def pick(self, replies: Sequence[Tokens]) -> int:
        """The index of the reply that decoding arrives at when no other text is allowed."""
        alive = list(range(len(replies)))
        place = 0
        while len(alive) > 1:
            branches: dict[int | None, list[int]] = {}
            for index in alive:
                token = replies[index][place] if place < len(replies[index]) else None
                branches.setdefault(token, []).append(index)
            ways = list(branches)
            # Where there is one way on, the model is not asked.
            token = self._branch(replies[alive[0]][:place], ways) if len(ways) > 1 else ways[0]
            alive = branches[token][:1] if token is None else branches[token]
            place += 1
        return alive[0]

    def write(
        self, max_tokens: int, finished: Callable[[Tokens], bool], start: Tokens = ()
    ) -> tuple[Tokens, bool]:
        """Up to `max_tokens` tokens that follow `start`, and whether the limit ended them."""
        written: Tokens = ()
        while len(written) < max_tokens:
            token = self._next(start + written, lambda row: row)
            if token in self._ends:
                return written, False
            written += (token,)
            if finished(written):
                return written, False
        return written, True

    def _branch(self, written: Tokens, ways: Sequence[int | None]) -> int | None:
        """The likeliest of some tokens, where None stands for the end of the reply."""
        groups: list[Iterable[int]] = [self._ends if way is None else [way] for way in ways]
        return ways[
            self._next(
                written, lambda row: torch.stack([row[sorted(g)].logsumexp(0) for g in groups])
            )
        ]

    def _next(self, written: Tokens, select: Callable[[torch.Tensor], torch.Tensor]) -> int:
        seed = int(torch.randint(2**62, (), generator=self._chance))

        def scores(reuse: bool) -> torch.Tensor:
            row = select(self._network.log_probabilities(self._prompt, written, reuse=reuse)[0])
            if not self._temperature:
                return row
            # The highest score after Gumbel noise is a sample, so close calls are treated alike.
            noise = torch.empty_like(row).exponential_(
                generator=torch.Generator().manual_seed(seed)
            )
            return row - self._temperature * noise.log()

        return self._best(scores)

    def _best(self, scores: Callable[[bool], torch.Tensor]) -> int:
        """The place of the highest score, and the earliest of equal ones."""
        self._check()
        found = scores(True)
        if self._recheck and len(found) > 1:
            first, second = found.topk(2).values
            if first - second < CLOSE_CALL:
                found = scores(False)
        return int(found.argmax())
