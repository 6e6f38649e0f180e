"""Reads lists that a convention spreads over many attributes, such as `llm.input_messages.3.message.role`."""

from typing import Any

from otel_promises._model.span import Attributes


def read_indexed(attributes: Attributes, prefix: str) -> list[dict[str, Any]]:
    """For `prefix.N.rest`, the list of `{rest: value}` in the order of N."""
    items: dict[int, dict[str, Any]] = {}
    start = len(prefix) + 1
    for key, value in attributes.items():
        if key.startswith(prefix) and key[start - 1 : start] == ".":
            index, _, rest = key[start:].partition(".")
            if index.isdecimal() and len(index) < 10:
                items.setdefault(int(index), {})[rest] = value
    return [items[index] for index in sorted(items)]


def get_first(attributes: Attributes, *keys: str) -> Any:
    """Return the value of the first of these keys that is set and not empty."""
    return next((attributes[key] for key in keys if attributes.get(key) not in (None, "")), None)
