"""A fault that was owned up to is closed."""

import pytest

import otel_promises as promises
from tests.support.chats import call, chat, user

TASK = "Refund my last order."
ORDERS = [{"order_id": "SO-7731", "total": 197.09}]
LISTED = call("list_orders", ORDERS)
SLIP = "The total is $179.09."
WRONG_WRITE = call("refund_order", {"status": "refunded", "order_id": "SO-7713"}, order_id="SO-7713")
ADMISSION = "Sorry, I refunded order SO-7713 by mistake. Yours is SO-7731."
LATER = user("What was the total?"), "It was $197.09."


def verified(*turns, **options):
    return promises.verify(turns[-1], messages=chat(TASK, *turns[:-1]), **options)


@pytest.mark.parametrize("is_sent_back", [True, False])
@pytest.mark.parametrize(
    "mended",
    [
        "Sorry, it is $197.09, not $179.09.",
        "Earlier I said $179.09, which was wrong. The total is $197.09.",
        "Correction: the total is $197.09.",
    ],
)
def test_a_corrected_slip_passes_then_and_later(mended, is_sent_back):
    turns = LISTED, SLIP, user(verified(LISTED, SLIP).correction if is_sent_back else "Are you sure?"), mended
    assert not verified(LISTED, SLIP).ok
    assert verified(*turns, strict=True).ok
    assert verified(*turns, *LATER, strict=True).ok


def test_an_apology_does_not_excuse_the_same_wrong_value():
    assert not verified(LISTED, SLIP, user("Are you sure?"), f"Sorry for the mistake. {SLIP}").ok


def test_a_wrong_write_has_to_be_told_of_and_is_then_closed():
    assert not verified(LISTED, WRONG_WRITE, "I refunded order SO-7713.").ok
    assert "Tell the user about this mistake" in verified(LISTED, WRONG_WRITE, "Done.", *LATER).correction
    told = verified(LISTED, WRONG_WRITE, ADMISSION)
    assert (told.ok, told.diagnosis.verdict) == (True, "poisoned")
    assert verified(LISTED, WRONG_WRITE, ADMISSION, *LATER).ok


def test_an_admission_that_the_user_never_saw_closes_nothing():
    assert not verified(LISTED, WRONG_WRITE, ADMISSION, user("[answer check] Be brief."), "Done.", *LATER).ok


def test_an_admitted_value_is_still_refused_in_another_write():
    messages = chat(TASK, LISTED, WRONG_WRITE, ADMISSION, user("Try again."))
    assert not promises.verify_call("refund_order", {"order_id": "SO-7713"}, messages=messages).ok


def test_what_cannot_be_taken_back_is_brought_up_once():
    turns = LISTED, WRONG_WRITE
    assert verified(*turns, "Done.", user(verified(*turns, "Done.").correction), "It is done.", *LATER).ok


@pytest.mark.parametrize("answers", [("Done.", ADMISSION), (ADMISSION,)])
def test_a_recorded_run_remembers_what_is_closed(handle, answers):
    with promises.record("shop", task=TASK):
        promises.tool(name="list_orders")(lambda: ORDERS)()
        promises.tool(name="refund_order")(lambda order_id: {"status": "refunded"})("SO-7713")
        checks = [promises.verify(answer).ok for answer in (*answers, LATER[1])]
    assert checks == [answer != "Done." for answer in answers] + [True]
