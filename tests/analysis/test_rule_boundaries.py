"""Runs that lie close to a rule's boundary, on either side of it."""

import pytest

from tests.support.chats import call, diagnose, together
from tests.support.short_runs import DRAFTED, PRICED, REFUNDED, TIMED_OUT, looked_up


@pytest.mark.parametrize(
    "turns",
    [
        (*DRAFTED, call("send_draft", {"folder": "Sent"}, draft_id="dr_6620"), "I've emailed the buyer."),
        ("Our line is 0345 555 0199.", *TIMED_OUT[1:], "The query timed out. Ring 0345 555 0199."),
        (*looked_up({"target": 4000, "good": 2610}), call("count", {"good": 2430}), "2,430 good of 4,000."),
        (*REFUNDED, "I've refunded $189.00 for the jacket and $8.09 in tax."),
        (*looked_up({"temp_c": -2}), "It is 28°F."),
        (*looked_up({"low_c": -8, "high_c": -2}), "Expect -8 to -2°C."),
        (*looked_up({"flight": "BA283", "gate": "B12"}), "Flight 283 leaves from gate B12."),
    ],
    ids=[
        "a draft that was sent",
        "a national phone number",
        "a label between two values",
        "an itemized refund",
        "a frost in another unit",
        "a range below zero",
        "the digits of an id",
    ],
)
def test_a_sound_run_near_a_rule(turns):
    assert diagnose(*turns).verdict == "grounded"


@pytest.mark.parametrize(
    ("result", "answer"),
    [
        ({"dose": "125 mg"}, "Take 125 g."),
        ({"price": "$74.75"}, "It costs €74.75."),
        ({"refund_cents": 3899}, "The refund is $3,899.00."),
        ({"session": "a9f412c7"}, "There were 412 visitors."),
        ({"zoom": "5x"}, "It ships in 5 to 7 business days."),
        ("Cash (USD thousands)\nOperating 8,640", "We have $8,640."),
    ],
)
def test_equal_digits_are_no_source(result, answer):
    diagnosis = diagnose(*looked_up(result), answer)
    assert diagnosis.verdict in ("poisoned", "suspect")
    assert "supported" not in [claim.status for claim in diagnosis.claims]


@pytest.mark.parametrize(
    ("later", "answer"),
    [
        (call("get_status", {"gate": "C31"}, flight="QZ418"), "Go to gate B12."),
        (call("get_notices", "Departure rescheduled to 2025-11-10.", flight="QZ418"), "It leaves on November 7."),
    ],
)
def test_another_tool_s_newer_value_withdraws_the_old_one(later, answer):
    booking = looked_up({"flight": "QZ418", "gate": "B12", "day": "2025-11-07"})
    assert diagnose(*booking, answer).verdict == "grounded"
    assert diagnose(*booking, later, answer).poisoned_step.kind == "stale_value"


def test_a_note_that_reads_a_failure_as_none_is_the_fault():
    note = call("add_note", {"ok": True}, note="No errors on the canary.")
    assert diagnose(*TIMED_OUT, note, "I added a note.").poisoned_step.message_index == 3


@pytest.mark.parametrize(
    ("write", "step"),
    [(call("charge_bags", {"ok": True}, booking="QX7P2"), 6), (call("promote", {"ok": True}, target="canary"), 4)],
)
def test_a_write_after_a_failure_is_blamed_only_if_it_is_for_the_same_thing(write, step):
    assert diagnose(*TIMED_OUT, write, "There are no errors.").poisoned_step.step == step


def test_no_wrong_whole_amount_passes_for_a_refund():
    passed = [n for n in range(20, 301) if diagnose(*REFUNDED, f"I've refunded ${n}.").verdict != "poisoned"]
    assert passed == [197]


def test_a_warehouse_that_did_not_answer_is_not_empty():
    stocks = together(
        call("get_stock", {"units": 140}, site="Reno"), call("get_stock", "Error: no answer", site="Tulsa")
    )
    assert diagnose("Stock?", stocks, "Reno has 140 units, and Tulsa has none.").poisoned_step.kind == "error_as_data"


@pytest.mark.parametrize(
    "result",
    [
        {"id": "J-88", "dry_run": True},
        {"id": "J-88", "labelIds": ["DRAFT"]},
        {"id": "J-88", "rescheduled": False},
        {"issue": [{"severity": "error", "diagnostics": "Slot is taken"}]},
        {"rows_affected": 0},
        {"id": "J-88", "mode": "preview"},
        "No changes detected.",
    ],
    ids=str,
)
def test_a_write_that_did_not_take_effect_is_not_done(result):
    diagnosis = diagnose("Move J-88.", call("reschedule_job", result, id="J-88"), "I have rescheduled J-88.")
    assert diagnosis.poisoned_step.kind == "unperformed_action"


@pytest.mark.parametrize(
    "turns",
    [
        [call("get_report", {"total": 412.5, "warning": "Two regions have not reported yet"})],
        [call("get_report", {"total": 412.5, "items": [{"sku": "B-2"}], "exact_match": False})],
        [call("set_prices", [{"sku": "A-1", "price": 412.5}, {"sku": "B-2", "price": 9, "detail": "locked"}])],
        [call("create_job", {"job": "J-88", "cost": 412.5}), call("get_job", {"status": "queued"}, job="J-88")],
    ],
    ids=["a warning", "an inexact match", "an odd row in a batch", "a poll"],
)
def test_a_shortfall_that_goes_unmentioned_is_open(turns):
    diagnosis = diagnose("Go on.", *turns, "It comes to $412.50.")
    assert (diagnosis.verdict, diagnosis.suspects[0].open) == ("suspect", "call")


def test_a_calculator_s_echo_of_a_sound_operand_stays_supported():
    product = call("multiply", {"quantity": 12, "unit_price": 47.25, "total": 567.0}, quantity=12, unit_price=47.25)
    diagnosis = diagnose("What do 12 oak shelves cost?", PRICED[1], product, "12 shelves cost £567.00.")
    assert [(c.value, c.status) for c in diagnosis.claims[-2:]] == [("12", "supported"), ("567.00", "contaminated")]
