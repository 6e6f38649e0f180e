"""What Langfuse, LangSmith, Phoenix, MLflow, the OpenAI Agents SDK and others export."""

import json

import duckdb
import pytest

from otel_promises._formats import reader
from tests.support.chats import call, chat
from tests.support.logs import ANSWER, ARGUMENTS, RESULT, TASK, assert_is_the_repair, read, records_in, write
from tests.support.traces import only

MESSAGES = chat(TASK, call("get_repair", RESULT, **ARGUMENTS), ANSWER)
# The kind, name, input and output of each span. The first is the parent of the others.
WORK = [
    ("agent", "desk", TASK, ANSWER),
    ("model", "chat", {"messages": MESSAGES[:1]}, MESSAGES[1]),
    ("tool", "get_repair", ARGUMENTS, RESULT),
    ("model", "chat", {"messages": MESSAGES[:3]}, MESSAGES[3]),
]
EPOCH = 1772452800


def rows(write_row):
    return [write_row(n, *work, EPOCH + n, EPOCH + (n + 1 if n else 9)) for n, work in enumerate(WORK)]


def iso(seconds):
    return f"2026-03-02T12:00:0{seconds - EPOCH}Z"


def observation(n, kind, name, given, returned, start, end):
    return {
        "id": f"observation-{n}",
        "traceId": "trace-a",
        "parentObservationId": "observation-0" if n else None,
        "type": {"model": "GENERATION"}.get(kind, kind.upper()),
        "name": name,
        "startTime": iso(start),
        "endTime": iso(end),
        "input": json.dumps(given),
        "output": returned,
        "usageDetails": {"input": 40, "output": 7},
    }


def exported(row):
    names = {"traceId": "trace_id", "parentObservationId": "parent_observation_id", "usageDetails": "usage_details"}
    times = {
        f"{side}_time": row.pop(f"{side}Time").replace("T", " ").replace("Z", ".000000") for side in ("start", "end")
    }
    return {names.get(key, key): value for key, value in row.items()} | times | {"session_id": "s-1"}


@pytest.mark.parametrize(
    "documents",
    [
        [{"trace": {"id": "trace-a", "sessionId": "s-1"}, "observations": rows(observation)}],
        [{"id": "trace-a", "sessionId": "s-1", "observations": rows(observation)}],
        [{"data": [row | {"sessionId": "s-1"} for row in reversed(rows(observation))], "meta": {}}],
        list(map(exported, rows(observation))),
    ],
    ids=["download", "trace API", "observations API", "export"],
)
def test_langfuse(documents):
    found = read(*documents)
    assert_is_the_repair(found)
    assert (found.run.agent, found.run.conversation_id) == ("desk", "s-1")
    assert sum(span.attributes.get("gen_ai.usage.output_tokens", 0) for span in records_in("log.jsonl")) == 14


def test_langfuse_puts_langchains_tool_definitions_among_the_messages():
    definition = {"role": "tool", "content": {"type": "function", "function": {"name": "f", "description": "39.5"}}}
    observations = rows(observation)
    observations[1]["input"] = [*MESSAGES[:1], definition]
    found = read(observations)
    assert_is_the_repair(found)
    assert list(found.run.tool_definitions) == ["f"]


def langsmith_run(n, kind, name, given, returned, start, end):
    return {
        "id": f"019c5e97-f228-7e20-93ef-00000000000{n}",
        "parent_run_id": "019c5e97-f228-7e20-93ef-000000000000" if n else None,
        "run_type": {"model": "llm", "agent": "chain"}.get(kind, kind),
        "name": name,
        "start_time": iso(start),
        "end_time": iso(end),
        "inputs": given if kind == "model" else {"input": str(given)},
        "outputs": {"choices": [{"message": returned}]} if kind == "model" else {"output": returned},
        "extra": {"metadata": {"thread_id": "s-1"}},
    }


RUNS = rows(langsmith_run)


@pytest.mark.parametrize(
    "documents",
    [
        RUNS,
        [{"runs": RUNS, "cursors": {}}],
        [RUNS[0] | {"child_runs": RUNS[1:]}],
        [half for run in RUNS for half in (run | {"outputs": None}, {"id": run["id"], "outputs": run["outputs"]})],
    ],
    ids=["lines", "query", "tree", "halves"],
)
def test_langsmith(documents):
    found = read(*documents)
    assert_is_the_repair(found)
    assert (found.run.run_id, found.run.conversation_id) == (RUNS[0]["id"].replace("-", ""), "s-1")


def agents_span(n, kind, name, given, returned, start, end):
    data = {
        "agent": {"type": "agent", "name": name},
        "tool": {"type": "function", "name": name, "input": json.dumps(given), "output": returned},
        "model": {"type": "generation", "input": kind == "model" and given["messages"], "output": [returned]},
    }
    ids = {"id": f"span_{n}", "trace_id": "trace_" + "ab" * 16, "parent_id": "span_0" if n else None}
    return {"object": "trace.span", **ids, "started_at": iso(start), "ended_at": iso(end), "span_data": data[kind]}


def test_openai_agents():
    found = read({"object": "trace", "id": "trace_" + "ab" * 16, "group_id": "s-1"}, *rows(agents_span))
    assert_is_the_repair(found)
    assert (found.run.run_id, found.run.agent, found.run.conversation_id) == ("ab" * 16, "desk", "s-1")


def test_openai_agents_exports_no_content_for_the_responses_api():
    spans = rows(agents_span)
    for span in spans[1::2]:
        span["span_data"] = {"type": "response", "response_id": "resp_1"}
    _, diagnosis = read(*spans)
    assert (diagnosis.verdict, "openinference" in diagnosis.gaps[0].fix) == ("undecidable", True)


def mlflow_span(n, kind, name, given, returned, start, end):
    values = {"spanType": {"model": "CHAT_MODEL"}.get(kind, kind.upper()), "spanInputs": given, "spanOutputs": returned}
    return {
        "context": {"trace_id": "0x" + "ab" * 16, "span_id": f"0x{n + 1:016x}"},
        "parent_id": f"0x{1:016x}" if n else None,
        "name": name,
        "start_time": start * 10**9,
        "end_time": end * 10**9,
        "status_code": "OK",
        "attributes": {f"mlflow.{key}": json.dumps(value) for key, value in values.items()},
    }


def test_mlflow():
    found = read({"info": {"trace_metadata": {"mlflow.trace.session": "s-1"}}, "data": {"spans": rows(mlflow_span)}})
    assert_is_the_repair(found)
    assert (found.run.agent, found.run.conversation_id) == ("desk", "s-1")


def phoenix_row(n, kind, name, given, returned, start, end):
    """As a data frame's `to_json(orient="records")` writes it."""
    return {
        "context.trace_id": "ab" * 16,
        "context.span_id": f"{n + 1:016x}",
        "parent_id": f"{1:016x}" if n else None,
        "name": name,
        "span_kind": {"model": "LLM"}.get(kind, kind.upper()),
        "start_time": start * 1000,
        "end_time": end * 1000,
        "attributes.tool.name": name if kind == "tool" else None,
        "attributes.input.value": given if kind == "agent" else json.dumps(given),
        "attributes.output.value": None if n == 3 else json.dumps(returned) if n == 1 else returned,
        "attributes.llm.output_messages": [{"message.role": "assistant", "message.content": ANSWER}]
        if n == 3
        else None,
    }


def phoenix_span(*work):
    """As the REST API writes it."""
    row = phoenix_row(*work)
    attributes = {key[11:]: row.pop(key) for key in list(row) if key.startswith("attributes.")}
    context = {key: row.pop(f"context.{key}") for key in ("trace_id", "span_id")}
    return row | {"context": context, "attributes": attributes, "start_time": iso(work[-2]), "end_time": iso(work[-1])}


def test_phoenix():
    assert_is_the_repair(read({"data": rows(phoenix_span), "next_cursor": None}))
    assert_is_the_repair(read(*rows(phoenix_row)))
    duckdb.sql("COPY (FROM read_json('log.jsonl')) TO 'spans.parquet'")
    assert_is_the_repair(only(records_in("spans.parquet")))


def test_phoenix_flattens_the_metadata_and_writes_the_fields_that_are_not_set():
    def as_otlp(span):
        given = span["attributes"] | {
            "openinference.span.kind": span.pop("span_kind"),
            "metadata.lc_agent_name": "desk",
        }
        given |= {"llm.output_messages": None, "output.value": given["output.value"] or ANSWER}
        unset = dict.fromkeys(("array_value", "bool_value", "int_value"))
        return span | {"attributes": [{"key": k, "value": unset | {"string_value": v}} for k, v in given.items() if v]}

    assert_is_the_repair(found := read({"data": list(map(as_otlp, rows(phoenix_span)))}))
    assert found.run.agent == "desk"


def flat_span(n, kind, name, given, returned, start, end):
    content = {
        "agent": {"gen_ai.operation.name": "invoke_agent"},
        "tool": {"gen_ai.tool.name": name, "gen_ai.tool.args": json.dumps(given), "gen_ai.output": returned},
        "model": {"gen_ai.input.messages": json.dumps(given), "gen_ai.output.messages": json.dumps(returned)},
    }
    times = {"startTimeUnixNano": start * 10**9, "endTimeUnixNano": end * 10**9}
    ids = {"traceId": "job 7", "spanId": f"step {n}", "parentSpanId": "step 0" if n else ""}
    return {**ids, "name": name, **times, "attributes": content[kind]}


def test_ids_that_are_not_hex_are_mapped():
    assert_is_the_repair(read(rows(flat_span)))
    numbered = [
        row | {"traceId": 2**100, "spanId": n + 1, "parentSpanId": min(n, 1)} for n, row in enumerate(rows(flat_span))
    ]
    found = read({"spans": numbered})
    assert_is_the_repair(found)
    assert int(found.run.run_id, 16) == 2**100


@pytest.mark.parametrize("impossible", [-5, 10**30, "yesterday"])
def test_an_impossible_time_costs_only_itself(impossible):
    spans, problems = rows(flat_span), []
    spans[2]["endTimeUnixNano"] = impossible
    assert_is_the_repair(only(reader.read([write("log.json", spans)], problems.append)))
    assert [(problem.fatal, "not a possible time" in problem.message) for problem in problems] == [(False, True)]


def test_a_malformed_row_costs_only_itself():
    problems = []
    assert_is_the_repair(only(reader.read([write("log.json", *rows(flat_span), {"name": "x"})], problems.append)))
    assert [problem.message for problem in problems] == [
        "log.json: record 5: malformed span record: the field 'trace_id' is missing"
    ]


def test_cloudwatch_keeps_the_content_in_log_records():
    spans = rows(flat_span)
    spans[3]["attributes"] = {"gen_ai.operation.name": "chat"}
    body = {"output": {"messages": [{"role": "assistant", "content": {"message": json.dumps([{"text": ANSWER}])}}]}}
    log = {"traceId": "job 7", "spanId": "step 3", "timeUnixNano": EPOCH * 10**9, "body": body}
    events = [{"logStreamName": "default", "message": json.dumps(row)} for row in (log, *spans)]
    assert_is_the_repair(read({"events": events, "searchedLogStreams": []}))
