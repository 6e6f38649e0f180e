"""The guard as an OpenAI Agents output guardrail. A guardrail can only stop a run, so the loop around it retries.

The model is scripted.
"""

import json

from agents import (
    Agent,
    GuardrailFunctionOutput,
    Model,
    ModelResponse,
    OutputGuardrailTripwireTriggered,
    Runner,
    Usage,
    function_tool,
    output_guardrail,
    set_tracing_disabled,
)
from openai.types.responses import ResponseFunctionToolCall, ResponseOutputMessage, ResponseOutputText

import otel_promises as promises

set_tracing_disabled(True)  # its own tracing would send the run to OpenAI
promises.instrument(store="traces")


def asks(item):
    return ResponseFunctionToolCall(
        type="function_call", call_id=item, name="get_stock", arguments=json.dumps({"item": item})
    )


def says(text):
    content = [ResponseOutputText(type="output_text", text=text, annotations=[])]
    return ResponseOutputMessage(type="message", id="m", role="assistant", status="completed", content=content)


class ScriptedModel(Model):
    script = iter(
        [asks("oak shelves"), says("There are 0 in stock."), asks("oak shelf"), says("There are 14 in stock.")]
    )

    async def get_response(self, *args, **options):
        return ModelResponse(output=[next(self.script)], usage=Usage(), response_id=None)

    def stream_response(self, *args, **options):
        raise NotImplementedError


@function_tool
@promises.tool
def get_stock(item: str) -> dict | str:
    """How many of an item there are."""
    return {"item": item, "in_stock": 14} if item == "oak shelf" else "Error: item not found"


@output_guardrail
def verified(context, agent, answer):
    check = promises.verify(answer)
    return GuardrailFunctionOutput(output_info=check, tripwire_triggered=not check.ok)


agent = Agent(name="shop", model=ScriptedModel(), tools=[get_stock], output_guardrails=[verified])
question = prompt = "How many oak shelves are in stock?"
with promises.record("shop", task=question) as run:
    while True:
        try:
            answer = Runner.run_sync(agent, prompt).final_output
            break
        except OutputGuardrailTripwireTriggered as tripped:
            check = tripped.guardrail_result.output.output_info
        if not check.retry:
            answer = "I could not confirm that."
            break
        print(check.correction)
        prompt = f"{question}\n{check.correction}"
    run.answer(answer)

print(answer)
