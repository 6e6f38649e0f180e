"""The guard as a pydantic-ai output validator. The model is scripted."""

from pydantic_ai import Agent, ModelRetry
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel

import otel_promises as promises

promises.instrument(store="traces")
Agent.instrument_all()

SCRIPT = iter(
    [
        ToolCallPart("get_stock", {"item": "oak shelves"}),
        TextPart("There are 0 in stock."),
        ToolCallPart("get_stock", {"item": "oak shelf"}),
        TextPart("There are 14 in stock."),
    ]
)
agent = Agent(FunctionModel(lambda messages, info: ModelResponse(parts=[next(SCRIPT)])), name="shop", retries=2)


@agent.tool_plain
def get_stock(item: str) -> dict | str:
    return {"item": item, "in_stock": 14} if item == "oak shelf" else "Error: item not found"


@agent.output_validator
def verified(answer: str) -> str:
    check = promises.verify(answer)
    if check.retry:
        print(check.correction)
        raise ModelRetry(check.correction)
    return answer if check.ok else "I could not confirm that."


print(agent.run_sync("How many oak shelves are in stock?").output)
