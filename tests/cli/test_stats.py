import json
from dataclasses import replace

import pytest
from opentelemetry.sdk.trace import TracerProvider

import otel_promises as promises
from tests.support.chats import PRICED, RESTOCK, call, chat
from tests.support.commands import json_lines, query, run
from tests.support.traces import priced, saved

RETRIED = chat(
    "Price?",
    call("get_price", "Error: timed out", item="lamp"),
    call("get_price", {"price": 34.5}, item="lamp"),
    "It is $34.50.",
)


@pytest.fixture
def stored():
    runs = {"restock": RESTOCK, "again": RESTOCK, "retried": RETRIED, **{f"fine-{n}": PRICED for n in range(5)}}
    run("import", "-", stdin="\n".join(json.dumps({"id": label, "messages": m}) for label, m in runs.items()))


def test_rates_and_causes(stored):
    (stats,) = json_lines("stats")
    assert [(row["verdict"], row["rate"]) for row in stats["verdicts"]] == [("grounded", 0.75), ("poisoned", 0.25)]
    (cause,) = stats["causes"]
    assert (cause["kind"], cause["tool"], cause["runs"]) == ("error_as_data", "get_stock", 2)
    assert json_lines("diagnose", cause["example"])[0]["verdict"] == "poisoned"
    assert (stats["rates"]["recovery"]["count"], stats["rates"]["recovery"]["total"]) == (1, 3)
    assert "error_as_data  get_stock" in run("stats").stdout


def test_step_accuracy_counts_steps_up_to_the_first_fault(stored):
    accuracy = json_lines("stats")[0]["step_accuracy"]
    at_risk = 2 * 2 + 3 + 5 * 2
    assert (accuracy["steps"], accuracy["accuracy"]) == (at_risk, pytest.approx(1 - 2 / at_risk))
    assert accuracy["predicted"][1] == {"steps": 10, "sound": pytest.approx((1 - 2 / at_risk) ** 10)}


def test_filters_narrow_the_figures(stored):
    spans = priced().spans
    origin = replace(spans[0].origin, resource={"service.name": "shop", "service.version": "2.1"})
    run("import", saved([replace(span, origin=origin) for span in spans]))
    counts = [
        json_lines("stats", *f)[0]["runs"] for f in ([], ["--version", "2.1"], ["--since", "1h"], ["--agent", "x"])
    ]
    assert counts == [9, 1, 8, 0]
    assert run("stats", "--agent", "x").stdout == "0 runs\n"


def test_a_sample_has_near_misses_first_and_a_seed_repeats_it(stored):
    draws = [[row["label"] for row in json_lines("runs", "--sample", 4, "--seed", seed)] for seed in (1, 1, 2, 3)]
    assert {draw[0] for draw in draws} == {"retried"}
    assert draws[0] == draws[1]
    assert len({tuple(draw) for draw in draws}) > 1


def test_trust_starts_at_even_and_only_others_can_move_it():
    handle = promises.instrument(store=".otel-promises", tracer_provider=TracerProvider(shutdown_on_exit=False))
    for name, assessments in {
        "boasted": [("clerk", True)] * 9,
        "slipped": [("boss", True)] * 7 + [("boss", False)],
        "unreliable": [("boss", False)] * 3,
    }.items():
        promise = promises.offer(name, by="clerk", body="do it")
        for assessor, is_kept in assessments:
            promise.assess(kept=is_kept, by=assessor)
    handle.shutdown()

    rows = query("SELECT estimate, round(low, 3), round(high, 3), self_kept, reading FROM trust ORDER BY name")
    assert [tuple(row.values()) for row in rows] == [
        (0.5, 0.095, 0.905, 9, "not checked by others"),
        (0.8, 0.49, 0.943, 0, "one breach, no trend"),
        (0.2, 0.036, 0.624, 0, "repeated breaches"),
    ]
    assert [row["name"] for row in json_lines("stats")[0]["trust"]] == ["unreliable", "boasted", "slipped"]
