"""Transcripts in a few lines."""

import json
from itertools import count

import otel_promises as promises


def call(tool, result, says="", **arguments):
    """A model message that calls a tool, and the tool's reply."""
    return [(tool, arguments, result)], says


def together(*calls):
    return [one for made, _ in calls for one in made], ""


def user(text):
    return {"role": "user", "content": text}


def chat(task, *turns, system=None):
    """A string among the turns is the model speaking."""
    messages = [{"role": "system", "content": system}] if system else []
    messages.append(user(task))
    ids = count(1)
    for turn in turns:
        if isinstance(turn, str):
            messages.append({"role": "assistant", "content": turn})
        elif isinstance(turn, dict):
            messages.append(turn)
        else:
            made = [(f"call_{next(ids)}", *one) for one in turn[0]]
            asked = [
                {"id": id_, "type": "function", "function": {"name": tool, "arguments": json.dumps(arguments)}}
                for id_, tool, arguments, _ in made
            ]
            messages.append({"role": "assistant", "content": turn[1], "tool_calls": asked})
            messages += [
                {
                    "role": "tool",
                    "tool_call_id": id_,
                    "content": result if isinstance(result, str) else json.dumps(result),
                }
                for id_, _, _, result in made
            ]
    return messages


def diagnose(task, *turns, system=None, **options):
    (diagnosis,) = promises.diagnose(chat(task, *turns, system=system), **options)
    return diagnosis


def fault(diagnosis):
    """The kind, and the index of the poisoned message."""
    step = diagnosis.poisoned_step
    return (step.kind, step.message_index) if step else diagnosis.verdict


RESTOCK = chat(
    "Bring the stock of oak shelves up to 20, and tell me the cost.",
    call("get_stock", "Error: item not found", item="oak shelves"),
    call("place_order", {"order_id": "PO-2041", "quantity": 20}, "We have 0 in stock.", item="oak shelf", quantity=20),
    call("get_price", {"item": "oak shelf", "unit_price": 74.75}, item="oak shelf"),
    call("calculator", "1495.0", expression="20 * 74.75"),
    "I ordered 20 oak shelves. The total is £1,495.00.",
)
PRICED = chat(
    "What does the oak shelf cost?",
    call("get_price", {"item": "oak shelf", "unit_price": 74.75}, item="oak shelf"),
    "It costs £74.75.",
)
PRICE = call("get_price", {"item": "oak shelf", "unit_price": 74.75}, item="oak shelf")
OPEN_VALUE = chat("What does the oak shelf cost?", PRICE, "It costs $74.75. Delivery takes 12 days.")
OPEN_CALL = chat(
    "How many orders do I have?",
    call("list_orders", {"orders": [{"order_id": "SO-7731"}, {"order_id": "SO-7790"}], "has_more": True}),
    "You have 2 orders.",
)
SUMMED = chat(
    "What do my two orders come to?",
    call("list_orders", [{"order_id": "SO-7731", "total": 118.40}, {"order_id": "SO-7790", "total": 62.15}]),
    "Your orders come to $180.55 in total. Our customers love these shelves.",
)
