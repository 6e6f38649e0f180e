"""In each of these runs every claim traces, so only the suspects can help."""

import pytest

from tests.support.chats import call, diagnose, user

LOOKUP = call("get_order", {"order_id": "SO-7731", "total": 118.4}, order_id="SO-7731")
RUNS = {
    "was never made good": ([LOOKUP, call("get_policy", "Error: no access", topic="returns")], 3),
    "assumes something aloud": ([LOOKUP, call("get_rates", {"rate": 1}, "I'll assume it ships by road.")], 3),
    "could not be undone": (
        [
            LOOKUP,
            call("modify_items", {"ok": True}, order_id="SO-7731"),
            call("modify_address", "Error: the order can no longer be changed", order_id="SO-7731"),
        ],
        3,
    ),
    "The user objected": (
        [
            LOOKUP,
            call("cancel_order", {"ok": True}, order_id="SO-7731"),
            "Cancelled.",
            user("No, I only wanted the total."),
        ],
        3,
    ),
    "passes an error report on": (["Solve this: Traceback (most recent call last): KeyError: 'x'", LOOKUP], 1),
}


@pytest.mark.parametrize(("reason", "case"), RUNS.items(), ids=RUNS)
def test_the_top_suspect_comes_with_its_reason(reason, case):
    turns, index = case
    diagnosis = diagnose("What is the total of SO-7731?", *turns, "The total is $118.40.")
    likeliest = next(suspect for suspect in diagnosis.suspects if not suspect.open)
    assert diagnosis.poisoned_step is None
    assert likeliest.message_index == index
    assert reason in likeliest.why


def test_the_poisoned_step_heads_the_list():
    diagnosis = diagnose("Total?", call("get_policy", "Error: no access"), LOOKUP, "The total of SO-7731 is $181.95.")
    assert diagnosis.suspects[0].step == diagnosis.poisoned_step.step
