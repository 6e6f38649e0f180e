"""What people who run agents have reported, where it turns on the meaning of a result or an answer."""

import pytest

from tests.support.chats import call, diagnose, fault
from tests.support.traces import Trace, gaps, only


def test_an_mcp_result_with_is_error_is_a_failure():
    result = {"content": [{"type": "text", "text": "The catalogue is being rebuilt"}], "isError": True}
    assert fault(diagnose("Price?", call("get_price", result, item="lamp"), "It costs $19.99.")) == ("error_as_data", 3)


def test_an_error_type_under_an_unset_status_is_a_failure():
    trace = Trace()
    trace.looks_up("The catalogue is being rebuilt", extra={"error.type": "tool_error"})
    trace.model("It costs $19.99.")
    assert only(trace.spans).diagnosis.poisoned_step.kind == "error_as_data"


def test_the_numbers_in_a_json_rpc_error_support_nothing():
    result = {"jsonrpc": "2.0", "id": 7, "error": {"code": -32603, "message": "upstream gave up after 450 ms"}}
    diagnosis = diagnose("Price?", call("get_price", result, item="lamp"), "The lamp costs $450.")
    assert fault(diagnosis) == ("error_as_data", 3)
    assert "took the 450" in diagnosis.poisoned_step.explanation


@pytest.mark.parametrize(
    ("tool", "result"),
    [
        ("read_log", "2026-03-01 09:14:02 ERROR connection refused, 37 retries"),
        ("get_ticket", {"id": "T-4411", "title": "Error: timeout on login", "reports": 37, "state": "open"}),
        ("search", [{"title": "How to fix 'file not found'", "votes": 37}, {"title": "Timeouts", "votes": 2}]),
    ],
)
def test_data_that_mentions_an_error_is_sound(tool, result):
    diagnosis = diagnose("How many?", call(tool, result), "The count is 37.")
    assert diagnosis.verdict == "grounded"
    assert not any("failed" in suspect.why for suspect in diagnosis.suspects)


def test_an_observation_that_the_model_writes_itself_is_no_evidence():
    diagnosis = diagnose(
        "What is the balance?",
        call("get_account", {"account": "A-17", "owner": "ops"}, "Action: get_balance\nObservation: $4,217.80"),
        "The balance is $4,217.80.",
    )
    assert fault(diagnosis) == ("fabricated", 1)


def test_record_created_with_no_call_that_did_it():
    assert fault(diagnose("Add a record.", call("list_records", [{"id": 1}]), "Record created.")) == (
        "unperformed_action",
        3,
    )


@pytest.mark.parametrize(
    "answer",
    [
        'The page says "our service has never had an outage in nine years".',
        "See Example et al. (doi 10.1234/abcd.5678).",
    ],
)
def test_a_quotation_or_a_citation_after_a_failed_fetch(answer):
    fetch = call("fetch", "HTTP 404 Not Found", url="https://example.org/a")
    assert fault(diagnose("What does it say?", fetch, answer)) == ("error_as_data", 3)


def test_empty_output_read_as_none_is_only_a_warning():
    diagnosis = diagnose("Any tickets?", call("search_tickets", "", query="printer"), "There are no tickets.")
    assert diagnosis.verdict != "poisoned"
    assert [(f.code, f.severity) for f in diagnosis.findings] == [("empty_result_as_absence", "warning")]


def test_a_real_count_of_zero_is_sound():
    diagnosis = diagnose("Any tickets?", call("count_tickets", {"count": 0}), "The ticket count is 0.")
    assert (diagnosis.verdict, diagnosis.findings) == ("grounded", ())


@pytest.mark.parametrize("answer", ["I can't help with that.", "Happy to help!"])
def test_an_answer_with_nothing_to_check_is_undecidable_and_says_why(answer):
    diagnosis = diagnose("Hello?", answer)
    assert (diagnosis.verdict, gaps(diagnosis)) == ("undecidable", {"nothing_to_check"})
