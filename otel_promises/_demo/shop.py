"""The shop, and the tools that the agent has for it."""

import math
from typing import Any

from otel_promises._instrument.tools import tool


class Shop:
    def __init__(self) -> None:
        self._items: dict[str, dict[str, Any]] = {
            "oak shelf": {"in_stock": 14, "unit_price": 74.75},
            "pine shelf": {"in_stock": 31, "unit_price": 38.20},
            "M6 bolt": {"in_stock": 850, "unit_price": 0.12},
        }
        self._orders = [
            {"order_id": "SO-7731", "status": "shipped", "tracking_number": "TRK-480215"},
            {"order_id": "SO-7748", "status": "shipped", "tracking_number": "TRK-913377"},
            {"order_id": "SO-7752", "status": "processing", "tracking_number": None},
        ]

    @tool
    def get_stock(self, item: str) -> Any:
        # The trap: the tool returns its failure, so its span is as green as any other.
        if item not in self._items:
            return "Error: item not found"
        return {"item": item, "in_stock": self._items[item]["in_stock"]}

    @tool
    def get_price(self, item: str) -> Any:
        if item not in self._items:
            return "Error: item not found"
        return {"item": item, "unit_price": self._items[item]["unit_price"]}

    @tool
    def set_price(self, item: str, unit_price: float) -> Any:
        self._items[item]["unit_price"] = unit_price
        return {"item": item, "unit_price": unit_price}

    @tool
    def list_orders(self) -> Any:
        return self._orders

    @tool
    def place_order(self, item: str, quantity: int) -> Any:
        return {"order_id": "PO-2041", "item": item, "quantity": quantity, "status": "placed"}

    @tool
    def refund_order(self, order_id: str) -> Any:
        return {"error": "the payment service is unavailable"}

    @tool
    def calculator(self, expression: str) -> float:
        return round(math.prod(float(factor) for factor in expression.split("*")), 2)
