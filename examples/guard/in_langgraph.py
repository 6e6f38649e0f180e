"""The guard as a LangGraph node, which checks the state's own messages. The model is scripted."""

import os

from langchain_core.messages import AIMessage, HumanMessage
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode

import otel_promises as promises

os.environ["LANGSMITH_TRACING"] = "false"

SCRIPT = iter(
    [
        AIMessage("", tool_calls=[{"id": "1", "name": "get_stock", "args": {"item": "oak shelves"}}]),
        AIMessage("There are 0 in stock."),
        AIMessage("", tool_calls=[{"id": "2", "name": "get_stock", "args": {"item": "oak shelf"}}]),
        AIMessage("There are 14 in stock."),
    ]
)


def get_stock(item: str) -> dict | str:
    """How many of an item there are."""
    return {"item": item, "in_stock": 14} if item == "oak shelf" else "Error: item not found"


def guard(state):
    check = promises.verify(state["messages"][-1].content, messages=state["messages"])
    if check.retry:
        print(check.correction)
        return {"messages": [HumanMessage(check.correction)]}
    return {"messages": [] if check.ok else [AIMessage("I could not confirm that.")]}


graph = StateGraph(MessagesState)
graph.add_node("model", lambda state: {"messages": [next(SCRIPT)]})
graph.add_node("tools", ToolNode([get_stock]))
graph.add_node("guard", guard)
graph.add_edge(START, "model")
graph.add_edge("tools", "model")
graph.add_conditional_edges("model", lambda state: "tools" if state["messages"][-1].tool_calls else "guard")
graph.add_conditional_edges("guard", lambda state: "model" if state["messages"][-1].type == "human" else END)

print(graph.compile().invoke({"messages": [("user", "How many oak shelves are in stock?")]})["messages"][-1].content)
