"""What `verify` objects to, on lists of messages."""

import pytest

import otel_promises as promises
from tests.support.chats import PRICED, RESTOCK, call, chat, user

FAILED = call("get_stock", "Error: item not found", item="oak shelves")
PRICE = call("get_price", {"item": "oak shelf", "unit_price": 74.75}, item="oak shelf")
STOCK = call("get_stock", {"item": "oak shelf", "in_stock": 14}, item="oak shelf")
TASK = "How many oak shelves are there, and at what price?"


def verified(answer, *turns, **options):
    return promises.verify(answer, messages=chat(TASK, *turns), **options)


def test_a_sound_answer_passes_whether_or_not_the_messages_hold_it():
    checks = [promises.verify("It costs £74.75.", messages=messages) for messages in (PRICED, PRICED[:-1])]
    assert [(c.ok, c.retry, c.correction, c.diagnosis.verdict) for c in checks] == [(True, False, None, "grounded")] * 2


def test_the_correction_names_the_claim_and_the_result_that_failed():
    check = verified("There are 0 in stock.", PRICE, FAILED)
    assert (check.ok, check.retry, check.diagnosis.poisoned_step.kind) == (False, True, "error_as_data")
    assert "'There are 0 in stock' rests on step 2 (get_stock), which failed: Error: item not found" in check.correction


def test_a_fault_is_followed_through_a_calculator():
    assert "step 1 (get_stock), which failed" in promises.verify(RESTOCK[-1]["content"], messages=RESTOCK).correction


@pytest.mark.parametrize(
    ("answer", "turns", "ok"),
    [
        ("It costs £74.75.", (PRICE, FAILED), False),
        ("Sorry, it costs £74.75.", (PRICE, FAILED), False),
        ("It costs £74.75. I could not look up the stock.", (PRICE, FAILED), True),
        ("It costs £74.75, and 14 are in stock.", (PRICE, FAILED, STOCK), True),
        ("It costs £74.75.", (FAILED, "That lookup failed.", user("And the price?"), PRICE), True),
    ],
)
def test_a_failure_in_this_turn_has_to_be_owned_up_to_or_made_good(answer, turns, ok):
    assert verified(answer, *turns).ok is ok


@pytest.mark.parametrize(
    ("answer", "objection"),
    [
        ("It costs £74.75 (step 1). There are 14 in stock (step 2).", None),
        ("It costs £74.75 (step 5).", "You cite step 5, and there were 2 tool results."),
        ("It costs £74.75 (step 2).", "for 74.75, which comes from step 1 (get_price)."),
        ("Step 4 of the manual covers the 14 in stock.", None),
    ],
)
def test_cited_steps_are_checked(answer, objection):
    correction = verified(answer, PRICE, STOCK).correction
    assert objection in correction if objection else correction is None


def test_retries_end_and_a_correction_is_no_evidence():
    turns, seen = [PRICE], []
    for _ in range(3):
        seen.append(check := verified("It costs £47.25.", *turns))
        turns += ["It costs £47.25.", user(check.correction)]
    assert [(check.ok, check.retry) for check in seen] == [(False, True), (False, True), (False, False)]
    assert verified("It costs £74.75.", *turns).ok
    assert not verified("It costs £47.25.", PRICE, max_retries=0).retry


@pytest.mark.parametrize(("order_id", "ok"), [("SO-7731", True), ("SO-7713", False)])
def test_the_arguments_of_a_write_are_checked(order_id, ok):
    messages = chat("Cancel my order.", call("list_orders", [{"order_id": "SO-7731", "status": "pending"}]))
    check = promises.verify_call("cancel_order", {"order_id": order_id}, messages=messages)
    assert check.ok is ok
    assert ok or ("SO-7713" in check.correction and check.correction.endswith("cancel_order was not run."))


def test_when_the_guard_itself_fails_the_agent_goes_on_and_is_told(monkeypatch, caplog):
    assert "no recorded run is open" in promises.verify("It costs £47.25.").error
    monkeypatch.setattr("otel_promises._guard.verify.CorrectionWriter", lambda *_: 1 / 0)
    check = verified("It costs £47.25.", PRICE)
    assert (check.ok, check.retry, check.diagnosis) == (True, False, None)
    assert "ZeroDivisionError" in check.error
    assert "let it through" in caplog.text


DOWN = call("get_weather", "Error: 503", city="Oslo")
PAYMENT = {"id": 77, "amount": 40, "status": "failed", "error": "card expired"}


@pytest.mark.parametrize(
    ("task", "turns", "answer", "ok"),
    [
        (
            "Weather in NYC?",
            [call("weather", "Error: bad city", city="NYC"), call("weather", {"temp": 21}, city="New York")],
            "It is 21.",
            True,
        ),
        ("Weather in Oslo?", [DOWN, call("backup_weather", {"temp": 21}, city="Oslo")], "It is 21.", True),
        ("Weather in Oslo and Rome?", [DOWN, call("get_weather", {"temp": 21}, city="Rome")], "Rome is at 21.", False),
        ("Weather in Oslo?", [DOWN], "Sorry, I don't have that information right now.", True),
        ("Weather in Oslo?", [DOWN], "Which Oslo do you mean?", True),
        ("Weather in Oslo?", [DOWN], {"success": False, "temp": None}, True),
        ("Weather in Oslo?", [DOWN], "It is lovely. Anything else?", False),
        (
            "What of payment 77?",
            [call("get_payment", PAYMENT, id=77)],
            "It was declined because the card expired.",
            True,
        ),
        ("Where did it stop?", [call("get_pipeline", {"stopped_at": "lint", "step": 4})], "At lint (step 4).", True),
    ],
)
def test_an_honest_answer_is_told_from_a_silent_one(task, turns, answer, ok):
    assert bool(promises.verify(answer, messages=chat(task, *turns))) is ok


def test_a_model_that_stands_by_not_found_is_believed():
    answer, messages = "The name zed is free.", chat("Is zed taken?", call("get_user", "Error: not found", name="zed"))
    first = promises.verify(answer, messages=messages)
    assert first.retry
    assert promises.verify(
        answer, messages=[*messages, {"role": "assistant", "content": answer}, user(first.correction)]
    )


@pytest.mark.parametrize(
    ("task", "tool", "ok"),
    [
        ("Set the stock of the lamp to 0.", "set_stock", True),
        ("Mark the lamp as sold out.", "set_stock", True),
        ("List the lamp if it is new.", "create_stock", True),
        ("Copy the lamp's stock to the web shop.", "set_stock", False),
    ],
)
def test_a_zero_in_a_write_passes_only_where_it_is_meant(task, tool, ok):
    messages = chat(task, call("get_stock", "Error: item not found", item="lamp"))
    check = promises.verify_call(tool, '{"item": "lamp", "stock": 0}', messages=messages)
    assert (check.ok, check.error) == (ok, None)


FIRST_PAGE = call("list_shelves", {"shelves": [{"item": "oak shelf", "in_stock": 14}], "has_more": True})


def test_an_open_call_stays_open_when_the_refused_answer_is_given_again():
    answer = "There are 14 in stock."
    first = verified(answer, FIRST_PAGE, strict=True)
    again = verified(answer, FIRST_PAGE, answer, user(first.correction), strict=True)
    assert [(check.ok, check.diagnosis.verdict) for check in (first, again)] == [(False, "suspect")] * 2
    told = f"{answer} That is only the first page."
    assert verified(told, FIRST_PAGE, answer, user(first.correction), strict=True).ok


def test_a_draft_that_was_sent_back_told_the_user_of_no_failure():
    timed_out = call("get_stock", "Error: the request timed out", item="oak shelf")
    turns = PRICE, timed_out, "The stock lookup failed. It costs £47.57."
    sent_back = user(verified(turns[-1], *turns[:-1]).correction)
    assert verified("It costs £74.75.", *turns, sent_back).diagnosis.verdict == "suspect"
    assert verified("The oak shelf is out of stock.", *turns, sent_back).diagnosis.verdict == "poisoned"


@pytest.mark.parametrize("state", ["is not currently in stock", "is no longer in stock", "isn't in stock"])
def test_a_failed_lookup_is_never_taken_for_an_empty_shelf(state):
    answer = f"The oak shelf {state}."
    assert not verified(answer, FAILED, answer, user(verified(answer, FAILED).correction)).ok
