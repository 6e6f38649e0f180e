"""The columns of a run's cached row that feed the views `model_calls` and `tool_calls`."""

from collections import Counter
from typing import Any

from otel_promises._model.run import Call, ModelCall, Run, Step
from otel_promises._text import loose_json

_PLACE = "agent VARCHAR, trace_id VARCHAR, span_id VARCHAR"
_MODEL_CALL = (
    f"{_PLACE}, step INTEGER, provider VARCHAR, model VARCHAR, input_tokens BIGINT, output_tokens BIGINT, "
    "cached_tokens BIGINT, cache_write_tokens BIGINT, tokens_estimated BOOLEAN, cost DOUBLE, start_ns BIGINT, "
    "duration_ms DOUBLE, error VARCHAR"
)
_UNANSWERED = f"{_PLACE}, caller INTEGER, call_id VARCHAR, tool VARCHAR, arguments VARCHAR, is_waiting BOOLEAN"
COLUMNS = {"model_calls": f"STRUCT({_MODEL_CALL})[]", "unanswered_calls": f"STRUCT({_UNANSWERED})[]"}
# The fields that `describe_result` adds to a tool's step.
RESULT_FIELDS = "call_id VARCHAR, is_missing BOOLEAN, start_ns BIGINT, duration_ms DOUBLE"


def describe_calls(run: Run) -> dict[str, Any]:
    return {"model_calls": list(map(_describe_model_call, run.model_calls)), "unanswered_calls": _list_unanswered(run)}


def describe_result(step: Step, call: Call) -> dict[str, Any]:
    return (
        _describe_call(call)
        | {"is_missing": step.content == "missing"}
        | (_describe_timing(step) if step.is_timed else {})
    )


def _describe_model_call(call: ModelCall) -> dict[str, Any]:
    usage = call.usage
    return {
        **_locate(call),
        **_describe_timing(call),
        "step": call.step,
        "provider": call.provider,
        "model": call.model,
        "input_tokens": usage.input_tokens,
        "output_tokens": usage.output_tokens,
        "cached_tokens": usage.cached_tokens,
        "cache_write_tokens": usage.cache_write_tokens,
        "tokens_estimated": call.is_estimated,
        "cost": usage.cost,
        "error": call.error,
    }


def _locate(item: Step | ModelCall) -> dict[str, Any]:
    return {"agent": item.agent, "trace_id": item.trace_id, "span_id": item.span_id}


def _describe_timing(item: Step | ModelCall) -> dict[str, Any]:
    duration_ms = (item.end_ns - item.start_ns) / 1e6 if item.end_ns >= item.start_ns else None
    return {"start_ns": item.start_ns, "duration_ms": duration_ms} if item.start_ns else {}


def _describe_call(call: Call) -> dict[str, Any]:
    arguments = None if call.arguments is None else loose_json.format_text(call.arguments)
    return {"call_id": call.id, "tool": call.tool, "arguments": arguments}


def _list_unanswered(run: Run) -> list[dict[str, Any]]:
    """The calls that a model asked for in this run, and of which no result is recorded."""
    answered = Counter((step.caller, step.call.id, step.call.tool) for step in run.steps if step.call)
    rows = []
    for step in run.steps:
        for call in () if step.inherited else step.calls:
            answered[key := (step.number, call.id, call.tool)] -= 1
            if answered[key] < 0:
                # A call that waits for approval is made, and counted, by the run that resumes.
                is_waiting = run.termination == "paused"
                rows.append({"caller": step.number, "is_waiting": is_waiting} | _locate(step) | _describe_call(call))
    return rows
