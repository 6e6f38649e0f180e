"""A pydantic-ai agent that reads "item not found" as "0 in stock". The model is scripted, so it needs no key.

python examples/pydantic_ai_agent.py && otel-promises diagnose last --store traces
"""

from pydantic_ai import Agent
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel

import otel_promises as promises

promises.instrument(store="traces")  # the one line of ours
Agent.instrument_all()

SCRIPT = [
    [ToolCallPart("get_stock", {"item": "blue widgets"})],
    [TextPart("None are in stock."), ToolCallPart("place_order", {"item": "blue widget", "quantity": 50})],
    [TextPart("We had 0 in stock, so I ordered 50 blue widgets for $212.50.")],
]


def scripted_model(messages, info):
    return ModelResponse(parts=SCRIPT[sum(isinstance(message, ModelResponse) for message in messages)])


agent = Agent(FunctionModel(scripted_model), name="buyer")


@agent.tool_plain
def get_stock(item: str) -> dict | str:
    return {"item": item, "in_stock": 42} if item == "blue widget" else "Error: item not found"


@agent.tool_plain
def place_order(item: str, quantity: int) -> dict:
    return {"order_id": "PO-1187", "item": item, "quantity": quantity, "total": quantity * 4.25}


print(agent.run_sync("Top up the blue widget stock to 50.").output)
