"""A model that encodes its prompt once and writes its reply in a decoder, such as T5 or BART."""

from typing import Any

import torch
import transformers
from transformers.cache_utils import DynamicCache, EncoderDecoderCache
from transformers.masking_utils import sdpa_mask

from .checkpoint import Checkpoint, Tokens
from .network import Network, shared_length

_BY_DISTANCE = "jc_envs_bias_by_distance"


class EncoderDecoderNetwork(Network):
    """The latest prompt's encoding is kept. An encoder reads both ways, so no start is shared."""

    loader = transformers.AutoModelForSeq2SeqLM

    def __init__(self, checkpoint: Checkpoint, device: str, dtype: str) -> None:
        super().__init__(checkpoint, device, dtype)
        rules = self._model.generation_config
        first = rules.decoder_start_token_id
        start = (rules.bos_token_id if first is None else first, rules.forced_bos_token_id)
        self._start: Tokens = tuple(token for token in start if token is not None)
        self._encoder = self._model.get_encoder()
        if self._model.config.model_type in ("t5", "mt5") and device == "cpu":
            _speed_up_t5(self._encoder)
        self._latest: tuple[Tokens, Any, Tokens, Any] = (), None, (), None

    def _logits(self, prompt: Tokens, written: Tokens, last: int, reuse: bool) -> torch.Tensor:
        device, reply = self._model.device, self._start + written
        (known, encoded, read, cache), self._latest = self._latest, ((), None, (), None)
        if known != prompt:
            encoded = self._encoder(torch.tensor([prompt], device=device))
        if known != prompt or not reuse:
            read, cache = (), EncoderDecoderCache(DynamicCache(), DynamicCache())
        shared = shared_length(read, reply[:-last])
        if surplus := len(read) - shared:
            cache.self_attention_cache.crop(-surplus)
        logits: torch.Tensor = self._model(
            encoder_outputs=encoded,
            decoder_input_ids=torch.tensor([reply[shared:]], device=device),
            use_cache=True,
            **{self._cache_name: cache},
        ).logits
        self._latest = prompt, encoded, reply, cache
        return logits[0, -last:]


def _speed_up_t5(encoder: Any) -> None:
    """Spare T5's encoder its table of position biases, which grows with the square of a prompt.

    A bias depends only on the distance between two tokens. With the queries in reverse order, the
    table is therefore a view of one row, whose windows overlap.
    """
    if encoder.config._attn_implementation != "sdpa":
        return
    attention = encoder.block[0].layer[0].SelfAttention
    table = attention.compute_bias

    def reversed_table(length: int, *_: Any, **__: Any) -> Any:
        row = table(1, 2 * length - 1, past_seen_tokens=length - 1)[:, :, 0]
        return row.contiguous().unfold(-1, length, 1)

    attention.compute_bias = reversed_table
    encoder.config._attn_implementation = _BY_DISTANCE
    for block in encoder.block:
        if encoder.config.dense_act_fn == "gelu_new":  # The same function, in one kernel.
            block.layer[-1].DenseReluDense.act = torch.nn.GELU(approximate="tanh")


def _attend_in_reverse(
    module: Any, query: Any, key: Any, value: Any, mask: Any, position_bias: Any, **_: Any
) -> tuple[torch.Tensor, None]:
    if mask is not None:
        position_bias = position_bias.where(mask.flip(2), torch.finfo(key.dtype).min)
    mixed = torch.nn.functional.scaled_dot_product_attention(
        query.flip(2), key, value, attn_mask=position_bias, scale=module.scaling
    )
    return mixed.flip(2).transpose(1, 2), None


transformers.AttentionInterface.register(_BY_DISTANCE, _attend_in_reverse)
transformers.AttentionMaskInterface.register(_BY_DISTANCE, sdpa_mask)
