"""A support desk where the agent calls tools and talks to a customer.

jc-envs compare examples.tool_env:OrderDesk-v0 -p none -p trajectory --model openai:NAME
"""

from collections.abc import Iterable

import gymnasium as gym

from jc_envs import Scene, TaskEnv, ToolCall

ORDER = {"type": "object", "properties": {"order": {"type": "string"}}, "required": ["order"]}
TOOLS = [
    {"type": "function", "function": {"name": name, "description": what, "parameters": ORDER}}
    for name, what in {
        "look_up": "Say what an order holds.",
        "refund": "Pay an order back. This closes the case.",
        "replace": "Send an order again. This closes the case.",
    }.items()
]
# The agent is never told this rule. A memory can learn it from earlier cases.
REMEDY = {"kettle": "replace", "lamp": "replace", "novel": "refund", "scarf": "refund"}
ORDERS = {"train": range(100, 160), "dev": range(160, 180), "test": range(180, 220)}


class OrderDesk(TaskEnv):
    action_syntax = "Ask the customer for the order's number, and then settle the case."

    def list_tasks(self, split: str) -> Iterable[str]:
        return (f"A{number}" for number in ORDERS[split])

    def start(self, task_id: str) -> tuple[str, Scene]:
        task = f"A customer's {item_in(task_id)} arrived damaged. Settle the case."
        return task, Scene("Customer: Hello, can you help me?", tools=TOOLS)

    def act(self, action: str) -> Scene:
        item = item_in(self.task_id)
        call = ToolCall.parse(action)
        if call is None:
            return Scene(f"Customer: The order is {self.task_id}.")
        if call.arguments.get("order") != self.task_id:
            return Scene("There is no such order.", valid=False)
        if call.name == "look_up":
            return Scene(f"Order {self.task_id} holds one {item}.")
        if call.name not in ("refund", "replace"):
            return Scene(f"There is no tool {call.name}.", valid=False)
        result = f"The case is closed. The right remedy for a {item} is {REMEDY[item]}."
        return Scene(result, success=call.name == REMEDY[item], done=True)

    def demonstrate(self, task_id: str) -> list[str]:
        remedy = ToolCall(REMEDY[item_in(task_id)], {"order": task_id})
        return ["What is the order's number?", remedy.as_action()]


def item_in(order: str) -> str:
    return list(REMEDY)[int(order[1:]) % len(REMEDY)]


gym.register("OrderDesk-v0", entry_point=OrderDesk, max_episode_steps=6)
