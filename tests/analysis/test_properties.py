"""What holds for any run, tried on runs drawn from a seed."""

import gc
from random import Random

import pytest

from otel_promises._analysis.analyze import Analyzer, analyze
from otel_promises._formats.reader import read_document
from otel_promises._model.settings import Settings
from otel_promises._service import assemble_run
from tests.support.chats import call, chat, diagnose, fault, user

NAMES = ["oak shelf", "desk lamp", "wool rug", "steel kettle", "linen towel", "glass vase", "cork mat", "clay pot"]
PADDING = ["views", "rank", "batch", "width_mm", "reviews", "latency_ms"]
ASIDES = ["It usually ships quickly.", "Our customers love these.", "Let me know if you need anything else."]
FAULTS = [None, "price", "stock", "total", "swap"]
SEEDS = range(25)


def draw(seed, fault=None, *, names=None, padding=0, aside="", hedge=""):
    """A quote for some units of one of three items. Return the run, and the value that is wrong."""
    rng = Random(seed)
    names = names or Random(seed).sample(NAMES, 3)
    rows = [
        {"name": name, "price": rng.randrange(1101, 9900, 2) / 100, "stock": rng.randrange(101, 900)} for name in names
    ]
    count, shift = rng.randrange(3, 20), rng.randrange(1, 9)
    said = {"price": rows[0]["price"], "stock": rows[0]["stock"], "total": count * rows[0]["price"]}
    if fault == "swap":
        said["stock"] = rows[1]["stock"]
    elif fault:
        said[fault] += shift * {"price": 1.1, "stock": 13, "total": 10}[fault]
    for row in rows:
        row |= {field: rng.randrange(1000, 9000) for field in PADDING[:padding]}
    shown = {name: str(value) if name == "stock" else f"{value:.2f}" for name, value in said.items()}
    answer = (
        f"The {names[0]} costs ${shown['price']}{hedge}. The stock of the {names[0]} is {shown['stock']}. "
        f"For {count}, the total is ${shown['total']}. {aside}"
    )
    run = (f"Quote {count} of the {names[0]}.", call("list_items", {"items": rows}), answer)
    return run, shown.get("stock" if fault == "swap" else fault)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_changed_value_is_never_supported(seed):
    assert diagnose(*draw(seed)[0]).verdict == "grounded"
    for changed in FAULTS[1:]:
        run, wrong = draw(seed, changed)
        diagnosis = diagnose(*run)
        (claim,) = [claim for claim in diagnosis.claims if claim.value == wrong]
        assert claim.status == "unsupported" or claim.open, changed


@pytest.mark.parametrize("seed", SEEDS)
def test_padding_renaming_hedging_and_asides_keep_the_verdict(seed):
    changes = [
        {"padding": 6},
        {"names": Random(seed + 1).sample(NAMES, 3)},
        {"aside": ASIDES[seed % len(ASIDES)]},
        {"hedge": " and usually ships quickly"},
    ]
    for changed in FAULTS:
        plain = fault(diagnose(*draw(seed, changed)[0]))
        assert [fault(diagnose(*draw(seed, changed, **change)[0])) for change in changes] == [plain] * 4, changed


@pytest.mark.parametrize("seed", SEEDS)
def test_an_echo_never_supports_its_own_argument(seed):
    rng = Random(seed)
    cents = rng.randrange(10001, 99900, 2)
    amount = cents / 100
    tool = rng.choice(["issue_credit", "get_quote", "calculate_fee", "ledger"])
    echoes = [
        {"amount": amount},
        {"amount_cents": cents},
        f"Accepted ${amount:.2f}.",
        {"data": [{"value": f"{amount}"}]},
    ]
    for echo in echoes:
        diagnosis = diagnose("Sort it out.", call(tool, echo, amount=amount), f"The amount is ${amount:.2f}.")
        assert diagnosis.verdict in ("poisoned", "suspect"), (tool, echo)
        assert "supported" not in [claim.status for claim in diagnosis.claims], (tool, echo)


@pytest.mark.parametrize("seed", SEEDS[:8])
def test_a_growing_run_gives_what_the_whole_one_does(seed):
    first, second = draw(seed, FAULTS[seed % 5])[0], draw(seed + 1, FAULTS[seed % 3])[0]
    messages = chat(*first, user(second[0]), *second[1:])
    analyzer = Analyzer(Settings())
    for end in range(2, len(messages) + 1):
        run = assemble_run(read_document({"id": "growing", "messages": messages[:end]}))
        assert analyzer.diagnose(run) == analyze(run)


def test_the_garbage_collector_is_left_alone(monkeypatch):
    for name in ("disable", "freeze", "set_threshold"):
        monkeypatch.setattr(gc, name, lambda *_: pytest.fail("The collector was changed."))
    assert diagnose(*draw(0)[0]).verdict == "grounded"
