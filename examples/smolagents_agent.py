"""A smolagents agent that plays any env. Use it with --agent py:examples.smolagents_agent.run."""

from smolagents import OpenAIModel, ToolCallingAgent, tool


def run(attempt):
    @tool
    def act(action: str) -> str:
        """Take one action in the environment, and see what follows.

        Args:
            action: The action.
        """
        seen = attempt.step(action)["observation"]
        return f"{seen}\nThe episode is over." if attempt.done else seen

    model = OpenAIModel("any", api_base=attempt.base_url, api_key=attempt.api_key)
    agent = ToolCallingAgent([act], model, verbosity_level=-1)
    start = attempt.observation
    memory = "\n".join(record.text for record in start["memory"])
    actions = "\n".join(start["actions"])
    answer = agent.run(f"{memory}\n\n{start['task']}\n{start['observation']}\n{actions}")
    if not attempt.done:
        attempt.step(str(answer))
