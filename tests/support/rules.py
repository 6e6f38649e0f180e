"""A rule of a user's own, and a run that only it finds wrong."""

import textwrap
from pathlib import Path

from tests.support.chats import PRICE, chat

TOO_DEAR = chat("What does the oak shelf cost?", PRICE, "It costs $74.75.")
PRICE_CAP = """
    import otel_promises as promises

    CAP = 50


    @promises.rule
    def price_cap(run):
        for value in run.values:
            if value.unit == "money" and value.number > CAP:
                yield promises.Fault(value, f"No price over {CAP} may be quoted.")
"""
BROKEN_CAP = PRICE_CAP.replace("> CAP", "> CAPP")


def save_rules(source=PRICE_CAP, name="rules.py"):
    Path(name).write_text(textwrap.dedent(source))
    return name
