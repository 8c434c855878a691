"""A LangGraph agent with the env's tools. Use it with --agent py:examples.langgraph_agent.run."""

from langchain_openai import ChatOpenAI
from langgraph.graph import END, START, MessagesState, StateGraph


def run(attempt):
    model = ChatOpenAI(model="any", base_url=attempt.base_url, api_key=attempt.api_key)
    if attempt.tools:
        model = model.bind_tools(attempt.tools, parallel_tool_calls=False)

    def act(state):
        reply = state["messages"][-1]
        if not reply.tool_calls:
            return {"messages": [("user", attempt.step(reply.text)["observation"])]}
        call = reply.tool_calls[0]
        seen = attempt.step({"name": call["name"], "arguments": call["args"]})["observation"]
        return {"messages": [{"role": "tool", "tool_call_id": call["id"], "content": seen}]}

    graph = StateGraph(MessagesState)
    graph.add_node("think", lambda state: {"messages": [model.invoke(state["messages"])]})
    graph.add_node(act).add_edge(START, "think").add_edge("think", "act")
    graph.add_conditional_edges("act", lambda state: END if attempt.done else "think")
    start = attempt.observation
    system = "\n\n".join([*(record.text for record in start["memory"]), start["task"]])
    graph.compile().invoke({"messages": [("system", system), ("user", start["observation"])]})
