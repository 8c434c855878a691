import copy

import pytest


@pytest.fixture(scope="session")
def tokenizer():
    from tiny_models import NAME, transformers

    return transformers.AutoTokenizer.from_pretrained(NAME)


@pytest.fixture(scope="session")
def save_tiny(tokenizer, tmp_path_factory):
    """Save a causal model of `tiny_models`, and give its folder and its network."""
    from tiny_models import CAUSAL, torch, transformers

    def save(kind="full", seed=0, **tokenizer_fields):
        torch.manual_seed(seed)
        network = transformers.AutoModelForCausalLM.from_config(CAUSAL[kind]()).eval()
        folder = tmp_path_factory.mktemp("models") / "tiny"
        network.save_pretrained(folder)
        own = copy.copy(tokenizer)
        vars(own).update(tokenizer_fields)
        own.save_pretrained(folder)
        return folder, network

    return save
