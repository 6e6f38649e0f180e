"""The part of a run's row from which `tool_calls` is cut."""

from collections import Counter
from typing import Any

from otel_promises._model import loose_json
from otel_promises._model.run import Call, Run

COLUMNS = {
    "unanswered_calls": "STRUCT(caller INTEGER, call_id VARCHAR, tool VARCHAR, arguments VARCHAR)[]",
}


def of_run(run: Run) -> dict[str, Any]:
    return {"unanswered_calls": _list_unanswered(run)}


def describe_call(call: Call) -> dict[str, Any]:
    arguments = None if call.arguments is None else loose_json.as_text(call.arguments)
    return {"call_id": call.id, "tool": call.tool, "arguments": arguments}


def _list_unanswered(run: Run) -> list[dict[str, Any]]:
    """The calls that a model asked for in this run, and of which no result is recorded."""
    answered = Counter((step.caller, step.call.id, step.call.tool) for step in run.steps if step.call)
    rows = []
    for step in run.steps:
        for call in () if step.inherited else step.calls:
            answered[key := (step.number, call.id, call.tool)] -= 1
            if answered[key] < 0:
                rows.append({"caller": step.number} | describe_call(call))
    return rows
