"""A tool-calling agent for `jc-envs prune --decide examples.tool_agent:decide`.

It reads OPENAI_API_KEY, OPENAI_BASE_URL and AGENT_MODEL from the environment.
"""

import json
import os
from collections.abc import Sequence
from typing import Any

from openai import OpenAI

from jc_envs import Record

ORDER = {"type": "object", "properties": {"order": {"type": "integer"}}, "required": ["order"]}
TOOLS: list[Any] = [
    {"type": "function", "function": {"name": name, "description": purpose, "parameters": ORDER}}
    for name, purpose in (
        ("refund", "Pay an order back."),
        ("escalate", "Hand an order to a person."),
    )
]


def decide(records: Sequence[Record], question: str) -> list[dict[str, Any]]:
    """The tool calls that the agent would make with these records. None of them is run."""
    memory = "\n".join(f"- {record.text}" for record in records)
    with OpenAI() as client:
        reply = client.chat.completions.create(
            model=os.environ["AGENT_MODEL"],
            messages=[
                {"role": "system", "content": f"You handle support requests. You know:\n{memory}"},
                {"role": "user", "content": question},
            ],
            tools=TOOLS,
            temperature=0,
        )
    # A call's id and the words around it differ every time, so they are no part of the decision.
    return [
        {"tool": call.function.name, **json.loads(call.function.arguments)}
        for call in reply.choices[0].message.tool_calls or ()
        if call.type == "function"
    ]
