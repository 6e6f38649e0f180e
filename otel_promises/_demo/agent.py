"""An ordinary tool-calling loop, traced with the GenAI conventions."""

import json
from typing import Any

from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import SpanLimits, TracerProvider, sampling
from opentelemetry.trace import Tracer

from otel_promises._demo.scripts import SCRIPTS, Script
from otel_promises._demo.shop import Shop
from otel_promises._instrument.recording import record
from otel_promises._instrument.setup import instrument

Message = dict[str, Any]


def run_all(store: str) -> dict[str, str]:
    """What happened in each run, by its id."""
    # Spelled out, so that OTEL_* variables meant for another program do not sample or cut the demo.
    limits = SpanLimits(128, 128, 128, 128, 128, 128, SpanLimits.UNSET, SpanLimits.UNSET)
    provider = TracerProvider(sampling.ALWAYS_ON, Resource({"service.name": "demo-shop"}), span_limits=limits)
    handle = instrument(store=store, tracer_provider=provider)
    try:
        return {_run(script, provider.get_tracer("scripted-model")): script.story for script in SCRIPTS}
    finally:
        handle.shutdown()


def _run(script: Script, tracer: Tracer) -> str:
    shop, history = Shop(), [_message("user", _text(script.task))]
    with record("shop", task=script.task) as run:
        for number, turn in enumerate(script.turns):
            call = {"type": "tool_call", "id": f"call_{number}", "name": turn.tool, "arguments": turn.arguments}
            _model_says(_message("assistant", *([_text(turn.words)] if turn.words else []), call), history, tracer)
            result = getattr(shop, turn.tool)(**turn.arguments)
            history.append(_message("tool", {"type": "tool_call_response", "id": call["id"], "response": result}))
        _model_says(_message("assistant", _text(script.answer)), history, tracer)
        run.answer(script.answer)
    return run.run_id


def _model_says(reply: Message, history: list[Message], tracer: Tracer) -> None:
    request = {"gen_ai.operation.name": "chat", "gen_ai.request.model": "scripted"}
    with tracer.start_as_current_span("chat scripted", attributes=request) as span:
        span.set_attribute("gen_ai.input.messages", json.dumps(history))
        span.set_attribute("gen_ai.output.messages", json.dumps([reply]))
    history.append(reply)


def _message(role: str, *parts: Message) -> Message:
    return {"role": role, "parts": list(parts)}


def _text(content: str) -> Message:
    return {"type": "text", "content": content}
