"""Seeded runs of a scripted support agent: twelve spans each, in the GenAI conventions, with all their content."""

import json
import random
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from otel_promises._model.span import Origin, Span

SPANS_PER_RUN = 12
BATCH_SPANS = 512
POISONED_SHARE = 0.08

_FIRST_START_NS = 1_780_000_000 * 10**9
_ORIGIN = Origin({"service.name": "support", "service.version": "4.2.0", "deployment.environment": "bench"}, "scripted")
_PROMPT = (
    "You are the support agent of a furniture shop. Look the customer up before you do anything else. Give prices and "
    "dates only from tool results, and say so when a lookup fails. Keep your answers short."
)
_WOODS = "oak ash pine birch walnut maple cherry teak beech elm cedar larch".split()
_PIECES = "shelf desk stool bench cabinet wardrobe table chair dresser mirror sideboard bookcase".split()
_TOWNS = "Leeds Ghent Porto Turin Lyon Graz Cork Bergen Malmo Split Brno Tartu".split()
_NOTES = (
    "leave parcel door neighbour ring twice stairs lift narrow gate morning evening weekend call before arrival "
    "fragile corner scratched replaced assembled screws missing colour darker photo gift wrap invoice company address "
    "changed driver waited returned depot customer asked whether packaging recycled upstairs garden entrance behind "
    "bakery"
).split()


def runs(count: int, first: int = 0) -> Iterator[list[Span]]:
    """Run number n is the same whatever else is asked for."""
    return (_Script(number).spans() for number in range(first, first + count))


def requests(run_count: int, first: int = 0) -> Iterator[bytes]:
    """As a batch processor sends them."""
    spans = (span for run in runs(run_count, first) for span in run)
    while batch := list(islice(spans, BATCH_SPANS)):
        yield encoded(batch)


def encoded(spans: list[Span]) -> bytes:
    request = ExportTraceServiceRequest()
    group = request.resource_spans.add()
    _fill(group.resource.attributes, _ORIGIN.resource)
    scoped = group.scope_spans.add()
    scoped.scope.name = _ORIGIN.scope_name
    for span in spans:
        sent = scoped.spans.add(
            trace_id=bytes.fromhex(span.trace_id),
            span_id=bytes.fromhex(span.span_id),
            parent_span_id=bytes.fromhex(span.parent_span_id or ""),
            name=span.name,
            kind=1,
            start_time_unix_nano=span.start_ns,
            end_time_unix_nano=span.end_ns,
        )
        _fill(sent.attributes, span.attributes)
    return request.SerializeToString()


def long_run(steps: int, result_bytes: int = 0, seed: int = 0) -> list[dict[str, Any]]:
    """A transcript that looks up and reports one order after another, the first in a result of `result_bytes`."""
    chance = random.Random(steps + result_bytes + seed * 10**9)
    messages: list[dict[str, Any]] = [{"role": "user", "content": "Go through the open orders, and give each total."}]
    said = ""
    for number in range(max(steps // 2 - 1, 1)):
        orders = [_order(chance)]
        size = len(json.dumps(orders))
        orders += [_order(chance) for _ in range(result_bytes // size if not number else 0)]
        asked = {"name": "next_orders", "arguments": json.dumps({"queue": "open"})}
        messages += [
            {"role": "assistant", "content": said, "tool_calls": [{"id": f"call_{number}", "function": asked}]},
            {"role": "tool", "tool_call_id": f"call_{number}", "content": json.dumps({"orders": orders})},
        ]
        said = f"Order {orders[-1]['order_id']} comes to £{orders[-1]['total']:,.2f}."
    return [*messages, {"role": "assistant", "content": said}]


def long_chat(turns: int, seed: int = 0) -> list[dict[str, Any]]:
    """A transcript in which the user asks after another order in each turn."""
    chance = random.Random(turns + seed * 10**9)
    messages: list[dict[str, Any]] = []
    for number in range(turns):
        order = _order(chance)
        asked = {"name": "get_order", "arguments": json.dumps({"order_id": order["order_id"]})}
        said = f"Order {order['order_id']} has {order['quantity']} items, and comes to £{order['total']:,.2f}."
        messages += [
            {"role": "user", "content": f"What is the total of order {order['order_id']}?"},
            {"role": "assistant", "tool_calls": [{"id": f"call_{number}", "function": asked}]},
            {"role": "tool", "tool_call_id": f"call_{number}", "content": json.dumps(order)},
            {"role": "assistant", "content": said},
        ]
    return messages


def _fill(pairs: Any, attributes: Any) -> None:
    for key, value in attributes.items():
        slot = pairs.add(key=key).value
        setattr(slot, {str: "string_value", int: "int_value", float: "double_value"}[type(value)], value)


def _order(chance: random.Random) -> dict[str, Any]:
    return {
        "order_id": f"OR-{chance.randrange(10**7, 10**8)}",
        "item": f"{chance.choice(_WOODS)} {chance.choice(_PIECES)}",
        "quantity": chance.randrange(2, 9),
        "total": chance.randrange(10_000, 400_000) / 100,
        "note": " ".join(chance.choices(_NOTES, k=12)),
    }


class _Script:
    def __init__(self, number: int) -> None:
        self._chance = chance = random.Random(number)
        self._trace_id, self._root_id = chance.randbytes(16).hex(), chance.randbytes(8).hex()
        self._start_ns = self._now_ns = _FIRST_START_NS + number * 30 * 10**9
        self._customer = f"CU-{chance.randrange(10**5, 10**6)}"
        self._shared = {
            "gen_ai.agent.name": "support",
            "gen_ai.conversation.id": chance.randbytes(12).hex(),
            "user.id": self._customer,
            "app.region": chance.choice(("north", "south", "west")),
            "app.channel": chance.choice(("web", "mobile")),
            "app.experiment": "control",
            "app.request.id": chance.randbytes(8).hex(),
            "code.function.name": "support.agent.step",
            "code.line.number": 118,
            "thread.id": chance.randrange(10**4),
            "thread.name": "worker",
        }
        self._history: list[dict[str, Any]] = []
        self._spans: list[Span] = []

    def spans(self) -> list[Span]:
        chance, order = self._chance, _order(self._chance)
        item, count, price = order["item"], order["quantity"], chance.randrange(2_000, 60_000) / 100
        total, stock, tracking = round(count * price, 2), chance.randrange(21, 90), f"TR{chance.randrange(10**9)}"
        fails = chance.random() < POISONED_SHARE
        self._say("user", f"I am customer {self._customer}. Where is my order, and what would {count} more cost?")
        customer = {"customer_id": self._customer, "town": chance.choice(_TOWNS), "orders": [order["order_id"]]}
        self._call("get_customer", customer, customer_id=self._customer)
        self._call("get_order", order | {"tracking_number": tracking}, order_id=order["order_id"])
        self._call("get_stock", "Error: timed out" if fails else {"item": item, "in_stock": stock}, item=item)
        self._call("get_price", {"item": item, "unit_price": price}, item=item)
        self._call("calculator", str(total), expression=f"{count} * {price}")
        self._model(
            {
                "type": "text",
                "content": f"Order {order['order_id']} has the tracking number {tracking}. We have "
                f"{0 if fails else stock} of the {item} in stock, and {count} more would cost £{total:,.2f}.",
            }
        )
        attributes = {"gen_ai.operation.name": "invoke_agent", **self._shared}
        times = self._start_ns, self._now_ns + 10**6
        root = Span(self._trace_id, self._root_id, None, "invoke_agent support", "internal", *times)
        return [*self._spans, _with(root, attributes)]

    def _say(self, role: str, part: str | dict[str, Any]) -> None:
        self._history.append(
            {"role": role, "parts": [{"type": "text", "content": part} if type(part) is str else part]}
        )

    def _model(self, part: dict[str, Any]) -> None:
        prompt = json.dumps(self._history)
        self._say("assistant", part)
        attributes = {
            "gen_ai.operation.name": "chat",
            "gen_ai.provider.name": "scripted",
            "gen_ai.request.model": "scripted-large",
            "gen_ai.request.temperature": 0.2,
            "gen_ai.request.top_p": 0.95,
            "gen_ai.request.max_tokens": 1024,
            "gen_ai.response.model": "scripted-large",
            "gen_ai.response.id": f"reply-{self._chance.randbytes(12).hex()}",
            "gen_ai.usage.input_tokens": len(prompt) // 4,
            "gen_ai.usage.output_tokens": self._chance.randrange(12, 90),
            "server.address": "models.example",
            "server.port": 443,
            "gen_ai.system_instructions": json.dumps([{"type": "text", "content": _PROMPT}]),
            "gen_ai.input.messages": prompt,
            "gen_ai.output.messages": json.dumps(self._history[-1:]),
        }
        self._add("chat scripted-large", attributes)

    def _call(self, tool: str, result: Any, **arguments: Any) -> None:
        call_id = f"call_{self._chance.randbytes(10).hex()}"
        self._model({"type": "tool_call", "id": call_id, "name": tool, "arguments": arguments})
        shown = result if isinstance(result, str) else json.dumps(result)
        self._say("tool", {"type": "tool_call_response", "id": call_id, "response": shown})
        attributes = {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": tool,
            "gen_ai.tool.type": "function",
            "gen_ai.tool.call.id": call_id,
            "gen_ai.tool.call.arguments": json.dumps(arguments),
            "gen_ai.tool.call.result": shown,
        }
        self._add(f"execute_tool {tool}", attributes)

    def _add(self, name: str, attributes: dict[str, Any]) -> None:
        start_ns = self._now_ns + 10**6
        self._now_ns = start_ns + self._chance.randrange(10**7, 10**9)
        span_id = self._chance.randbytes(8).hex()
        span = Span(self._trace_id, span_id, self._root_id, name, "internal", start_ns, self._now_ns)
        self._spans.append(_with(span, attributes | self._shared))


def _with(span: Span, attributes: dict[str, Any]) -> Span:
    return replace(span, attributes=attributes, origin=_ORIGIN)
