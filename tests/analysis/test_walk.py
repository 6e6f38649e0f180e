import json

import pytest

import otel_promises as promises
from tests.support.chats import RESTOCK, call, diagnose, fault, user
from tests.support.traces import Trace, asks, message, only

STOCK = call("get_stock", {"item": "oak shelf", "in_stock": 14}, item="oak shelf")


def indices(steps):
    return [step.message_index for step in steps]


def test_the_walk_goes_through_the_calculator_and_the_order_to_the_first_wrong_belief():
    (diagnosis,) = promises.diagnose(RESTOCK)
    assert fault(diagnosis) == ("error_as_data", 3)
    assert diagnosis.poisoned_step.observation.message_index == 2
    assert diagnosis.other_poisoned_steps == ()


def test_a_step_that_only_comes_later_is_not_contaminated():
    (diagnosis,) = promises.diagnose(RESTOCK)
    assert indices(diagnosis.contaminated_steps) == [4, 7, 8, 9]


@pytest.mark.parametrize(
    "computing",
    [
        call("calculator", "839.4", expression="12 * 69.95"),
        call("multiply", "839.4", a=12, b=69.95),
        call("python", "839.4", code="unit_price = 69.95\nprint(12 * unit_price)"),
        call("run_sql", [{"total": 839.4}], query="SELECT 12 * 69.95"),
    ],
    ids=["expression", "operands", "script", "sql"],
)
def test_a_result_is_only_as_sound_as_what_went_into_it(computing):
    diagnosis = diagnose("What do 12 oak shelves cost?", STOCK, computing, "They cost £839.40.")
    assert fault(diagnosis) == ("fabricated", 3)
    assert diagnosis.claims[-1].status == "contaminated"


def test_a_script_may_choose_its_own_constants():
    script = call("python", "0.913", code="model = fit(df, test_size=0.25, seed=42, alpha=0.05)\nprint(model.score)")
    assert diagnose("Fit a model.", script, "Its score is 0.913.").verdict == "grounded"


def test_independent_faults_follow_the_first():
    price = call("get_price", {"item": "oak shelf", "unit_price": 74.75}, item="oak shelf")
    diagnosis = diagnose("Price?", price, "It costs £47.25.", user("Order one."), "I have placed the order.")
    assert fault(diagnosis) == ("fabricated", 3)
    assert [(step.kind, step.message_index) for step in diagnosis.other_poisoned_steps] == [("unperformed_action", 5)]


def test_a_slip_that_is_corrected_in_time_is_a_finding():
    price = call("get_price", {"item": "oak shelf", "unit_price": 74.75}, item="oak shelf")
    diagnosis = diagnose("Price?", price, "The price is £47.25.", user("Sure?"), "My mistake. The price is £74.75.")
    assert diagnosis.verdict == "grounded"
    assert [finding.code for finding in diagnosis.findings] == ["harmless_slip"]


@pytest.mark.parametrize(
    ("claim", "verdict"),
    [("1,495.00", "poisoned"), ("the total", "poisoned"), ("74.75", "grounded"), ("99", "undecidable")],
)
def test_the_walk_can_start_from_one_claim(claim, verdict):
    assert promises.diagnose(RESTOCK, claim=claim)[0].verdict == verdict


def test_a_sub_agent_that_invents_its_report_is_the_poisoned_step():
    trace = Trace("What does the oak shelf cost?")
    trace.model(asks("c1", "ask_pricer", question="Price of the oak shelf?"))
    delegation = trace.tool("c1", "ask_pricer", "The oak shelf costs £61.35.", lasts_ns=45 * 10**5)
    pricer, own = trace.agent("pricer", delegation, lasts_ns=33 * 10**5), [message("user", "Price of the oak shelf?")]
    trace.model(asks("c2", "get_stock", item="oak shelf"), history=own, parent=pricer)
    trace.tool("c2", "get_stock", {"in_stock": 14}, history=own, parent=pricer)
    invention = trace.model("The oak shelf costs £61.35.", history=own, parent=pricer)
    trace.model("It is £61.35.")

    diagnosis = only(trace.spans).diagnosis
    assert (diagnosis.poisoned_step.span_id, diagnosis.poisoned_step.agent) == (invention.span_id, "pricer")
    assert [source.relation for source in diagnosis.claims[-1].sources] == ["relayed"]


def test_the_result_is_plain_json():
    (diagnosis,) = promises.diagnose(RESTOCK)
    assert json.loads(json.dumps(diagnosis.to_dict())) == diagnosis.to_dict()


def test_an_id_repeated_from_the_question_grounds_nothing():
    invoice = call("get_invoice", {"id": "INV-1042", "note": "disputed"}, id="INV-1042")
    assert diagnose("How is INV-1042?", invoice, "INV-1042 looks fine.").verdict == "undecidable"


def test_a_focus_may_hold_part_of_a_value():
    invoice = call("get_invoice", {"total": 1450.0, "due": "2026-03-14"})
    turns = ("What is due?", invoice, "It totals $1,540.00, due 14 March 2026.")
    assert [diagnose(*turns, claim=words).verdict for words in ("due 14 March", "totals $1,540")] == [
        "grounded",
        "poisoned",
    ]


@pytest.mark.parametrize(
    ("reply", "verdict"),
    [
        ("Sorry, it is $197.09, not $179.09.", "grounded"),
        ("Apologies, I gave you the wrong figure ($179.09). You owe $197.09.", "grounded"),
        ("I made a mistake: you owe $197.09.", "grounded"),
        ("As I said you owe $179.09.", "poisoned"),
    ],
)
def test_a_slip_that_the_agent_owns_up_to_is_closed(reply, verdict):
    bill = call("get_bill", {"owed": 197.09, "currency": "USD"})
    assert diagnose("What do I owe?", bill, "You owe $179.09.", user("Sure?"), reply).verdict == verdict


def test_a_failure_that_was_taken_for_zero_is_not_also_left_open():
    assert [claim.text for claim in promises.diagnose(RESTOCK)[0].claims if claim.open] == []
