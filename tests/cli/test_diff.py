import json
from pathlib import Path

import pytest
from rich.cells import cell_len

from tests.support.chats import PRICE, call, chat
from tests.support.commands import json_lines, run
from tests.support.traces import Trace, asks, message, saved

USUAL = {
    "tools": ["get_price", "get_stock"],
    "top_p": 1.0,
    "task": "What does the oak shelf cost?",
    "temperature": 0.0,
    "prompt": "Be brief.",
    "price": 74.75,
    "remark": "Looking.",
    "answer": "It costs £74.75.",
}
# In the order in which they are compared.
CHANGES = [
    ("tools", ["get_price"], "pipeline"),
    ("top_p", 0.5, "configuration"),
    ("task", "And the oak shelf?", "input"),
    ("temperature", 0.7, "model"),
    ("prompt", "Be chatty.", "prompt"),
    ("price", 79.9, "data"),
    ("remark", "One moment.", "sampling"),
    ("answer", "It costs £47.25.", "decision"),
]


def recorded(name, **changes):
    given = USUAL | changes
    trace = Trace(given["task"])
    trace.history.insert(0, message("system", given["prompt"]))
    first = trace.model(given["remark"], asks("c1", "get_price", item="oak shelf"))
    request = {
        "gen_ai.request.model": "m",
        "gen_ai.request.temperature": given["temperature"],
        "gen_ai.request.top_p": given["top_p"],
    }
    definitions = json.dumps([{"type": "function", "name": tool, "description": tool} for tool in given["tools"]])
    trace.change(first, attributes=request | {"gen_ai.tool.definitions": definitions})
    trace.tool("c1", "get_price", {"unit_price": given["price"]})
    trace.model(given["answer"])
    return saved(trace.spans, name)


@pytest.mark.parametrize("first", range(len(CHANGES)), ids=[drift for _, _, drift in CHANGES])
def test_of_several_differences_the_earliest_cause_is_named(first):
    changed = recorded("b.json", **{key: value for key, value, _ in CHANGES[first:]})
    (comparison,) = json_lines("diff", recorded("a.json"), changed)
    assert comparison["first_difference"]["drift"] == CHANGES[first][2]


def test_equal_runs_do_not_differ():
    (comparison,) = json_lines("diff", recorded("a.json"), recorded("b.json"))
    assert (comparison["first_difference"], {pair["same"] for pair in comparison["steps"]}) == (None, {True})


def test_the_steps_stand_side_by_side_in_80_columns():
    lines = run("diff", recorded("a.json"), recorded("b.json", price=79.9)).stdout.splitlines()
    assert lines[0] == "DATA DRIFT: the runs first differ in the result of get_price"
    assert [line for line in lines if line.startswith("*") and "74.75" in line and "79.9" in line]
    assert max(map(cell_len, lines)) <= 80


def test_each_side_must_be_one_run():
    both = saved([*Trace(number=1).spans, *Trace(number=2).spans])
    assert "holds 2 runs" in run("diff", both, both, status=2).stderr


STOCK = call("get_stock", {"stock": 14}, item="oak shelf")
NO_STOCK = call("get_stock", "Error: timed out", item="oak shelf")


@pytest.mark.parametrize(
    ("calls", "drifts", "state"),
    [
        ([call("get_hours", "9 to 5"), NO_STOCK], ["data", "sampling"], "differs"),
        ([NO_STOCK, STOCK], ["data", "sampling"], "differs"),
        ([call("delete_item", "Deleted.", item="oak shelf"), NO_STOCK], ["sampling", "data"], "differs"),
        ([call("get_hours", "9 to 5"), STOCK], ["sampling"], "same"),
        ([call("get_hours", "9 to 5")], ["sampling"], "not compared"),
    ],
    ids=["after a harmless call", "retried", "after a write", "same result", "no call in common"],
)
def test_the_same_call_is_compared_after_the_runs_have_parted(calls, drifts, state):
    for name, made in (("a.json", [PRICE, STOCK]), ("b.json", calls)):
        Path(name).write_text(json.dumps(chat("Is the oak shelf in stock?", *made, "I have looked.")))
    (comparison,) = json_lines("diff", "a.json", "b.json")
    assert [found["drift"] for found in comparison["differences"] if found["drift"] != "decision"] == drifts
    assert {"name": "tool_results", "state": state} in comparison["stages"]
