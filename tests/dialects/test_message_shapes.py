"""One conversation, as each provider writes it down."""

import pytest

import otel_promises as promises

QUESTION, ARGUMENTS, RESULT = "Price of the lamp?", {"item": "lamp"}, '{"price": 34.5}'


def anthropic(answer):
    return [
        {"role": "user", "content": QUESTION},
        {"role": "assistant", "content": [{"type": "tool_use", "id": "t1", "name": "get_price", "input": ARGUMENTS}]},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "t1", "content": RESULT}]},
        {"role": "assistant", "content": [{"type": "text", "text": answer}]},
    ]


def gemini(answer):
    return [
        {"role": "user", "parts": [{"text": QUESTION}]},
        {"role": "model", "parts": [{"functionCall": {"name": "get_price", "args": ARGUMENTS}}]},
        {"role": "user", "parts": [{"functionResponse": {"name": "get_price", "response": {"price": 34.5}}}]},
        {"role": "model", "parts": [{"text": answer}]},
    ]


def bedrock(answer):
    return [
        {"role": "user", "content": [{"text": QUESTION}]},
        {"role": "assistant", "content": [{"toolUse": {"toolUseId": "t1", "name": "get_price", "input": ARGUMENTS}}]},
        {"role": "user", "content": [{"toolResult": {"toolUseId": "t1", "content": [{"json": {"price": 34.5}}]}}]},
        {"role": "assistant", "content": [{"text": answer}]},
    ]


def responses(answer):
    return [
        {"role": "user", "content": QUESTION},
        {"type": "function_call", "call_id": "t1", "name": "get_price", "arguments": '{"item": "lamp"}'},
        {"type": "function_call_output", "call_id": "t1", "output": RESULT},
        {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": answer}]},
    ]


@pytest.mark.parametrize("shape", [anthropic, gemini, bedrock, responses])
def test_the_result_is_read_as_a_result(shape):
    (right,) = promises.diagnose(shape("It costs $34.50."))
    (wrong,) = promises.diagnose(shape("It costs $43.75."))
    assert [source.path for source in right.claims[-1].sources] == ["$.price"]
    assert (wrong.poisoned_step.message_index, wrong.poisoned_step.observation.message_index) == (3, 2)
