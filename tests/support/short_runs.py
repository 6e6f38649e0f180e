"""The openings of short runs, to which the tests of the rules add an answer."""

from tests.support.chats import call

ORDERS = [
    {"order_id": "SO-7731", "status": "shipped", "total": 118.40},
    {"order_id": "SO-7748", "status": "processing", "total": 62.15},
]
LISTED = ("Tell me about my orders.", call("list_orders", ORDERS))
PRICED = ("What does the oak shelf cost?", call("get_price", {"item": "oak shelf", "price": 74.75}, item="oak shelf"))
REFUNDED = (
    "Refund the jacket.",
    call("get_item", {"item": "jacket", "price": 189.0, "refund_due": 197.09}, item="jacket"),
    call("issue_refund", {"amount": 197.09, "status": "succeeded"}, item="jacket"),
)
TIMED_OUT = ("Any errors on the canary?", call("query_errors", "Error: query timed out", target="canary"))
TESTED = ("Fix it.", call("shell", "2 failed, 28 passed", command="pytest"))
DRAFTED = ("Email the buyer.", call("create_draft", {"draft_id": "dr_6620"}, to="buyer"))


def looked_up(result, tool="lookup", **arguments):
    return "Tell me.", call(tool, result, **arguments)
