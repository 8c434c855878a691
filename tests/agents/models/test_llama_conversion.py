"""The converted model behind llama.cpp is the model that Transformers runs."""

import pytest

from jc_envs.agents.models import load_model
from jc_envs.usage import metered


@pytest.mark.slow
def test_the_served_model_writes_and_counts_as_the_local_one(llama_server):
    prompt = "Zoë has 1,024 apples.\n\n  Name three other fruits."
    served = load_model(f"openai:{llama_server.name}", base_url=llama_server.url, cache=False)
    local = load_model(f"hf:{llama_server.name}", device="cpu", cache=False)
    with metered("acting") as meter:
        reply = served.generate(prompt, max_tokens=12)
    assert reply == local.generate(prompt, max_tokens=12)
    assert meter.counts["acting_prompt_tokens"] == local.count_tokens(prompt)
