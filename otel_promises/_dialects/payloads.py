"""Spans that hold a function's whole input and output: the Langfuse SDK, MLflow, and Logfire with OpenAI Agents."""

from collections.abc import Sequence
from typing import Any

from otel_promises._dialects.flattened import get_first
from otel_promises._dialects.messages import (
    parse_structure,
    read_arguments,
    read_conversation,
    read_definitions,
    read_messages,
    read_result,
    to_optional_text,
)
from otel_promises._dialects.reading import Message, SpanReading, SpanRole
from otel_promises._model.span import LogRecord, Span
from otel_promises._text import loose_json


def read(span: Span, role: SpanRole, logs: Sequence[LogRecord]) -> SpanReading | None:
    values = span.attributes
    name = span.name
    if "mlflow.spanType" in values:
        given, returned = values.get("mlflow.spanInputs"), values.get("mlflow.spanOutputs")
    elif "logfire.msg_template" in values and values.keys() & {"input", "raw_input", "handoffs"}:
        given, returned = get_first(values, "raw_input", "input"), get_first(values, "response", "output")
        name = str(values.get("name") or name)
    elif values.keys() & {"langfuse.observation.type", "langfuse.observation.input", "langfuse.observation.output"}:
        given, returned = values.get("langfuse.observation.input"), values.get("langfuse.observation.output")
    else:
        return None
    given, returned = _unquote(given), _unquote(returned)
    reading = SpanReading(
        conversation_id=to_optional_text(_unquote(get_first(values, "session.id", "langfuse.session.id")))
    )
    if role == "model":
        _read_model(reading, given, returned)
        reading.definitions |= read_definitions(get_first(values, "mlflow.chat.tools", "tools"))
    elif role == "tool":
        reading.tool, reading.arguments, reading.result = name, _unwrap_arguments(given), read_result(returned)
    else:
        reading.agent = name if role == "agent" else None
        reading.inputs = read_conversation(given, "user") or _read_task(_unwrap_arguments(given))
        is_text = isinstance(parse_structure(returned)[0], str)
        reading.outputs = (read_messages if is_text else read_conversation)(returned, "assistant")
    return reading


def _unquote(value: Any) -> Any:
    """These tools write every value as JSON, so a string comes in quotes."""
    if isinstance(value, str) and value.startswith('"') and (quoted := loose_json.parse(f"[{value}]")):
        return quoted[0] if len(quoted) == 1 else value
    return None if value == "null" else value


def _read_model(reading: SpanReading, request: Any, response: Any) -> None:
    reading.definitions = read_definitions(request) if isinstance(parse_structure(request)[0], dict) else {}
    for message in read_messages(request):
        # Langfuse's LangChain handler appends each tool's definition to the prompt, under the role `tool`.
        is_suspect = message.role == "tool" and not message.call_id and '"description"' in (message.text or "")
        if is_suspect and (definitions := read_definitions([message.text])):
            reading.definitions |= definitions
        else:
            reading.inputs.append(message)
    reading.outputs = read_messages(response, "assistant")
    if isinstance(body := parse_structure(response)[0], dict) and body.get("object") == "response":
        reading.response_id = to_optional_text(body.get("id"))
        reading.continues = to_optional_text(body.get("previous_response_id"))
        if isinstance(body.get("instructions"), str) and all(m.role != "system" for m in reading.inputs):
            reading.inputs.insert(0, Message("system", body["instructions"]))
    if isinstance(body := parse_structure(request)[0], dict):
        reading.continues = reading.continues or to_optional_text(body.get("previous_response_id"))


def _unwrap_arguments(given: Any) -> Any:
    arguments = read_arguments(given)
    if isinstance(arguments, dict) and arguments.keys() == {"args", "kwargs"}:
        positional, named = arguments["args"], arguments["kwargs"]
        if isinstance(positional, list) and isinstance(named, dict):
            if len(positional) == 1 and not named:
                return positional[0]
            return {f"argument_{n}": value for n, value in enumerate(positional)} | named
    return arguments


def _read_task(arguments: Any) -> list[Message]:
    if isinstance(arguments, dict) and len(arguments) == 1:
        (arguments,) = arguments.values()
    return [Message("user", arguments)] if isinstance(arguments, str) and arguments else []
