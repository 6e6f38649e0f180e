"""Valid OTLP that keeps its content outside the GenAI attributes."""

import json
from dataclasses import replace

import pytest

from otel_promises._model.span import Event, LogRecord, Origin
from tests.support.chats import call, chat
from tests.support.commands import json_lines, run
from tests.support.logs import ANSWER, ARGUMENTS, RESULT, TASK, assert_is_the_repair
from tests.support.traces import Trace, asks, message, only, saved

MESSAGES = chat(TASK, call("get_repair", RESULT, **ARGUMENTS), ANSWER)
CHAT = {"gen_ai.operation.name": "chat"}


def spans_of(model, tool):
    """`model` and `tool` give a span's fields from its input and output."""
    trace = Trace()
    for fields in (model(MESSAGES[:1], MESSAGES[1]), tool(ARGUMENTS, RESULT), model(MESSAGES[:3], MESSAGES[3])):
        trace.add(fields.pop("name", "get_repair"), **fields)
    return trace.spans


def pair(keys, more):
    return lambda *values: {"attributes": dict(zip(keys, map(json.dumps, values), strict=True)) | more}


LANGFUSE, MLFLOW = (
    ("langfuse.observation.input", "langfuse.observation.output"),
    ("mlflow.spanInputs", "mlflow.spanOutputs"),
)
LOGFIRE = {"logfire.msg_template": "Function: {name}", "name": "get_repair"}


@pytest.mark.parametrize(
    ("model", "tool"),
    [
        (
            pair(LANGFUSE, {"langfuse.observation.type": "generation"}),
            pair(LANGFUSE, {"langfuse.observation.type": "tool"}),
        ),
        (
            pair(LANGFUSE, {"langfuse.observation.model.name": "m"}),
            pair(LANGFUSE, {"langfuse.observation.type": "span"}),
        ),
        (pair(MLFLOW, {"mlflow.spanType": '"LLM"'}), pair(MLFLOW, {"mlflow.spanType": '"TOOL"'})),
        (pair(("input", "output"), CHAT | {"logfire.msg_template": "Chat"}), pair(("input", "output"), LOGFIRE)),
    ],
    ids=["Langfuse", "Langfuse with no types", "MLflow", "Logfire"],
)
def test_whole_inputs_and_outputs(model, tool):
    assert_is_the_repair(only(spans_of(model, tool)))


def test_spring_ai():
    def model(history, reply):
        texts = [m["content"] if m["role"] == "user" else "" for m in history]
        content = {
            "gen_ai.prompt": json.dumps(["Be brief.", *texts]),
            "gen_ai.completion": json.dumps([reply["content"]]),
        }
        return {"attributes": CHAT | content}

    marks = {"gen_ai.operation.name": "framework", "spring.ai.kind": "tool_call"}
    keys = ("spring.ai.tool.call.arguments", "spring.ai.tool.call.result")
    assert_is_the_repair(only(spans_of(model, pair(keys, marks | {"spring.ai.tool.definition.name": "get_repair"}))))


def test_monocle():
    def fields(kind, given, returned):
        events = (Event("data.input", 0, {"input": given}), Event("data.output", 0, {"response": returned}))
        return {"attributes": {"span.type": kind, "entity.1.name": "get_repair"}, "events": events}

    def write(m):
        calls = [{"tool_name": "get_repair", "tool_arguments": json.dumps(ARGUMENTS)} for _ in m.get("tool_calls", ())]
        return json.dumps({m["role"]: calls or m["content"]})

    spans = spans_of(
        lambda history, reply: fields("inference", list(map(write, history)), write(reply)),
        lambda arguments, result: fields("agentic.tool.invocation", [str(arguments)], result),
    )
    assert_is_the_repair(only(spans))


def rootless(spans):
    return [replace(span, trace_id=f"{n:032x}", parent_span_id=None) for n, span in enumerate(spans[1:], 1)]


def test_a_litellm_loop_with_no_root_span_is_one_run():
    def model(history, reply):
        function = reply.get("tool_calls", [{}])[0].get("function", {})
        content = {f"gen_ai.completion.0.function_call.{key}": value for key, value in function.items()}
        content["gen_ai.output.messages"] = json.dumps([message("assistant", *filter(None, [reply["content"]]))])
        return {"attributes": CHAT | content | {"gen_ai.input.messages": json.dumps(history)}}

    assert_is_the_repair(only(rootless(spans_of(model, lambda *_: {"attributes": {}}))))


def test_gemini_cli_has_a_trace_for_each_call_and_a_message_for_each_chunk():
    asked = {"role": "model", "parts": [{"functionCall": {"name": "get_repair", "args": ARGUMENTS, "id": "c1"}}]}
    shown = {"functionResponse": {"name": "get_repair", "id": "c1", "response": {"output": RESULT}}}
    history = [{"role": "user", "parts": [{"text": TASK}]}, asked, {"role": "user", "parts": [shown]}]
    chunks = [{"role": "model", "parts": [{"text": text}]} for text in (ANSWER[:2], ANSWER[2:])]
    keys, trace = ("gen_ai.input.messages", "gen_ai.output.messages"), Trace()
    model = pair(keys, {"gen_ai.operation.name": "llm_call"})
    tool = {
        "gen_ai.operation.name": "tool_call",
        "gen_ai.tool.name": "get_repair",
        "gen_ai.tool.call_id": "get_repair__c1",
    }
    trace.add("llm_call", **model(history[:1], json.loads(json.dumps([asked]).replace("c1", "get_repair__c1"))))
    trace.add("schedule_tool_calls", {"gen_ai.operation.name": "schedule_tool_calls"})
    trace.add("tool_call", **pair(keys, tool)({"args": ARGUMENTS}, {"response": {"responseParts": [shown]}}))
    trace.add("llm_call", **model(history, chunks))
    spans = rootless(trace.spans)
    spans[2] = replace(spans[2], trace_id=spans[1].trace_id, parent_span_id=spans[1].span_id)
    assert_is_the_repair(only(spans))


def claude_code(sequence=1):
    trace = Trace()
    turn = {"span.type": "interaction", "user_prompt": TASK, "interaction.sequence": sequence, "session.id": "s-1"}
    trace.change(trace.root, without=trace.root.attributes, attributes=turn, name="claude_code.interaction")
    trace.add("claude_code.llm_request", {"span.type": "llm_request", "stop_reason": "tool_use"})
    output = (Event("tool.output", 0, {"output": RESULT}),)
    trace.add("claude_code.tool", {"span.type": "tool", "tool_name": "get_repair", "tool_use_id": "t1"}, events=output)
    last = trace.add("claude_code.llm_request", {"span.type": "llm_request", "stop_reason": "end_turn"})
    logged = [
        {"event.name": "tool_result", "tool_use_id": "t1", "success": "true", "tool_input": json.dumps(ARGUMENTS)},
        {"event.name": "assistant_response", "response": ANSWER},
    ]
    return [*trace.spans, *(LogRecord(trace.id, trace.root.span_id, "", last.end_ns, attributes=a) for a in logged)]


def test_claude_code_logs_its_replies_under_the_turn():
    assert_is_the_repair(only(claude_code()))
    assert [gap.code for gap in only(claude_code(sequence=2)).run.gaps] == ["history_elsewhere"]


@pytest.mark.parametrize(
    ("arguments", "copied", "name"),
    [({"coworker": "clerk"}, {}, "clerk"), ({}, {}, "delegate"), ({}, {"gen_ai.agent.name": "shop"}, "delegate")],
)
def test_a_sub_agent_with_no_name_is_named_by_its_call(arguments, copied, name):
    trace = Trace()
    trace.model(asks("c1", "delegate", **arguments))
    tool = trace.tool("c1", "delegate", ANSWER, arguments, extra=copied, lasts_ns=15 * 10**5)
    trace.change(trace.model(ANSWER, history=[message("user", TASK)], parent=tool), attributes=copied)
    trace.model(ANSWER)
    assert [step.agent for step in only(trace.spans).run.steps if step.role == "model"] == ["shop", name, "shop"]


def test_langgraphs_agent_node_takes_the_graphs_name():
    trace = Trace()
    trace.change(trace.root, trace.root.attributes, {"openinference.span.kind": "CHAIN"}, name="support")
    trace.model("Hello.", parent=trace.add("agent", {"openinference.span.kind": "AGENT"}, lasts_ns=10**7))
    assert only(trace.spans).run.agent == "support"


def test_doctor_says_that_unknown_spans_hold_model_calls():
    trace = Trace()
    trace.add("ask", {"acme.request": json.dumps(MESSAGES), "acme.output_tokens": 7})
    text = run("doctor", saved(trace.spans[1:])).stdout
    assert ("1 model call not read" in text, "acme.request" in text, "instrumentation (" in text) == (True, True, False)
    assert json_lines("doctor", "trace.json")[0]["unread_model_calls"] == 1
    assert "Add your framework's" in run("doctor", saved([Trace().add("GET /", {"device.model": "X"})])).stdout


@pytest.mark.parametrize("scope", ["opentelemetry.instrumentation.genai.openai", "opentelemetry.util.genai.handler"])
def test_doctor_gives_the_setting_that_the_official_packages_read(scope):
    (entry,) = json_lines("doctor", saved([Trace().add("chat", CHAT, origin=Origin({}, scope), parent_span_id=None)]))
    assert entry["gaps"][0]["fix"].endswith("CAPTURE_MESSAGE_CONTENT=SPAN_ONLY")
