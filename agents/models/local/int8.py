"""Linear layers that multiply 8-bit integers, which a CPU does several times as fast as floats."""

import math
import platform

import torch
from scipy.linalg import hadamard

from jc_envs import UsageError

_MIXED_INPUTS = 64
_ZERO = 128
"""The kernel takes its inputs without a sign, so this byte stands for zero."""


class Int8Linear(torch.nn.Module):
    """A linear layer with one scale for each row of its weights, and one for each token.

    A language model has a few huge inputs, beside which rounding would erase the others. So
    inputs and weights are first rotated alike, which spreads those and leaves the product as it is.
    """

    weight = None  # Some architectures look for the weights' type here, and do without.

    def __init__(self, layer: torch.nn.Linear, largest_weight: int) -> None:
        super().__init__()
        size = math.gcd(layer.in_features, _MIXED_INPUTS)
        self._rotation = torch.tensor(hadamard(size), dtype=torch.float32) / math.sqrt(size)
        weights, scales = self._rounded(layer.weight.detach().float(), largest_weight)
        self._packed = torch.ops.onednn.qlinear_prepack(weights.to(torch.int8), None)
        self._scales = scales.flatten()
        self._bias = None if layer.bias is None else layer.bias.detach().float()

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        tokens, scales = self._rounded(inputs.flatten(end_dim=-2), 127)
        outputs = _multiply(tokens.add_(_ZERO), self._packed, self._scales).mul_(scales)
        if self._bias is not None:
            outputs += self._bias
        return outputs.view(*inputs.shape[:-1], -1)

    def _rounded(self, rows: torch.Tensor, largest: int) -> tuple[torch.Tensor, torch.Tensor]:
        """The rotated rows as whole numbers up to `largest`, and the scale of each row."""
        rotated = (rows.reshape(-1, len(self._rotation)) @ self._rotation).view(rows.shape)
        extent = torch.maximum(rotated.amax(1, keepdim=True), -rotated.amin(1, keepdim=True))
        scales = extent.clamp_(min=1e-12) / largest
        return rotated.div_(scales).round_(), scales


def check_int8_runs_on(device: str) -> None:
    if device != "cpu" or platform.machine().lower() not in ("x86_64", "amd64"):
        raise UsageError(
            'The dtype int8 runs only on an x86 CPU. Set device = "cpu" there, or take bfloat16.'
        )


def convert_to_int8(model: torch.nn.Module) -> None:
    """Replace the model's linear layers, and let everything else compute in float32."""
    largest_weight = _largest_safe_weight()
    for parent in [each for each in model.modules() if any(each.children())]:
        for name, child in parent.named_children():
            if type(child) is torch.nn.Linear:
                setattr(parent, name, Int8Linear(child, largest_weight))
    model.float()


def _largest_safe_weight() -> int:
    """A CPU without VNNI adds pairs of products in 16 bits, which only smaller weights fit."""
    weights = torch.full((64, 64), 127, dtype=torch.int8)
    packed = torch.ops.onednn.qlinear_prepack(weights, None)
    product = _multiply(torch.full((64, 64), _ZERO + 127), packed, torch.ones(64))
    return 127 if bool((product == 64 * 127 * 127).all()) else 63


def _multiply(tokens: torch.Tensor, packed: torch.Tensor, scales: torch.Tensor) -> torch.Tensor:
    no_offsets = torch.zeros(1, dtype=torch.int64)
    product: torch.Tensor = torch.ops.onednn.qlinear_pointwise(
        *(tokens.to(torch.uint8), 1.0, _ZERO),
        *(packed, scales, no_offsets),
        *(None, 1.0, 0, torch.float32, "none", [], ""),  # No bias, rescaling or activation.
    )
    return product
