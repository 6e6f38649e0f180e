"""What the OpenAI Agents SDK's `export()` gives for traces and spans, as OpenInference spans."""

from collections.abc import Iterable, Iterator
from typing import Any

from otel_promises._formats import fields
from otel_promises._formats.platforms.times import Clock
from otel_promises._formats.source import Source
from otel_promises._model.span import Origin, Record, Span
from otel_promises._text import loose_json
from otel_promises._usage import parse_usage

NAME = "OpenAI Agents"
Row = dict[str, Any]

_KINDS = {"generation": "LLM", "response": "LLM", "function": "TOOL", "handoff": "TOOL", "agent": "AGENT"}
_KINDS |= {"guardrail": "GUARDRAIL"}


def recognises(item: Row) -> bool:
    first = next(iter(_list_rows(item)), None)
    return isinstance(first, dict) and first.get("object") in ("trace", "trace.span")


def read(items: Iterable[Row], source: Source) -> Iterator[Record]:
    clock = Clock(source.report)
    traces: dict[str, Row] = {}

    def read_row(row: Row) -> list[Span]:
        if row["object"] == "trace":
            traces[row["id"]] = row
            return []
        return [_read_span(row, traces.get(row["trace_id"], {}), clock)]

    return source.read_each((row for item in items for row in _list_rows(item)), read_row, NAME)


def _list_rows(item: Row) -> list[Any]:
    return item["data"] if isinstance(item.get("data"), list) else [item]


def _read_span(row: Row, trace: Row, clock: Clock) -> Span:
    data, error = row["span_data"], row.get("error") or {}
    kind, name, usage = _KINDS.get(data["type"], "CHAIN"), data.get("name") or data["type"], data.get("usage") or {}
    if data["type"] == "handoff":
        name, data = (
            f"handoff to {data.get('to_agent')}",
            {"input": data.get("from_agent"), "output": data.get("to_agent")},
        )
    parameters = {**(data.get("model_config") or {}), "tools": data.get("tools")}
    values = {
        "openinference.span.kind": kind,
        "input.value": loose_json.format_text(data.get("input")),
        "output.value": loose_json.format_text(data.get("output", data.get("response"))),
        "tool.name": data.get("name") if kind == "TOOL" else None,
        "agent.name": name if kind == "AGENT" else None,
        "llm.model_name": data.get("model"),
        "llm.invocation_parameters": loose_json.format_text(parameters) if kind == "LLM" else None,
        "llm.token_count.prompt": usage.get("input_tokens"),
        "llm.token_count.completion": usage.get("output_tokens"),
        "llm.token_count.prompt_details.cache_read": parse_usage(usage).cached_tokens,
        "gen_ai.evaluation.score.label": {True: "fail", False: "pass"}.get(data.get("triggered")),
        "session.id": trace.get("group_id"),
    }
    span = Span(
        fields.coerce_id(str(row["trace_id"]).removeprefix("trace_"), 32),
        fields.coerce_id(row["id"], 16),
        fields.coerce_parent_id(row.get("parent_id")),
        str(name),
        status="error" if error else "unset",
        status_message=": ".join(loose_json.format_text(error[key]) for key in ("message", "data") if error.get(key)),
        attributes={key: value for key, value in values.items() if value not in (None, "")},
        origin=Origin({"service.name": trace["workflow_name"]} if trace.get("workflow_name") else {}, "openai-agents"),
    )
    return clock.add_times(span, row.get("started_at"), row.get("ended_at"))
