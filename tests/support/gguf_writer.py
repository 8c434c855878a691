"""Write a Llama or Granite checkpoint as a GGUF file, which llama.cpp reads.

    python tests/support/gguf_writer.py HuggingFaceTB/SmolLM2-135M-Instruct model.gguf

Only models with SmolLM's or StarCoder's byte-level tokenizer are covered.
"""

import json
import sys

import gguf
import transformers

# llama.cpp's name for the way in which each architecture's tokenizer splits words.
WORD_SPLITTING = {"llama": "smollm", "granite": "refact"}


def write_gguf(name, path):
    model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype="auto")
    config = model.config
    writer = gguf.GGUFWriter(path, config.model_type)
    writer.add_name(name)
    _add_shape(writer, config)
    _add_tokenizer(writer, transformers.AutoTokenizer.from_pretrained(name), config)
    architecture = gguf.MODEL_ARCH[config.model_type.upper()]
    names = gguf.get_tensor_name_map(architecture, config.num_hidden_layers)
    heads = {"q_proj": config.num_attention_heads, "k_proj": config.num_key_value_heads}
    for key, parameter in model.named_parameters():
        weights = parameter.detach()
        if count := heads.get(key.split(".")[-2]):
            # Transformers rotates the two halves of a head, and llama.cpp neighbouring pairs.
            halves = weights.reshape(count, 2, -1, weights.shape[1])
            weights = halves.transpose(1, 2).reshape(weights.shape)
        stored = weights.float() if weights.ndim == 1 else weights.half()
        writer.add_tensor(names.get_name(key, try_suffixes=(".weight",)), stored.numpy())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _add_shape(writer, config):
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_F16)
    writer.add_context_length(config.max_position_embeddings)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_rope_freq_base(config.rope_parameters["rope_theta"])
    if config.model_type == "granite":
        writer.add_attention_scale(config.attention_multiplier)
        writer.add_embedding_scale(config.embedding_multiplier)
        writer.add_residual_scale(config.residual_multiplier)
        writer.add_logit_scale(config.logits_scaling)


def _add_tokenizer(writer, tokenizer, config):
    numbers = range(config.vocab_size)
    special = {number for number, token in tokenizer.added_tokens_decoder.items() if token.special}
    merges = json.loads(tokenizer.backend_tokenizer.to_str())["model"]["merges"]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(WORD_SPLITTING[config.model_type])
    writer.add_token_list(tokenizer.convert_ids_to_tokens(list(numbers)))
    writer.add_token_types(
        [gguf.TokenType.CONTROL if n in special else gguf.TokenType.NORMAL for n in numbers]
    )
    writer.add_token_merges([" ".join(pair) for pair in merges])
    writer.add_bos_token_id(tokenizer.bos_token_id)
    writer.add_eos_token_id(tokenizer.eos_token_id)
    writer.add_add_bos_token(False)
    writer.add_chat_template(tokenizer.chat_template)


if __name__ == "__main__":
    write_gguf(*sys.argv[1:])
