"""LangSmith's runs, as OpenInference spans."""

from collections.abc import Iterable, Iterator
from typing import Any

from otel_promises._formats import fields
from otel_promises._formats.platforms.times import Clock
from otel_promises._formats.source import Source
from otel_promises._model.span import Origin, Record, Span
from otel_promises._model.usage import Usage
from otel_promises._text import loose_json
from otel_promises._usage import parse_usage

NAME = "LangSmith"
Row = dict[str, Any]

_KINDS = {"llm": "LLM", "tool": "TOOL", "retriever": "RETRIEVER", "chain": "CHAIN"}


def recognises(item: Row) -> bool:
    first = item["runs"][0] if isinstance(item.get("runs"), list) and item["runs"] else item
    return isinstance(first, dict) and "run_type" in first and bool(first.keys() & {"id", "run_id"})


def read(items: Iterable[Row], source: Source) -> Iterator[Record]:
    runs: dict[Any, Row] = {}
    for row in (row for item in items for row in _iter_rows(item, None)):
        # The SDK writes a run in two halves, a `post` and a `patch`.
        runs.setdefault(row.get("id") or row.get("run_id"), {}).update(fields.to_snake_keys(row))
    clock = Clock(source.report)
    return source.read_each(runs.items(), lambda pair: [_read_span(pair[0], pair[1], runs, clock)], NAME)


def _iter_rows(item: Row, parent: Any) -> Iterator[Row]:
    if isinstance(item.get("runs"), list):
        yield from (row for run in item["runs"] for row in _iter_rows(run, parent))
        return
    yield item | {"parent_run_id": item.get("parent_run_id") or parent}
    yield from (row for child in item.get("child_runs") or () for row in _iter_rows(child, item.get("id")))


def _find_root(run_id: Any, runs: dict[Any, Row]) -> Any:
    seen = set()
    while run_id not in seen and (parent := runs.get(run_id, {}).get("parent_run_id")):
        seen.add(run_id)
        run_id = parent
    return run_id


def _unwrap(value: Any, *keys: str) -> Any:
    """LangSmith puts a value that is not an object under a key of its own."""
    return (
        next(iter(value.values())) if isinstance(value, dict) and len(value) == 1 and value.keys() <= {*keys} else value
    )


def _read_span(run_id: Any, run: Row, runs: dict[Any, Row], clock: Clock) -> Span:
    extra, kind = run.get("extra", {}), _KINDS.get(run["run_type"], "UNKNOWN")
    metadata = (extra.get("metadata") or {}) | {"lc_tool_call_id": extra.get("tool_call_id")}
    given, returned = run.get("inputs"), _unwrap(run.get("outputs"), "output", "outputs", "documents")
    usage = parse_usage(_find_usage(run), run.get("total_cost")) if kind == "LLM" else Usage()
    values = {
        "openinference.span.kind": kind,
        "input.value": loose_json.format_text(given if kind == "LLM" else _unwrap(given, "input")),
        "output.value": loose_json.format_text(returned),
        "metadata": loose_json.format_text(metadata),
        "tool.name": run.get("name") if kind == "TOOL" else None,
        "llm.invocation_parameters": loose_json.format_text(extra.get("invocation_params")),
        "llm.model_name": metadata.get("ls_model_name") if kind == "LLM" else None,
        "llm.token_count.prompt": usage.input_tokens,
        "llm.token_count.completion": usage.output_tokens,
        "llm.token_count.prompt_details.cache_read": usage.cached_tokens,
        "llm.token_count.prompt_details.cache_write": usage.cache_write_tokens,
        "llm.cost.total": usage.cost,
        "session.id": metadata.get("thread_id") or metadata.get("session_id") or metadata.get("conversation_id"),
        "user.id": metadata.get("user_id"),
    }
    # The node of LangGraph's prebuilt agent, which gives its steps the graph's name.
    if kind == "CHAIN" and run.get("name") == "agent":
        values["openinference.span.kind"] = "AGENT"
    project = run.get("session_name") or metadata.get("LANGSMITH_PROJECT")
    span = Span(
        fields.coerce_id(run.get("trace_id") or _find_root(run_id, runs), 32),
        fields.coerce_id(run_id, 16),
        fields.coerce_parent_id(run.get("parent_run_id")),
        str(run.get("name", "")),
        status="error" if run.get("error") else "unset",
        status_message=str(run.get("error", "")),
        attributes={key: value for key, value in values.items() if value not in (None, "")},
        origin=Origin({"service.name": project} if project else {}, "langsmith"),
    )
    return clock.add_times(span, run.get("start_time"), run.get("end_time"))


def _find_usage(run: Row) -> Row:
    match run:
        case {"prompt_tokens": given, "completion_tokens": written}:
            details = run.get("prompt_token_details")
            return {"input_tokens": given, "output_tokens": written, "input_token_details": details}
        case {"outputs": {"generations": [[{"message": {"kwargs": {"usage_metadata": dict(usage)}}}, *_], *_]}} | {
            "outputs": {"usage_metadata": dict(usage)}
        }:
            return usage
    return {}
