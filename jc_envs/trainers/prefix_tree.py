"""Running a language model on many texts, so that a beginning which they share is read once."""

import inspect
from collections.abc import Sequence
from typing import Any

import torch
from transformers import DynamicCache

from ..errors import UsageError

ARCHITECTURES = ("llama", "qwen2", "qwen3", "smollm3")
"""Their layers take any attention mask, and their logits are the output layer's, unchanged."""
TOKENS_AT_ONCE = 256
_ROOT = -1


class PrefixTree:
    """The texts that a model has read, as a tree in which each node is one token.

    A token attends only to its ancestors, so logits and gradients are those of each text alone.
    A tree is good only until the model's weights change.
    """

    def __init__(self, model: Any) -> None:
        self._model = model
        self._children: dict[tuple[int, int], int] = {}
        self._tokens: list[int] = []
        self._parents: list[int] = []
        self._states = torch.empty(0, model.config.hidden_size, dtype=model.dtype)
        self._keys_and_values: list[list[torch.Tensor]] = []

    def logits(self, texts: Sequence[Sequence[int]], last: Sequence[int]) -> torch.Tensor:
        """One row of logits for each of the `last` tokens of each text, text after text."""
        paths = [self._add(text) for text in texts]
        while (start := len(self._states)) < len(self._tokens):
            self._read(range(start, min(start + TOKENS_AT_ONCE, len(self._tokens))))
        wanted = [
            node for path, n in zip(paths, last, strict=True) for node in path[len(path) - n :]
        ]
        distinct, places = torch.unique(torch.tensor(wanted, dtype=torch.long), return_inverse=True)
        logits: torch.Tensor = self._model.get_output_embeddings()(self._states[distinct])
        return logits[places].float()

    def _add(self, text: Sequence[int]) -> list[int]:
        path = [_ROOT]
        for token in text:
            node = self._children.setdefault((path[-1], token), len(self._tokens))
            if node == len(self._tokens):
                self._tokens.append(token)
                self._parents.append(path[-1])
            path.append(node)
        return path[1:]

    def _read(self, nodes: range) -> None:
        """Run the model on the next nodes, with only their own ancestors in its cache."""
        visible = self._visible_from(nodes)
        columns = visible.any(0).nonzero().flatten()
        ancestors = columns[: -len(nodes)]
        cache = DynamicCache()
        for layer, (keys, values) in enumerate(self._keys_and_values):
            cache.update(keys[:, :, ancestors], values[:, :, ancestors], layer)
        mask = torch.where(visible[:, columns], 0, -torch.inf).to(self._model.dtype)
        decoder = self._model.get_decoder()
        renamed = "cache" in inspect.signature(decoder.forward).parameters  # In later transformers.
        output = decoder(
            input_ids=torch.tensor([self._tokens[nodes.start : nodes.stop]]),
            position_ids=visible.sum(1)[None] - 1,
            attention_mask=mask[None, None],
            use_cache=True,
            **{"cache" if renamed else "past_key_values": cache},
        )
        self._states = torch.cat([self._states, output.last_hidden_state[0]])
        added = [
            [layer.keys[:, :, -len(nodes) :], layer.values[:, :, -len(nodes) :]]  # type: ignore[union-attr,index]
            for layer in cache.layers
        ]
        for new, old in zip(added, self._keys_and_values, strict=False):
            new[:] = [torch.cat(pair, dim=2) for pair in zip(old, new, strict=True)]
        self._keys_and_values = added

    def _visible_from(self, nodes: range) -> torch.Tensor:
        """A row for each node, which is true for itself and for its ancestors."""
        visible = torch.zeros(len(nodes), nodes.stop, dtype=torch.bool).numpy()
        for row, node in zip(visible, nodes, strict=True):
            row[node] = True
            parent = self._parents[node]
            if parent >= nodes.start:
                row |= visible[parent - nodes.start]
                continue
            while parent != _ROOT:
                row[parent] = True
                parent = self._parents[parent]
        return torch.from_numpy(visible)


def check_architecture(config: Any) -> None:
    if config.model_type not in ARCHITECTURES or getattr(config, "use_sliding_window", False):
        raise UsageError(
            f"Prompts can be shared only in models of the types {', '.join(ARCHITECTURES)}, with "
            f"no sliding window. This one is a {config.model_type}. Use TRL's own GRPOTrainer."
        )
