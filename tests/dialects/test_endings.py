"""Runs that end on a call which hands in the answer."""

import json

import pytest

from otel_promises._formats.reader import read_document
from tests.support.chats import call, chat
from tests.support.places import SHARED, needs_shared
from tests.support.traces import PRICE, Trace, asks, only

LOOKUP = call("get_price", PRICE, item="oak shelf")


def run_of(*turns, **request):
    return only(read_document({"messages": chat("What does it cost?", LOOKUP, *turns), **request})).run


@pytest.mark.parametrize(
    "last",
    [
        call("submit", "ok", answer="74.75"),
        call("finish", "", message="It costs £74.75."),
        call("attempt_completion", "", summary="It costs £74.75."),
        call("mcp__harness__mark_task_complete", "ok"),
        call("StructuredOutput", "ok", price=74.75),
        call("final_result_Quote", "ok", price=74.75),
        call("Quote", "Returning structured response: price=74.75", price=74.75),
        call("bash", "diff", command="echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT && git diff"),
        call("bash", "diff", command="submit\n"),
    ],
    ids=lambda last: last[0][0][0],
)
def test_a_submitting_call_is_the_answer(last):
    run = run_of(last)
    assert (run.answer, run.termination) == (4, "completed")
    assert run.step(4).calls[0].arguments == last[0][0][1]


@pytest.mark.parametrize(
    "last",
    [
        call("submit_order", "ok", item="oak shelf"),
        call("complete_task", "ok", task_id="T-7"),
        call("bash", "a.py", command="grep -r submit"),
    ],
    ids=lambda last: last[0][0][0],
)
def test_another_call_leaves_the_run_incomplete(last):
    run = run_of(last)
    assert (run.answer, run.termination) == (None, "incomplete")


def test_a_definition_can_say_that_a_tool_ends_the_run():
    tools = [{"name": "Quote", "description": "The final response which ends this conversation"}]
    assert run_of(call("Quote", "ok", price=74.75), tools=tools).answer == 4


@pytest.mark.parametrize(("status", "answer"), [("unset", 4), ("error", None)])
def test_a_submission_in_spans_counts_unless_it_failed(status, answer):
    trace = Trace()
    trace.looks_up(PRICE)
    trace.model(asks("last", "submit", answer="74.75"))
    trace.tool("last", "submit", "noted", status=status)
    assert only(trace.spans).run.answer == answer


SPEC = {"name": "get_price", "description": "Look up a price."}


@pytest.mark.parametrize(
    "request_",
    [
        {"tools": [{"type": "function", "function": SPEC}]},
        {"tools": [SPEC]},
        {"functions": [SPEC]},
        {"tools": [{"functionDeclarations": [SPEC]}]},
        {"config": {"tools": [{"function_declarations": [SPEC]}]}},
        {"toolConfig": {"tools": [{"toolSpec": SPEC}]}},
    ],
)
def test_a_transcripts_tools_are_its_definitions(request_):
    assert json.loads(run_of("It costs £74.75.", **request_).tool_definitions["get_price"]) == SPEC


@needs_shared
def test_the_coding_runs_end_on_their_submission():
    for line in (SHARED / "corpus/coding/cases.jsonl").read_text().splitlines():
        messages = json.loads(line)["messages"]
        run = only(read_document(messages[:2] + messages[-2:])).run
        assert (run.termination, run.step(run.answer).message_index) == ("completed", 2)
