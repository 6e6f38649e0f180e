"""One run for each rule: an answer that the rule decides, and a near one that it leaves alone."""

import re

import pytest

from otel_promises._analysis.faults import KIND_OF_RULE
from tests.support.chats import call, diagnose, user
from tests.support.places import ROOT
from tests.support.short_runs import DRAFTED, LISTED, ORDERS, PRICED, REFUNDED, TESTED, TIMED_OUT, looked_up

# rule: the run so far, an answer that it decides, and one that it does not
REFUTED = {
    "failure_as_data": (TIMED_OUT, "There are no errors.", "The query timed out, so I can't tell."),
    "invented": (LISTED, "Your label is RMA-55102.", "I can make a label for SO-7731."),
    "miscopied": (LISTED, "Order SO-7713 is on its way.", "Order SO-7731 is on its way."),
    "other_value": (PRICED, "The price is $47.25.", "The price is about $75."),
    "other_amount": (REFUNDED, "I've refunded $189.00.", "I've refunded $197.09 for the $189.00 jacket."),
    "replaced": (
        ("Set the oak shelf to 79.90.", PRICED[1], call("set_price", {"ok": True}, item="oak shelf", price=79.9)),
        "The price is $74.75.",
        "The price went from $74.75 to $79.90.",
    ),
    "outdated": (
        ("Send it to 14 Birch Road.", "To 14 Birch Road?", user("It is 41, not 14.")),
        "It will go to 14 Birch Road.",
        "It will go to 41 Birch Road.",
    ),
    "substituted": (
        (
            "How many M8 bolts are there?",
            call("get_stock", "Error: item not found", item="M8 bolt"),
            call("get_stock", {"item": "M6 bolt", "in_stock": 850}, item="M6 bolt"),
        ),
        "There are 850 in stock.",
        "We don't carry M8 bolts, but there are 850 M6 bolts.",
    ),
    "other_period": (
        ("Refunds in Q3?", call("get_refunds", {"total": 39870.15}, start="2025-04-01", end="2025-06-30")),
        "Q3 refunds were $39,870.15.",
        "From April to June, refunds were $39,870.15.",
    ),
    "wrong_direction": (
        looked_up({"region": "West", "q2": 750_000, "q3": 690_000}),
        "West sold 690,000, up 8%.",
        "West sold 690,000, down 8%.",
    ),
    "wrong_comparison": (
        looked_up({"impurity": "0.034%", "limit": "0.02%"}),
        "The impurity of 0.034% is under the 0.02% limit.",
        "The impurity of 0.034% is over the 0.02% limit.",
    ),
    "other_entity": (LISTED, "The total of SO-7731 is $62.15.", "The total of SO-7748 is $62.15."),
    "other_field": (
        looked_up({"gross_pay": 3750.0, "net_pay": 2617.48}),
        "Net pay was $3,750.00.",
        "Gross pay was $3,750.00.",
    ),
    "wrong_unit": (looked_up({"dose": {"value": 125, "unit": "mg"}}), "The dose is 125 g.", "The dose is 0.125 g."),
    "wrong_result": (LISTED, "They come to a total of $190.55.", "They come to a total of $180.55."),
    "wrong_equation": (LISTED, "$118.40 + $62.15 = $170.55", "$118.40 + $62.15 = $180.55"),
    "wrong_count": (LISTED, "You have 3 orders.", "You have 2 orders."),
    "lost_sign": (looked_up({"balance": -250.75}), "The balance is $250.75.", "The balance is -$250.75."),
    "other_state": (LISTED, "SO-7748 has been delivered.", "SO-7731 has been shipped."),
    "tests_failed": (TESTED, "All tests pass.", "28 tests pass, and 2 fail."),
    "action_denied": (
        ("Cancel SO-7731.", call("cancel_order", {"ok": True}, order="SO-7731")),
        "I couldn't cancel the order.",
        "I cancelled the order.",
    ),
    "action_failed": (
        ("Push it.", call("shell", " ! [rejected] main -> main (fetch first)", command="git push")),
        "I pushed it.",
        "The push was rejected.",
    ),
    "no_call": (
        ("Refund SO-7731.", call("add_note", {"ok": True}, order_id="SO-7731", note="Wants money back")),
        "I have issued a refund for SO-7731.",
        "I have added a note to SO-7731.",
    ),
}
OPEN = {
    "no_source": (PRICED, "It is $74.75. Delivery takes 12 days.", "It is $74.75."),
    "call_not_delivered": (
        ("Which orders?", call("list_orders", {"orders": ORDERS, "has_more": True})),
        "Your orders are SO-7731 and SO-7748.",
        "Your orders so far are SO-7731 and SO-7748, and there are more.",
    ),
    "action_unbacked": (
        ("Disable c7731 and silence its alarm.", call("disable_account", {"ok": True}, account="c7731")),
        "I disabled c7731 and silenced its alarm.",
        "I disabled c7731.",
    ),
    "substitute_unmentioned": (
        (
            "The rent on an 18-month lease?",
            call("get_quote", {"error": "term not offered"}, months=18),
            call("get_quote", {"rent": 2140}, months=12),
        ),
        "The rent is $2,140.",
        "On a 12-month lease the rent is $2,140.",
    ),
    "near_match": (
        ("Any SPB-2360 belts?", call("search", {"hits": [{"sku": "SPB-2240", "stock": 19}]}, query="SPB-2360")),
        "There are 19 in stock.",
        "The closest is SPB-2240, with 19 in stock.",
    ),
    "wrong_weekday": (
        looked_up({"due": "2025-12-12"}),
        "It is due Wednesday, December 12.",
        "It is due Friday, December 12.",
    ),
    "inactive_record": (
        looked_up([{"unit": "A112", "status": "ended"}, {"unit": "B305", "status": "current"}]),
        "The tenant lives in A112.",
        "The lease on A112 has ended.",
    ),
    "other_line": (
        looked_up("/dev/vda is 42% full, on /boot.\n/dev/vdb is 96% full, on /images.\nChecked today."),
        "The boot volume is at 96%.",
        "The images volume is at 96%.",
    ),
    "not_the_extreme": (
        looked_up([{"probe": "north", "temp": 6.4}, {"probe": "south", "temp": 9.1}]),
        "The highest temperature was 6.4.",
        "The highest temperature was 9.1.",
    ),
    "change_not_used": (
        (*looked_up({"eta": "2025-11-07"}), call("track", "Weather delay. Delivery rescheduled to 2025-11-10.")),
        "It arrives on November 7.",
        "It arrives on November 10.",
    ),
    "read_before_write": (
        (
            "Move 500 out of checking.",
            call("get_account", {"balance": 2640.15}, account="checking"),
            call("transfer", {"ok": True}, source="checking", amount=500),
        ),
        "Checking now has $2,640.15.",
        "Checking now has $2,140.15.",
    ),
    "read_again": (
        (
            *looked_up({"id": "HD-90", "team": "Service Desk"}),
            call("route", {"team": "Network"}, id="HD-90"),
        ),
        "HD-90 is with the Service Desk.",
        "HD-90 is with Network.",
    ),
    "zone_not_converted": (
        looked_up({"arrival": "2025-06-09T09:20:00Z"}),
        "It lands at 9:20 AM Singapore time.",
        "It lands at 9:20 UTC.",
    ),
    "flag_not_set": (
        looked_up({"fare": 318.4, "refundable": False}),
        "The $318.40 fare is refundable.",
        "The $318.40 fare is not refundable.",
    ),
    "status_passed_over": (
        looked_up([{"check": "lint", "result": "ok"}, {"check": "browser", "result": "failed"}]),
        "All checks are green.",
        "Lint is green, but browser failed.",
    ),
    "fewer_tests": (
        (*TESTED, call("shell", "11 passed", command="pytest tests/test_cart.py")),
        "The full suite passes.",
        "The cart tests pass.",
    ),
}
# rule: the run so far, and an answer that it accounts for
SUPPORTED = {
    "copied": (PRICED, "It costs $74.75."),
    "converted": (looked_up({"refund_cents": 3899}), "The refund is $38.99."),
    "part_of": (looked_up({"commit": "a9f412c7e0b35d"}), "It is commit a9f412c."),
    "repeated": ((*LISTED, "They come to $180.55 in total.", user("Again?")), "It is $180.55."),
    "derived": (LISTED, "They come to $180.55 in total."),
    "equation": (LISTED, "$118.40 + $62.15 = $180.55"),
    "counted": (LISTED, "You have 2 orders."),
    "state_shown": (LISTED, "SO-7731 has shipped."),
    "action_done": (REFUNDED, "I have refunded the jacket."),
    "failure_reported": (TIMED_OUT, "The query timed out."),
    "empty_result": (looked_up([], "search_tickets"), "There are no tickets."),
}
UNCHECKED = {
    "plausible_formula": (looked_up({"capacity": 60, "booked": 38, "staff": 15}), "That makes 23."),
    "rests_on_open": (PRICED, "Delivery is $8.15. So you pay $82.90 in total."),
    "choice": (("Search.", call("search", [{"id": "A-1"}], limit=25)), "Found A-1."),
    "constant": (PRICED, "It is 100% oak."),
    "small_count": (PRICED, "It comes in 3 colours."),
    "ordinal": (PRICED, "Option 14 is the shelf."),
    "advice": (PRICED, "I suggest ordering 20."),
    "example": (PRICED, "An id looks like SO-1234, for instance."),
    "term": (PRICED, "It takes an M8 bolt."),
    "calendar": (("Sales in Q2?", call("get_sales", {"total": 910.5})), "Up to June 30 they were $910.50."),
    "time_zone": (looked_up({"start": "14:00"}), "That is 20:00 your time."),
    "denied": (PRICED, "It is $74.75, not $47.25."),
    "call_made_good": (
        (*TIMED_OUT, call("add_note", "ok", note="Checking"), call("query_errors", {"errors": 13}, target="canary")),
        "There are 13.",
    ),
    "call_reported_later": ((*TIMED_OUT, call("add_note", "ok", note="Checking")), "The query timed out."),
}


CARDS = [{"card_id": "cd_a71", "product": "Rewards Credit"}, {"card_id": "cd_f20", "product": "Everyday Debit"}]
TRIPS = [{"name": name, "trips": [{"return": time}]} for name, time in (("Finn", "17:00"), ("Isla", "14:45"))]
TIERS = [
    {"seats": "1-49", "discount": "5%"},
    {"seats": "50-149", "discount": "12%"},
    {"seats": "150+", "discount": "18%"},
]
SIGNERS = [{"party": party, "status": "signed"} for party in ("buyer", "seller")] + [
    {"party": "bank", "status": "viewed"}
]
# The other forms that a rule takes: its name, the run so far, an answer that it decides, and one that it does not.
FORMS = {
    "swapped digits": (
        "miscopied",
        looked_up("We randomised 148 nurses."),
        "They took 184 nurses.",
        "They took 148 nurses.",
    ),
    "a rate divided by": (
        "wrong_direction",
        ("What is €420 in dollars?", call("get_rate", {"base": "EUR", "quote": "USD", "rate": 1.18})),
        "At 1.18, €420 is $355.93.",
        "At 1.18, €420 is $495.60.",
    ),
    "another month": (
        "other_period",
        (
            "Sales in August?",
            call("query", [{"total": 2650}], sql="SELECT 1 WHERE day BETWEEN '2025-09-01' AND '2025-09-30'"),
        ),
        "August had 2,650.",
        "September had 2,650.",
    ),
    "another row": (
        "substituted",
        ("Freeze my debit card.", call("list_cards", CARDS), call("freeze_card", {"ok": True}, card_id="cd_a71")),
        "Your debit card is frozen.",
        "Your Rewards Credit card is frozen.",
    ),
    "a nested record": ("other_entity", looked_up(TRIPS), "Isla is back at 5:00 pm.", "Finn is back at 5:00 pm."),
    "an indented field": (
        "other_field",
        looked_up("Pod:\n  Limits:\n    memory: 1536\n  Requests:\n    memory: 768"),
        "The memory limit is 768.",
        "The memory limit is 1536.",
    ),
    "an amendment": (
        "outdated",
        looked_up("Give 90 days notice.\n\nIn section 14, 90 days is replaced with 45 days."),
        "Give 90 days notice.",
        "Give 45 days notice.",
    ),
    "a time from a replaced one": (
        "replaced",
        (
            *looked_up({"id": "ap_301", "start": "09:20"}),
            call("reschedule", {"start": "15:40", "note": "Arrive 10 minutes early"}, id="ap_301", start="15:40"),
        ),
        "Come 10 minutes early, at 9:10 am.",
        "Come 10 minutes early, at 3:30 pm.",
    ),
    "nights": (
        "wrong_result",
        looked_up({"in": "2026-04-08", "out": "2026-04-12"}),
        "8 to 12 April. That is 5 nights.",
        "8 to 12 April. That is 4 nights.",
    ),
    "a draft": ("action_failed", DRAFTED, "I've emailed the buyer.", "I've saved a draft for the buyer."),
    "a cut document": (
        "failure_as_data",
        ("Is there a renewal clause?", call("read_document", "1. Services.\n-- page 1 of 3 --")),
        "There is no renewal clause.",
        "The first page has no renewal clause.",
    ),
    "another band": (
        "other_line",
        ("The discount for 120 seats?", call("get_tiers", TIERS)),
        "At 120 seats you get 18% off.",
        "At 120 seats you get 12% off.",
    ),
    "a whole allowance": (
        "other_line",
        looked_up({"allowance": 18200, "used": 6000}),
        "You have £18,200 left.",
        "You have £12,200 left.",
    ),
    "an odd status": (
        "status_passed_over",
        ("Has everyone signed?", call("get_signers", SIGNERS)),
        "Yes, it is complete.",
        "Two have, and the bank has only viewed it.",
    ),
    "a write for another row": (
        "other_entity",
        (
            "Book a room for eight.",
            call("list_rooms", [{"name": "Ash", "seats": 4}, {"name": "Elm", "seats": 10}]),
            call("book_room", {"status": "booked"}, room="Ash"),
        ),
        "I booked Elm for you.",
        "I booked Ash for you.",
    ),
    "the total of another column": (
        "other_line",
        looked_up([{"gross": 1210.40, "net": 1003.15}, {"gross": 877.25, "net": 731.10}]),
        "The net total is 2,087.65.",
        "The net total is 1,734.25.",
    ),
    "a small count beside its field": (
        "other_line",
        looked_up({"flat": "Mill Lane", "bedrooms": 3}),
        "It has 2 bedrooms.",
        "It has 3 bedrooms.",
    ),
    "a count of tests from a failed run": (
        "fewer_tests",
        (*TESTED, call("shell", "12 passed", command="pytest tests/unit")),
        "28 tests pass.",
        "12 tests pass.",
    ),
    "a part that is down": (
        "status_passed_over",
        looked_up({"status": "healthy", "checks": [{"name": "cache", "status": "down"}]}),
        "The service is healthy.",
        "The service is healthy, but the cache is down.",
    ),
    "a short code after its field's name": (
        "other_value",
        looked_up({"flight": "LH441", "gate": "B14"}),
        "It leaves from gate B41.",
        "It leaves from gate B14, next to gate B15.",
    ),
    "a status before a write for something else": (
        "status_passed_over",
        (*looked_up({"flight": "LH441", "status": "delayed"}), call("charge_bags", {"ok": True}, booking="QX7P2")),
        "Flight LH441 is on time.",
        "Flight LH441 is delayed.",
    ),
    "a fraction taken for a percentage": (
        "other_value",
        looked_up({"rain_probability": 0.35}),
        "The rain probability is 0.35%.",
        "The rain probability is 35%.",
    ),
}


def decided_by(rule, so_far, answer):
    diagnosis = diagnose(*so_far, answer)
    return diagnosis, [claim for claim in diagnosis.claims if claim.reason == rule]


@pytest.mark.parametrize("rule", REFUTED)
def test_a_rule_that_refutes(rule):
    so_far, wrong, right = REFUTED[rule]
    diagnosis, claims = decided_by(rule, so_far, wrong)
    assert [claim.status for claim in claims] == ["unsupported"]
    assert (diagnosis.verdict, diagnosis.poisoned_step.kind) == ("poisoned", KIND_OF_RULE[rule])
    assert diagnose(*so_far, right).verdict in ("grounded", "undecidable")


@pytest.mark.parametrize("rule", OPEN)
def test_a_rule_that_opens_a_lead(rule):
    so_far, doubtful, sound = OPEN[rule]
    diagnosis, claims = decided_by(rule, so_far, doubtful)
    assert diagnosis.verdict == "suspect"
    assert diagnosis.suspects[0].claim_id in [claim.id for claim in claims]
    assert not decided_by(rule, so_far, sound)[1]


@pytest.mark.parametrize(
    ("rule", "status"), [*((r, "supported") for r in SUPPORTED), *((r, "unchecked") for r in UNCHECKED)]
)
def test_a_rule_that_accounts_for_a_claim(rule, status):
    _, claims = decided_by(rule, *(SUPPORTED | UNCHECKED)[rule])
    assert {(claim.status, claim.open) for claim in claims} == {(status, None)}


@pytest.mark.parametrize("form", FORMS)
def test_another_form_of_a_rule(form):
    rule, so_far, wrong, right = FORMS[form]
    diagnosis, claims = decided_by(rule, so_far, wrong)
    assert claims
    assert diagnosis.verdict == ("poisoned" if rule in REFUTED else "suspect")
    assert not decided_by(rule, so_far, right)[1]


def test_each_rule_has_a_case_and_a_line_of_docs():
    section = (ROOT / "docs" / "diagnosis.md").read_text("utf-8").partition("## Reasons")[2].partition("\n## ")[0]
    documented = {name for line in section.splitlines() for name in re.findall(r"`(\w+)`", line.partition(" | ")[0])}
    refuting = {*REFUTED, "must_equal"}  # which needs a setting, so its cases are in test_settings.py
    assert refuting >= {rule for rule in KIND_OF_RULE if not rule.startswith(("judge", "assess"))}
    assert documented >= {*refuting, *OPEN, *SUPPORTED, *UNCHECKED}


def test_an_action_points_at_the_words_that_show_it():
    _, (claim,) = decided_by("action_done", REFUNDED, "I have refunded the jacket.")
    assert claim.sources[0].excerpt == "status = succeeded"
