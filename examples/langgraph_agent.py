"""A LangGraph agent that makes up a price and hands it to its calculator. The model is scripted, so it needs no key.

python examples/langgraph_agent.py && otel-promises diagnose last --store traces
"""

import os

from langchain.agents import create_agent
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from openinference.instrumentation.langchain import LangChainInstrumentor

import otel_promises as promises

os.environ["LANGSMITH_TRACING"] = "false"

promises.instrument(store="traces")  # the one line of ours
LangChainInstrumentor().instrument()


class ScriptedModel(GenericFakeChatModel):
    def bind_tools(self, tools, **options):
        return self


def get_room(room: str) -> dict:
    """Look up a meeting room."""
    return {"room": room, "seats": 8, "free": True}


def multiply(a: float, b: float) -> float:
    """Multiply two numbers."""
    return round(a * b, 2)


SCRIPT = [
    AIMessage("", tool_calls=[{"id": "1", "name": "get_room", "args": {"room": "Harbour"}}]),
    AIMessage("", tool_calls=[{"id": "2", "name": "multiply", "args": {"a": 6, "b": 47.55}}]),
    AIMessage("The Harbour room is free, and 6 hours would cost $285.30."),
]

agent = create_agent(ScriptedModel(messages=iter(SCRIPT)), [get_room, multiply], name="concierge")
print(agent.invoke({"messages": [("user", "What would 6 hours in the Harbour room cost?")]})["messages"][-1].content)
