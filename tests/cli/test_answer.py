"""What a person sees."""

import json
from importlib import resources
from pathlib import Path
from typing import get_args

import jsonschema
import pytest
from rich.cells import cell_len

from otel_promises._model.diagnosis import Kind
from tests.support.chats import PRICED, RESTOCK, call, chat
from tests.support.commands import json_lines, query, run
from tests.support.places import ROOT


def diagnosed(messages, *options):
    return run("diagnose", "-", *options, stdin=json.dumps(messages)).stdout


def test_the_answer_gives_verdict_claim_chain_observation_actions_and_fix_in_that_order():
    screen = diagnosed(RESTOCK)
    parts = [
        "POISONED at step 4",
        "The total is £1,495.00.",
        "calculator returned 1495.0",
        "> step 4   said “We have 0 in stock.”",
        "Error: item not found                 | We have 0 in stock.",
        'step 5   place_order(item="oak shelf", quantity=20)',
        "Fix",
    ]
    positions = [screen.index(part) for part in parts]
    assert positions == sorted(positions)
    assert "\x1b" not in screen


def test_a_grounded_run_says_where_each_value_came_from():
    assert "74.75 <- step 3, get_price" in diagnosed(PRICED)


@pytest.mark.parametrize("command", ["diagnose", "show", "doctor"])
def test_everything_fits_80_columns(command):
    screen = run(command, ROOT / "benchmarks" / "cases" / "commerce" / "cases.jsonl").stdout
    assert max(map(cell_len, screen.splitlines())) <= 80


def test_trace_text_stays_text_everywhere():
    nasty = "=cmd() \x1b[2J\x9b\u202e [bold]x[/bold] " + "界" * 90
    hostile = chat(nasty, call(f"get{nasty}", f"Error: {nasty}", item=nasty), f"{nasty} costs $19.99.")
    run("import", "-", stdin=json.dumps({"id": nasty, "messages": hostile}))
    commands = [("diagnose", "last"), ("diagnose", "last", "--json"), ("show", "last", "--full"), ("runs",)]
    for command in [*commands, *(("sql", "SELECT task FROM runs", "--format", f) for f in ("table", "json", "csv"))]:
        screen = run(*command).stdout
        assert "cmd()" in screen
        assert not set(screen) & {"\x1b", "\x9b", "\u202e"}
    assert screen.splitlines()[1].startswith("'=cmd()")
    assert query("SELECT task FROM runs") == [{"task": nasty}]


def test_every_line_of_json_fits_the_shipped_schema():
    schema = json.loads(resources.files("otel_promises").joinpath("diagnosis.schema.json").read_text())
    validator = jsonschema.Draft202012Validator(schema)
    lines = json_lines("diagnose", ROOT / "benchmarks" / "cases" / "services" / "cases.jsonl")
    assert [error.message for line in lines for error in validator.iter_errors(line)] == []
    assert set(lines[0]) == set(schema["properties"]) - {"judge"}
    assert not validator.is_valid(lines[0] | {"claims": [{}]})


def test_the_demo_has_two_healthy_runs_and_one_of_each_kind():
    screen = run("demo").stdout
    kinds = [row["kind"] or row["verdict"] for row in query("SELECT kind, verdict FROM runs")]
    assert sorted(kinds) == sorted(["grounded", "grounded", *get_args(Kind)])
    assert run("diagnose", "last").stdout in screen
    assert Path(".otel-promises/.gitignore").exists()


def test_a_grounded_run_shows_the_formula_behind_an_echo_and_what_was_not_checked():
    bags = call("get_bags", {"checked_kg": 31, "fee_per_kg_eur": 12})
    charged = call("charge", {"amount_eur": 372, "status": "paid"}, amount_eur=372)
    messages = chat("Pay for my bags.", bags, charged, "I charged €372. You could arrive 90 minutes early.")
    screen = diagnosed(messages)
    assert "372 <- 12 × 31 from step 3" in screen
    assert "1 claim not checked\n  90: The agent proposes it" in screen
