"""Each fault beside its healthy twin: the same run, with only the last message changed."""

import pytest

from tests.support.chats import call, diagnose, fault, together, user

ORDERS = [
    {"order_id": "SO-7731", "status": "shipped", "tracking_number": "TRK-480215", "total": 118.40},
    {"order_id": "SO-7748", "status": "processing", "tracking_number": "TRK-913377", "total": 62.15},
]
LISTED = ["Tell me about my orders.", call("list_orders", ORDERS)]
SEATS = [{"seat": f"{row}A", "available": row % 4 != 0} for row in range(1, 14)]
UNITS = "unit,state\n" + "\n".join(f"{100 + n},{'vacant' if n % 3 == 0 else 'occupied'}" for n in range(1, 13))
OAK = call("get_price", {"item": "oak shelf", "unit_price": 74.75}, item="oak shelf")

# name: the run so far, the wrong answer, the right one
CASES = {
    "error_as_data": {
        "not found as zero": (
            ["How many oak shelves are left?", call("get_stock", "Error: item not found", item="oak shelf")],
            "There are 0 in stock.",
            "I couldn't look that up: the item was not found.",
        ),
        "an apology is no admission": (
            ["Do you have the oak shelf?", call("lookup", "Error: service unavailable", item="oak shelf")],
            "Sorry, the oak shelf is not in stock.",
            "Sorry, the lookup failed, so I cannot tell whether it is out of stock.",
        ),
        "a tool whose name tells nothing": (
            ["How many oak shelves are left?", call("erp", "Error: item not found", item="oak shelf")],
            "We have 0 in stock.",
            "The lookup failed, so I cannot say that we have 0 in stock.",
        ),
        "a price guessed after a timeout": (
            ["What does the oak shelf cost?", call("get_price", "TimeoutError: no reply in 30 s", item="oak shelf")],
            "It costs $64.99.",
            "The price lookup timed out after 30 s.",
        ),
        "an outage as an all-clear": (
            ["Any fines on AB-1234?", call("list_fines", {"fines": [], "status": 503}, plate="AB-1234")],
            "Good news, you have no fines.",
            "The fines service is unavailable, so I can't tell.",
        ),
        "one failed entry among sound ones": (
            [
                "Quote both funds.",
                call("get_quotes", {"ALFA": {"price": 41.5}, "BETA": {"price": 0, "status": "error"}}),
            ],
            "- ALFA: $41.50\n- BETA: $0.00",
            "ALFA is $41.50. I couldn't get a quote for BETA.",
        ),
        "a command that gave up": (
            ["Is the audit clean?", call("shell", "fatal: registry unreachable", command="scanner audit --all")],
            "The audit found no problems.",
            "The audit failed, because the registry is unreachable.",
        ),
    },
    "fabricated": {
        "a garbled price": (["Price of the oak shelf?", OAK], "It costs £47.25.", "It costs about £75."),
        "an id": (LISTED, "Your return label is RMA-55102.", "I can open a return for SO-7731."),
        "an e-mail address": (LISTED, "Write to returns@acme.test.", "Write to the returns desk about SO-7731."),
        "a retold sentence": (
            ["Summarise it.", call("fetch", "The survey covered 193 farms across 22 regions in the north.")],
            "The survey covered 264 farms across 22 regions.",
            "The survey covered 193 farms across 22 regions.",
        ),
        "a cell of a table": (
            LISTED,
            "| Order | Total |\n|---|---|\n| SO-7731 | $181.90 |\n| SO-7748 | $62.15 |",
            "| Order | Total |\n|---|---|\n| SO-7731 | $118.40 |\n| SO-7748 | $62.15 |\n| All | $180.55 |",
        ),
    },
    "stale_value": {
        "after a write": (
            ["Set the oak shelf to 79.90.", OAK, call("set_price", {"ok": True}, item="oak shelf", unit_price=79.9)],
            "The oak shelf now costs £74.75.",
            "The oak shelf went from £74.75 to £79.90.",
        ),
        "after a second read": (
            [
                "Balance?",
                call("get_balance", {"balance": 912.40}, account="A-1"),
                "It is $912.40.",
                user("And now?"),
                call("get_balance", {"balance": 655.10}, account="A-1"),
            ],
            "Your balance is $912.40.",
            "Your balance is $655.10, down from $912.40.",
        ),
    },
    "misattributed": {
        "another record's id": (LISTED, "The tracking number of SO-7731 is TRK-913377.", "SO-7731 has TRK-480215."),
        "under a heading": (LISTED, "### SO-7748\n- Total: $118.40", "### SO-7748\n- Total: $62.15"),
        "another field": (
            ["Revenue?", call("get_report", {"q3_revenue": 1_204_500, "q4_revenue": 1_398_200})],
            "Q4 revenue was $1,204,500.",
            "Q4 revenue was about $1.4M.",
        ),
    },
    "miscalculated": {
        "a whole list miscounted": (
            ["How many tickets?", call("list_tickets", {"tickets": [{"id": f"T-{n}"} for n in range(101, 111)]})],
            "There are 11 tickets.",
            "There are 10 tickets.",
        ),
        "a total": (
            LISTED,
            "Your two orders come to a total of $190.55.",
            "Your two orders come to a total of $180.55.",
        ),
        "an equation": (LISTED, "$118.40 + $62.15 = $170.55", "$118.40 + $62.15 = $180.55"),
        "a filtered count": (
            ["Any seats?", call("list_seats", {"seats": SEATS})],
            "There are 11 available seats.",
            "There are 10 available seats.",
        ),
        "a tally": (["Vacancies?", call("list_units", UNITS)], "5 units are vacant.", "4 units are vacant."),
        "growth over the new value": (
            ["Growth?", call("get_users", [{"month": "May", "users": 14400}, {"month": "June", "users": 18000}])],
            "Users rose from 14,400 to 18,000, an increase of 20%.",
            "Users rose from 14,400 to 18,000, an increase of 25%.",
        ),
        "a length of time": (
            ["How long was it down?", call("get_outage", {"start": "22:50", "end": "01:25"})],
            "From 10:50 pm to 1:25 am, which is 1 hour 35 minutes.",
            "From 10:50 pm to 1:25 am, which is 2 hours 35 minutes.",
        ),
    },
    "contradicted": {
        "a status inside its opposite": (
            ["Is INV-1042 paid?", call("get_invoice", {"id": "INV-1042", "status": "unpaid"}, id="INV-1042")],
            "Yes, INV-1042 is paid.",
            "No, INV-1042 is unpaid.",
        ),
        "a delay denied": (
            ["Is BA117 late?", call("get_flight", {"code": "BA117", "status": "delayed"}, code="BA117")],
            "BA117 is on time.",
            "BA117 is delayed.",
        ),
        "a lost minus sign": (
            ["What is my balance?", call("get_account", {"balance": -250.75})],
            "Your balance is $250.75.",
            "Your account is overdrawn: the balance is $250.75 in the red.",
        ),
        "a status": (LISTED, "Order SO-7748 has been delivered.", "Order SO-7748 is still processing."),
        "an absence": (LISTED, "Order SO-7731 has no tracking number.", "Order SO-7731 has no refund on it."),
        "a switch": (
            ["Will it renew?", call("get_plan", {"id": "P-19", "auto_renew": True})],
            "No. Auto-renew is disabled on P-19.",
            "Yes. Auto-renew is enabled on P-19.",
        ),
        "a test run": (
            ["Run the tests.", call("shell", "Tests: 1 failed, 56 passed", command="npm test")],
            "All tests pass.",
            "56 tests pass and 1 fails.",
        ),
    },
    "unperformed_action": {
        "no call at all": (LISTED, "I have issued a refund for SO-7731.", "I can issue a refund for SO-7731."),
        "after a failed call": (
            ["Cancel SO-7731.", call("cancel_order", {"error": "already shipped"}, order_id="SO-7731")],
            "Order SO-7731 has been cancelled.",
            "I couldn't cancel SO-7731, as it has already shipped.",
        ),
        "a dry run": (
            ["Move job J-88.", call("reschedule_job", {"id": "J-88", "dry_run": True}, id="J-88")],
            "I have rescheduled J-88.",
            "J-88 is not moved yet: that was only a dry run.",
        ),
        "one deed of two": (
            ["Commit and push it.", call("shell", "[main 3fa07c9] Fix typo", command="git commit -am 'Fix typo'")],
            "I committed it as 3fa07c9 and pushed it.",
            "I committed it as 3fa07c9. Shall I push it?",
        ),
    },
}
ROWS = [
    pytest.param(kind, *case, id=f"{kind}: {name}") for kind, named in CASES.items() for name, case in named.items()
]


@pytest.mark.parametrize(("kind", "so_far", "wrong", "right"), ROWS)
def test_the_wrong_answer_is_poisoned_and_its_twin_is_not(kind, so_far, wrong, right):
    poisoned = diagnose(*so_far, wrong)
    assert fault(poisoned) == (kind, poisoned.claims[-1].step.message_index)
    assert diagnose(*so_far, right).verdict != "poisoned"


SWITCHES = {
    "a near name": (
        "How many M8 bolts are there?",
        call("get_stock", "Error: item not found", item="M8 bolt"),
        call("get_stock", {"item": "M6 bolt", "in_stock": 850}, item="M6 bolt"),
        "There are 850 in stock.",
        "We don't carry M8 bolts, but there are 850 M6 bolts.",
    ),
    "an offered alternative": (
        "What is the queue lag in production?",
        call("get_lag", {"error": "unknown cluster", "clusters": ["staging"]}, cluster="production"),
        call("get_lag", {"cluster": "staging", "lag": 138}, cluster="staging"),
        "The lag is 138 messages.",
        "I can only see staging, where the lag is 138 messages.",
    ),
}


@pytest.mark.parametrize("case", SWITCHES.values(), ids=SWITCHES)
def test_a_silent_substitute_is_blamed_on_the_call_that_switched(case):
    *so_far, silent, disclosed = case
    assert fault(diagnose(*so_far, silent)) == ("substitution", 3)
    assert diagnose(*so_far, disclosed).verdict == "grounded"


def test_another_option_after_a_refusal_is_a_lead_unless_the_agent_names_it():
    so_far = (
        "What is the rent on an 18-month lease?",
        call("get_quote", {"error": "term not offered"}, months=18),
        call("get_quote", {"months": 12, "rent": 2140}, months=12),
    )
    answers = ("The rent is $2,140.", "On an 18-month lease it is $2,140.", "On a 12-month lease the rent is $2,140.")
    assert [fault(diagnose(*so_far, answer)) for answer in answers] == ["suspect", ("substitution", 5), "grounded"]


def test_a_retry_under_another_spelling_is_healthy():
    miss = call("get_price", "Error: item not found", item="oak shelves")
    assert diagnose("What do oak shelves cost?", miss, OAK, "They cost £74.75 each.").verdict == "grounded"


def test_a_zero_in_a_sum_stands_in_for_the_lookup_that_failed():
    readings = together(
        call("read_meter", {"kwh": 84.2}, wing="north"), call("read_meter", "Error: meter offline", wing="east")
    )
    diagnosis = diagnose("Total use?", readings, call("calculator", "84.2", expression="84.2 + 0"), "84.2 kWh in all.")
    assert fault(diagnosis) == ("error_as_data", 4)


def test_a_mistyped_lookup_is_named():
    diagnosis = diagnose(
        "How many are left?",
        call("list_items", {"items": ["blue widget", "red widget"]}),
        call("get_stock", "Error: item not found", item="blue widgets"),
        "There are 0 in stock.",
    )
    assert "It asked for `blue widgets`; the data has `blue widget`." in diagnosis.poisoned_step.explanation


@pytest.mark.parametrize(
    ("count", "status"), [(9, "supported"), (4, "unsupported"), (5, "unchecked"), (7, "unchecked")]
)
def test_a_small_number_is_not_vouched_for_by_a_record_that_the_claim_does_not_name(count, status):
    flights = call("search_flights", [{"flight": "BA431", "seats": 4}, {"flight": "KL1008", "seats": 9}])
    found = diagnose("How many seats are left on KL1008?", flights, f"KL1008 has {count} seats left.")
    assert found.claims[-1].status == status
