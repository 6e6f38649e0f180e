"""A LangGraph support bot that tells a customer the wrong refund. The model is scripted, so it needs no key.

docs/complaint.md goes from that customer's complaint to a regression test.
"""

import argparse
import os

from langchain.agents import create_agent
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langgraph.checkpoint.memory import InMemorySaver
from openinference.instrumentation.langchain import LangChainInstrumentor

import otel_promises as promises

ORDERS = {
    "SO-7730": {"item": "oak shelf", "price": 74.50, "status": "delivered"},
    "SO-7731": {"item": "floor lamp", "price": 189.00, "status": "delivered"},
    "SO-7732": {"item": "wool rug", "price": 240.00, "status": "shipped"},
}


def get_order(order_id: str) -> dict:
    """Look up an order."""
    return {"order_id": order_id, **ORDERS[order_id]}


def quote_return(order_id: str) -> dict:
    """Work out what a return is worth."""
    price = ORDERS[order_id]["price"]
    return {"order_id": order_id, "gross": price, "restocking": round(price * 0.1, 2), "net": round(price * 0.9, 2)}


def open_return(order_id: str) -> dict:
    """Open a return."""
    return {"order_id": order_id, "return_id": order_id.replace("SO", "RT"), "status": "opened"}


class ScriptedModel(GenericFakeChatModel):
    def bind_tools(self, tools, **options):
        return self


def write_script(*, mended):
    """For each customer, conversation and order, the turns: the question, the tool that the model calls, its answer."""
    refund = "$170.10" if mended else "$189.00"
    return {
        ("cus_1000", "chat-1", "SO-7730"): [
            ("What do I get if I send back SO-7730?", "quote_return", "Your refund will be $67.05."),
        ],
        ("cus_1001", "chat-2", "SO-7731"): [
            ("Has SO-7731 arrived?", "get_order", "Yes, your floor lamp was delivered."),
            ("It is too tall. What if I send it back?", "quote_return", f"Your refund will be {refund}."),
            ("Yes please", "open_return", "I opened return RT-7731."),
        ],
        ("cus_1002", "chat-3", "SO-7732"): [
            ("Where is SO-7732?", "get_order", "Your wool rug has shipped."),
        ],
    }


def list_replies(script):
    for (_, _, order_id), turns in script.items():
        for _, tool, answer in turns:
            yield AIMessage("", tool_calls=[{"id": f"{tool}-{order_id}", "name": tool, "args": {"order_id": order_id}}])
            yield AIMessage(answer)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--store", default=".otel-promises", help="the folder for the traces")
    parser.add_argument("--mended", action="store_true", help="script the right refund")
    options = parser.parse_args()

    os.environ["LANGSMITH_TRACING"] = "false"
    promises.instrument(store=options.store)
    LangChainInstrumentor().instrument()

    script = write_script(mended=options.mended)
    model = ScriptedModel(messages=list_replies(script))
    bot = create_agent(model, [get_order, quote_return, open_return], name="support", checkpointer=InMemorySaver())
    for (user, conversation, _), turns in script.items():
        config = {"configurable": {"thread_id": conversation}, "metadata": {"user_id": user}}
        for question, *_ in turns:
            bot.invoke({"messages": [("user", question)]}, config)
    print(f"recorded {len(script)} conversations in {options.store}")


if __name__ == "__main__":
    main()
