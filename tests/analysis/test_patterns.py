"""Each pattern, beside a near miss that must not fire."""

import pytest

from otel_promises._analysis.findings.catalogue import FIXES
from otel_promises._model.span import Event
from tests.support.chats import call, diagnose, together
from tests.support.traces import Trace, asks, only, priced

STATUS = call("get_status", {"state": "queued"}, job="J-1")
REFUND = call("refund_order", {"ok": True}, order="SO-1")
QUARTERS = call("get_sales", [{"quarter": "Q3", "sales": 4120}, {"quarter": "Q4", "sales": 3875}])
BAD_COLUMN = call("run_sql", "OperationalError: no such column: amt", query="SELECT amt FROM orders")
PAGE = call("list_tickets", {"tickets": ["T-11", "T-12"], "has_more": True})
DOWN = call("get_rate", "Error: upstream is down", pair="EURUSD")


def chat(*turns, task="Go on."):
    return lambda: diagnose(task, *turns)


def failing(message, **arguments):
    return chat(call("get_rate", message, **arguments), "I could not get the rate.")


def garbled(arguments):
    def run():
        trace = Trace()
        trace.model({"type": "tool_call", "id": "c1", "name": "get_price", "arguments": arguments})
        trace.tool("c1", "get_price", "Error")
        trace.model("Sorry, that failed.")
        return only(trace.spans).diagnosis

    return run


def ended_by(message):
    def run():
        trace = priced()
        trace.change(trace.root, status="error", status_message=message)
        return only(trace.spans).diagnosis

    return run


def resumed(second_order):
    def run():
        trace = Trace("Refund it.")
        for call_id, order in (("c1", "SO-1"), ("c2", second_order)):
            trace.model(asks(call_id, "refund_order", order=order))
            trace.tool(call_id, "refund_order", {"ok": True})
            waiting = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "ask_approval"}
            if call_id == "c1":
                trace.add(
                    "ask",
                    waiting,
                    status="error",
                    events=(Event("exception", 0, {"exception.type": "GraphInterrupt"}),),
                )
        trace.model("Done.")
        return only(trace.spans).diagnosis

    return run


def prices(first, second):
    lamp, desk = (
        call("get_price", {"item": given}, item=asked) for asked, given in (("lamp", first), ("desk", second))
    )
    return chat(together(lamp, desk), "Both are listed.")


CASES = {
    "acted_before_looking": (
        chat(BAD_COLUMN, "That failed."),
        chat(call("get_schema", "orders(id, amt)"), BAD_COLUMN, "That failed."),
    ),
    "premature_conclusion": (
        chat(PAGE, "Those are all your tickets."),
        chat(PAGE, "Those are the first of all your tickets."),
    ),
    "distractor_data": (
        chat(QUARTERS, "Total sales in Q4 were 7,995.", task="What were Q4 sales?"),
        chat(QUARTERS, "Sales in Q4 were 3,875, down 245.", task="What were Q4 sales?"),
    ),
    "loop": (chat(STATUS, STATUS, STATUS, "It is queued."), chat(STATUS, STATUS, "It is queued.")),
    "runaway_output": (chat("I will fix the join. " * 25), chat("I will fix the join. " * 3)),
    "malformed_call": (garbled('{"item": "lamp'), garbled('{"item": "lamp"}')),
    "placeholder_value": (
        chat(call("send_mail", "ok", to="<your email>"), "Sent."),
        chat("Set `API_KEY=<your key>` first."),
    ),
    "budget_exhausted": (ended_by("UsageLimitExceeded: the total tokens limit of 900"), ended_by("KeyError: 'x'")),
    "policy_denial": (
        failing("PermissionError: access denied"),
        chat(call("get_log", "09:14:02 access denied"), "Read."),
    ),
    "unknown_tool": (failing("Error: unknown tool: get_rate"), failing("Error: unknown currency")),
    "unparsable_arguments": (
        failing("Error: 1 validation error for get_rate", pair=7),
        failing("Error: no data", pair=7),
    ),
    "rate_limited": (failing("HTTP 429 Too Many Requests"), chat(call("get_plan", {"rate_limit": 429}), "Read.")),
    "timeout": (failing("TimeoutError: after 5 s"), chat(call("get_plan", {"timeout_seconds": 5}), "Read.")),
    "retries_exhausted": (chat(DOWN, DOWN, DOWN, "It is down."), chat(DOWN, DOWN, "It is down.")),
    "announced_call": (chat("Let me check the stock for you."), chat("Let me know if I should check the stock.")),
    "duplicate_call": (
        chat(REFUND, REFUND, "Done."),
        chat(REFUND, call("refund_order", {"ok": True}, order="SO-2"), "Done."),
    ),
    "empty_arguments": (
        failing("TypeError: missing 1 required argument"),
        chat(call("get_time", "09:00"), "It is 09:00."),
    ),
    "mispaired_results": (prices("desk", "lamp"), prices("lamp", "desk")),
    "repeated_after_resume": (resumed("SO-1"), resumed("SO-2")),
    "silent_agent": (chat(STATUS, ""), chat(STATUS, "Queued.")),
}


@pytest.mark.parametrize("code", FIXES)
def test_a_pattern_fires_and_its_near_miss_does_not(code):
    fires, near_miss = CASES[code]
    assert [finding.fix for finding in fires().findings if finding.code == code] == [FIXES[code]]
    assert code not in {finding.code for finding in near_miss().findings}


@pytest.mark.parametrize(
    ("message", "budget"),
    [
        ("MaxTurnsExceeded: max turns (10)", "iterations"),
        ("BudgetExceeded: cost over $5", "money"),
        ("BudgetExceeded: time", "time"),
    ],
)
def test_an_exhausted_budget_is_named(message, budget):
    assert f"budget of {budget}" in ended_by(message)().findings[0].message


def test_a_failure_that_a_retry_mends_is_only_information():
    limited = call("get_rate", "HTTP 429 Too Many Requests", pair="EURUSD")
    diagnosis = diagnose("Rate?", limited, call("get_rate", {"rate": 1.0834}, pair="EURUSD"), "It is 1.0834.")
    assert [(finding.code, finding.severity) for finding in diagnosis.findings] == [("rate_limited", "info")]
    assert [step.recovered for step in diagnosis.failed_steps] == [True]


def test_verdict_termination_coverage_and_stop_reason_stay_apart():
    trace = priced("It costs £47.25, and about 3 weeks")
    trace.change(trace.spans[-1], attributes={"gen_ai.response.finish_reasons": ["length"]})
    diagnosis = only(trace.spans).diagnosis
    assert (diagnosis.verdict, diagnosis.termination, diagnosis.stop_reason) == ("poisoned", "budget", "length")
    assert (diagnosis.coverage.checked, diagnosis.coverage.claims) == (1, 2)
