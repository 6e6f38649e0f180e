"""The guard in a hand-written loop. The scripted model reads "item not found" as zero, until it is corrected.

python examples/guard/in_a_plain_loop.py --no-guard
python examples/guard/in_a_plain_loop.py
"""

import sys

import otel_promises as promises

promises.instrument(store="traces")


@promises.tool
def get_stock(item):
    return {"item": item, "in_stock": 14} if item == "oak shelf" else "Error: item not found"


def scripted_model(last):
    """A tool's arguments, or an answer."""
    if isinstance(last, dict):
        return f"There are {last['in_stock']} in stock."
    if last.startswith("Error"):
        return "There are 0 in stock."
    return {"item": "oak shelf" if "which failed" in last else "oak shelves"}


message = "How many oak shelves are in stock?"
with promises.record("shop", task=message) as run:
    while True:
        reply = scripted_model(message)
        if isinstance(reply, dict):
            message = get_stock(**reply)
        elif "--no-guard" in sys.argv or (check := promises.verify(reply)).ok:
            break
        elif check.retry:
            print(message := check.correction)
        else:
            reply = "I could not confirm that."
            break
    run.answer(reply)

print(reply)
