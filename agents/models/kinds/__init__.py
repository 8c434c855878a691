"""The kinds of model, by the word before the colon. A new kind is one new file in this folder.

A kind's source is called with the model's name and its `ModelSettings`, and gives a `Backend`.
"""

from jc_envs.registry import Part

PARTS = [
    Part(
        "hf",
        "A Hugging Face model or folder, run in this process",
        "jc_envs.agents.models.local.backend:LocalBackend",
        argument="NAME",
    ),
    Part(
        "openai",
        "A model at OpenAI, or on any server with its chat API",
        "jc_envs.agents.models.server.backend:ServerBackend",
        argument="NAME",
    ),
]
