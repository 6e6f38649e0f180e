"""Hand-built traces in the GenAI conventions."""

import json
from dataclasses import replace
from itertools import count
from pathlib import Path

from otel_promises._api.sources import Sources
from otel_promises._formats import otlp_json
from otel_promises._model.settings import Settings
from otel_promises._model.span import Origin, Span
from otel_promises._service import diagnose_records

ORIGIN = Origin({"service.name": "shop"}, "test-instrumentation")
_EPOCH_NS = 1_750_000_000 * 10**9


def text(content):
    return {"type": "text", "content": content}


def asks(call_id, tool, **arguments):
    return {"type": "tool_call", "id": call_id, "name": tool, "arguments": arguments}


def message(role, *parts):
    return {"role": role, "parts": [text(part) if isinstance(part, str) else part for part in parts]}


class Trace:
    """Spans follow each other in time, under one agent span that outlasts them all."""

    def __init__(self, task="What does the oak shelf cost?", number=1, agent="shop"):
        self.id = f"{number:04x}".ljust(32, "a")
        self.spans = []
        self.history = [message("user", task)]
        self._clock = count(_EPOCH_NS + number * 10**10, 10**6)
        self.root = None
        self.root = self.agent(agent)

    def add(self, name, attributes, parent=None, lasts_ns=10**5, **fields):
        start = next(self._clock)
        above = parent or self.root
        span = Span(
            self.id,
            f"{len(self.spans) + 1:016x}",
            above and above.span_id,
            name,
            "internal",
            start,
            start + lasts_ns,
            attributes=attributes,
            origin=ORIGIN,
        )
        self.spans.append(replace(span, **fields))
        return self.spans[-1]

    def agent(self, name, parent=None, lasts_ns=10**9):
        attributes = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": name}
        return self.add(f"invoke_agent {name}", attributes, parent, lasts_ns)

    def model(self, *parts, history=None, parent=None, **fields):
        history = self.history if history is None else history
        reply = message("assistant", *parts)
        content = {"gen_ai.input.messages": json.dumps(history), "gen_ai.output.messages": json.dumps([reply])}
        history.append(reply)
        return self.add("chat", {"gen_ai.operation.name": "chat", **content}, parent, **fields)

    def tool(self, call_id, name, result, arguments=None, history=None, parent=None, extra=None, **fields):
        """With a `call_id` of None the span has no id, and the history has none either."""
        shown = result if isinstance(result, str) else json.dumps(result)
        attributes = {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": name,
            "gen_ai.tool.call.result": shown,
        }
        attributes |= {"gen_ai.tool.call.arguments": json.dumps(arguments)} if arguments else {}
        if call_id:
            attributes["gen_ai.tool.call.id"] = call_id
            reply = {"type": "tool_call_response", "id": call_id, "response": shown}
            (self.history if history is None else history).append(message("tool", reply))
        return self.add(f"execute_tool {name}", attributes | (extra or {}), parent, **fields)

    def looks_up(self, result, tool="get_price", **fields):
        call_id = f"call_{len(self.spans)}"
        self.model(asks(call_id, tool, item="oak shelf"))
        return self.tool(call_id, tool, result, **fields)

    def change(self, span, without=(), attributes=None, **fields):
        kept = {key: value for key, value in span.attributes.items() if key not in without} | (attributes or {})
        self.spans[int(span.span_id, 16) - 1] = replace(span, attributes=kept, **fields)


PRICE = {"item": "oak shelf", "unit_price": 74.75}


def priced(answer="It costs £74.75.", number=1):
    trace = Trace(number=number)
    trace.looks_up(PRICE)
    trace.model(answer)
    return trace


def all_diagnosed(records):
    return [found for group in Sources.grouped(records) if (found := diagnose_records(group, Settings()))]


def only(records):
    (found,) = all_diagnosed(records)
    assert "analysis_failed" not in gaps(found.diagnosis)
    return found


def gaps(diagnosis):
    return {gap.code for gap in diagnosis.gaps}


def as_otlp_json(records):
    return "".join(json.dumps(request) + "\n" for request in otlp_json.write(records))


def saved(records, name="trace.json"):
    Path(name).write_text(as_otlp_json(records))
    return name
