"""A support bot's conversations, a trace a turn, in which each prompt repeats the turns before it."""

from dataclasses import replace

from otel_promises._model.span import Origin
from tests.support.traces import Trace, message

REFUND = "I want a refund for the oak shelf in my last order"


def converse(first_number, turns, root=None, model=None, resource=None):
    """Each turn is the user's words, a tool's result or None, and the answer. `root` is for the outermost span."""
    spans, history = [], []
    for number, (task, result, answer) in enumerate(turns, first_number):
        trace = Trace(number=number)
        trace.history = history
        history.append(message("user", task))
        if result:
            call_id = f"call_{number}"
            trace.model({"type": "tool_call", "id": call_id, "name": "get_order", "arguments": {"item": "oak shelf"}})
            trace.tool(call_id, "get_order", result)
        trace.model(answer)
        for span in list(trace.spans):
            is_model = span.name == "chat"
            trace.change(span, attributes=root if span is trace.root else model if is_model else None)
        origin = Origin({"service.name": "helpdesk-eu", **(resource or {})}, "test-instrumentation")
        spans += [replace(span, origin=origin) for span in trace.spans]
    return spans


def two_customers():
    """Runs 1 to 4 are one conversation, and run 5 another."""
    usage = {"gen_ai.usage.input_tokens": 1000, "gen_ai.usage.output_tokens": 50}
    first = converse(
        1,
        [
            ("Hi", None, "Hello, how can I help?"),
            (REFUND, {"item": "oak shelf", "total": 1495.5, "buyer": "José"}, "Shall I refund the shelf?"),
            ("yes", None, "You will get a refund of **$1,495.50** within\nthe week."),
            ("thanks", None, "You are welcome."),
        ],
        root={
            "enduser.id": "cus_1001",
            "session.id": "chat/7",
            "tenant.id": "acme",
            "retries": 2,
            "tags": ["vip", "eu"],
        },
        model={"gen_ai.response.model": "gpt-4o-mini-2024-07-18", **usage},
    )
    second = converse(
        5,
        [("What does the oak shelf cost?", {"item": "oak shelf", "unit_price": 74.75}, "It costs $99.07.")],
        root={"metadata": '{"user_id": "cus_2002", "thread_id": "42", "plan": {"tier": "gold"}}'},
        model={"gen_ai.response.model": "gpt-4o", **usage},
        resource={"deployment.environment.name": "prod"},
    )
    return [*first, *second]
