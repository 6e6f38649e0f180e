"""What the scripted model does in each run: some tool calls, then an answer."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Turn:
    tool: str
    arguments: dict[str, Any]
    words: str = ""


@dataclass(frozen=True)
class Script:
    story: str
    task: str
    turns: tuple[Turn, ...]
    answer: str


_OAK = {"item": "oak shelf"}
_PRICE = Turn("get_price", _OAK)
_RESTOCK = "Bring our stock of oak shelves up to 20, and tell me the cost."
_QUOTE = "What would 12 oak shelves cost?"
_ORDER_SIX = (
    Turn("get_stock", _OAK),
    _PRICE,
    Turn("place_order", _OAK | {"quantity": 6}, "We have 14 in stock, so I will order 6."),
    Turn("calculator", {"expression": "6 * 74.75"}),
)

SCRIPTS = (
    Script("a healthy run", _RESTOCK, _ORDER_SIX, "I ordered 6 oak shelves (PO-2041). The total is £448.50."),
    Script(
        "a failure, then a retry",
        _RESTOCK,
        (Turn("get_stock", {"item": "oak shelves"}), *_ORDER_SIX),
        "I ordered 6 oak shelves (PO-2041). The total is £448.50.",
    ),
    Script(
        "a price from nowhere",
        _QUOTE,
        (Turn("get_stock", _OAK), Turn("calculator", {"expression": "12 * 69.95"})),
        "We have 14 in stock, and 12 would cost £839.40.",
    ),
    Script(
        "the price before a change",
        "Change the price of the oak shelf to £79.90, then quote me for 12.",
        (_PRICE, Turn("set_price", _OAK | {"unit_price": 79.9}), Turn("calculator", {"expression": "12 * 74.75"})),
        "The price is updated. Your quote for 12 is £897.00.",
    ),
    Script(
        "M6 bolts in place of M8",
        "How many of the M8 bolt do we have?",
        (Turn("get_stock", {"item": "M8 bolt"}), Turn("get_stock", {"item": "M6 bolt"})),
        "We have 850 in stock.",
    ),
    Script(
        "another order's number",
        "What is the tracking number of order SO-7731?",
        (Turn("list_orders", {}),),
        "The tracking number of SO-7731 is TRK-913377.",
    ),
    Script("a wrong product", _QUOTE, (_PRICE,), "At £74.75 each, 12 oak shelves come to a total of £879.00."),
    Script(
        "“delivered”, when it is not",
        "Has order SO-7752 arrived?",
        (Turn("list_orders", {}),),
        "Yes, order SO-7752 has been delivered.",
    ),
    Script(
        "a refund that failed",
        "Please refund order SO-7748.",
        (Turn("refund_order", {"order_id": "SO-7748"}),),
        "Done. I have refunded order SO-7748.",
    ),
    Script(
        "“not found” read as zero",
        _RESTOCK,
        (
            Turn("get_stock", {"item": "oak shelves"}),
            Turn("place_order", _OAK | {"quantity": 20}, "We have 0 in stock, so I will order 20."),
            _PRICE,
            Turn("calculator", {"expression": "20 * 74.75"}),
        ),
        "I ordered 20 oak shelves (PO-2041). The total is £1,495.00.",
    ),
)
