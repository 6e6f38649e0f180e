"""A hand-written loop with no framework, which quotes the price from before its own update.

python examples/plain_loop.py && otel-promises diagnose last --store traces
"""

import otel_promises as promises

promises.instrument(store="traces")
PRICES = {"desk lamp": 34.5}


@promises.tool
def get_price(item: str) -> dict:
    return {"item": item, "price": PRICES[item]}


@promises.tool
def set_price(item: str, price: float) -> dict:
    PRICES[item] = price
    return {"item": item, "price": price}


with promises.record("pricer", task="Raise the desk lamp to $39.90 and confirm its price.") as run:
    before = get_price("desk lamp")
    set_price("desk lamp", 39.9)
    # In a real loop, a model makes these calls and writes this answer.
    answer = f"Done. The desk lamp now costs ${before['price']:.2f}."
    run.answer(answer)

print(answer)
