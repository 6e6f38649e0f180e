"""Tools that the provider runs, and history that it keeps."""

import pytest

from tests.support.logs import ANSWER, ARGUMENTS, RESULT, TASK, assert_is_the_repair
from tests.support.traces import PRICE, Trace, message, only


def hosted(**body):
    return {
        "type": "server_tool_call",
        "id": "h1",
        "name": "get_repair",
        "server_tool_call": {"arguments": ARGUMENTS} | body,
    }


def response(call_id="h1", **body):
    return {"type": "server_tool_call_response", "id": call_id, "server_tool_call_response": {"type": "mcp"} | body}


def answered(*parts):
    trace = Trace(TASK)
    trace.model(*parts, ANSWER)
    return only(trace.spans)


@pytest.mark.parametrize(
    "parts",
    [
        [hosted(output=RESULT)],
        [hosted(), response(content=RESULT)],
        [hosted(), response(None, result=RESULT)],
        [hosted(), response(content=[{"type": "text", "text": RESULT}], is_error=False)],
    ],
    ids=["in the call", "in a response", "in a response with no id", "in blocks"],
)
def test_a_hosted_tools_result_is_evidence(parts):
    assert_is_the_repair(answered(*parts))


@pytest.mark.parametrize(
    "parts", [[hosted(error="Not found", status="failed")], [hosted(), response(content={"error_code": "Not found"})]]
)
def test_a_hosted_tool_can_fail(parts):
    step = answered(*parts).run.step(3)
    assert (step.text, step.error, step.caller) == ("Not found", "error", 2)


@pytest.mark.parametrize(
    ("parts", "gap"),
    [
        ([hosted(status="completed")], "result_missing"),
        ([hosted(), response(content=[{"title": "Repairs", "encrypted_content": "Zm9v"}])], "content_not_text"),
    ],
)
def test_a_hosted_result_that_is_not_recorded_is_a_gap(parts, gap):
    run, diagnosis = answered(*parts)
    assert ([gap.code for gap in run.gaps], diagnosis.verdict) == ([gap], "undecidable")


def priced(marks, last_prompt=slice(None)):
    trace = Trace()
    trace.looks_up(PRICE)
    trace.change(trace.spans[1], attributes=marks)
    trace.model("It costs £47.25.", history=trace.history[last_prompt])
    return only(trace.spans)


@pytest.mark.parametrize(
    ("marks", "last_prompt"),
    [
        ({"gen_ai.conversation.compacted": True}, slice(None)),
        ({"gen_ai.conversation.id": "conv_1", "openai.api.type": "responses"}, slice(None)),
        ({}, slice(2, None)),
    ],
    ids=["compacted", "a conversation at the provider", "a prompt that starts at a result"],
)
def test_history_that_the_trace_lacks_is_a_gap(marks, last_prompt):
    run, diagnosis = priced(marks, last_prompt)
    assert ([gap.code for gap in run.gaps], diagnosis.verdict) == (["history_elsewhere"], "undecidable")


@pytest.mark.parametrize(("tokens", "gaps"), [(20, []), (900, ["history_elsewhere"])])
def test_more_input_tokens_than_the_prompt_can_hold_show_unseen_history(tokens, gaps):
    trace = Trace("How much again?")
    trace.change(trace.model(ANSWER), attributes={"openai.api.type": "responses", "gen_ai.usage.input_tokens": tokens})
    assert [gap.code for gap in only(trace.spans).run.gaps] == gaps


def test_a_frameworks_own_session_id_hides_nothing():
    assert priced({"gen_ai.conversation.id": "session-7"}).diagnosis.verdict == "poisoned"


def test_a_summary_in_a_prompt_is_no_evidence():
    trace = Trace(TASK)
    trace.history.insert(0, message("assistant", {"type": "compaction", "content": ANSWER}))
    trace.model(ANSWER)
    run, diagnosis = only(trace.spans)
    assert [(step.role, step.inherited, step.relays) for step in run.steps[:2]] == [
        ("model", True, None),
        ("user", True, 1),
    ]
    assert [claim.status for claim in diagnosis.claims if str(claim.value) == "39.75"].count("supported") == 0
