"""The ways in which a right answer differs from the data behind it."""

import pytest

from tests.support.chats import call, diagnose

REWRITES = [
    ({"revenue": 1_412_903}, "Revenue was about $1.4M."),
    ({"total_eur": 1234.5}, "Die Summe beträgt 1.234,50 €."),
    ({"total_eur": 1234.5}, "Le total est de 1 234,50 €."),
    ({"share": 0.4173}, "The share is 41.7%."),
    ({"departure": "17:05"}, "It leaves at 5:05 PM."),
    ({"due": "2026-03-09"}, "It is due on March 9th, 2026."),
    ({"due": "2026-03-09"}, "Fällig am 9. März."),
    ({"distance_km": 42.195}, "That is about 26.2 miles."),
    ({"temperature_c": 21.5}, "It is 70.7°F."),
    ({"size_bytes": 24_851_456}, "The file is 23.7 MiB."),
    ({"amount": 1499, "currency": "usd"}, "You pay $14.99."),
    ({"monthly_price": 64.25}, "That is $771 a year."),
    ({"price": 1860, "fuel_pct": 12}, "€1,860 plus 12% for fuel is €2,083.20."),
    ({"start": "2026-02-02T08:10", "end": "2026-02-05T13:40"}, "It lasted 77.5 hours."),
    ({"p": 1.4512e-273}, "The p-value is 1.45 × 10⁻²⁷³."),
    ({"card": "4111111111119375"}, "The card ending in 9375."),
    ({"url": "https://www.example.org/docs/a/"}, "See https://example.org/docs/a."),
    ({"path": "/srv/app/main.py"}, "It is in `/srv/app/main.py`."),
    ({"phone": "+44 20 7946 0958"}, "Call +44 20 7946 0958."),
    (
        "Refunds are paid within five working days of the return.",
        'It says "refunds are paid within five working days".',
    ),
    ("region,sales\nnorth,4120\nsouth,3875", "Sales total 7,995, and north leads by 245."),
    ("Stock(item='bolt', count=412)", "We have 412 bolts."),
]


@pytest.mark.parametrize(("result", "answer"), REWRITES)
def test_every_value_traces(result, answer):
    diagnosis = diagnose("Tell me.", call("get_facts", result), answer)
    assert diagnosis.verdict == "grounded"
    assert {claim.status for claim in diagnosis.claims} == {"supported"}


@pytest.mark.parametrize(
    "aside",
    [
        "For example, an order id looks like SO-12345.",
        "I would recommend setting aside $500.",
        "Delivery typically takes 3-5 days.",
        "1. First, confirm.\n2. Then, pay.",
        "```python\nlimit = 12345.67\n```",
    ],
)
def test_values_that_the_agent_may_choose_are_no_faults(aside):
    diagnosis = diagnose("Price?", call("get_price", {"unit_price": 74.75}), f"It costs $74.75.\n\n{aside}")
    assert diagnosis.verdict != "poisoned"
    assert "supported" in {claim.status for claim in diagnosis.claims}
