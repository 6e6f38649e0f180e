import re

from tests.support.commands import json_lines, query, run
from tests.support.conversations import converse
from tests.support.servers import serving
from tests.support.traces import PRICE, Trace, asks, message, priced, saved


def ordinary_runs():
    retried = Trace(number=3)
    retried.looks_up("Error: timeout")
    retried.looks_up(PRICE)
    retried.model("It costs £74.75.")
    return [*priced().spans, *priced("It costs £99.07.", 2).spans, *retried.spans]


def test_ordinary_runs_fill_the_ledger_and_leave_the_declared_part_alone():
    run("import", saved(ordinary_runs()))
    (stats,) = json_lines("stats")
    assert [(r["role"], r["promiser"], r["kept"], r["broken"]) for r in stats["analyzer_trust"]] == [
        ("agent", "shop", 2, 1),
        ("tool", "get_price", 3, 1),
    ]
    assert (stats["trust"], query("FROM ledger")) == ([], [])
    assert query("SELECT estimate FROM analyzer_trust WHERE role = 'agent'") == [{"estimate": 0.6}]
    assert re.search(r"tool get_price +delivers +3/1", run("stats").stdout)
    assert [row["broken"] for row in json_lines("stats", "--search", "timeout")[0]["analyzer_trust"]] == [1, 0]
    with serving() as server:
        page = server.get("/ledger").text
    assert "<b>get_price</b>" in page
    assert f'href="/runs/0003{"a" * 28}#step-3"' in page


def test_a_fault_and_a_failure_count_in_their_own_turn_only():
    turns = [("What does it cost?", "Error: timeout", "It costs £99.07."), ("Really?", None, "Yes, £99.07.")]
    run("import", saved(converse(1, turns)))
    broken = query("SELECT run_id[:4] AS run, role FROM analyzer_ledger WHERE outcome = 'broken' ORDER BY role")
    assert broken == [{"run": "0001", "role": "agent"}, {"run": "0001", "role": "tool"}]


def test_an_agent_that_passes_on_a_fault_is_not_blamed_for_it():
    trace, history = Trace(), [message("user", "Price the oak shelf.")]
    trace.model(asks("a", "pricer", task="Price the oak shelf."))
    inner = trace.agent("pricer", trace.tool("a", "pricer", "It costs £99.07.", lasts_ns=6 * 10**6), 4 * 10**6)
    trace.model(asks("b", "get_price", item="oak shelf"), history=history, parent=inner)
    trace.tool("b", "get_price", PRICE, history=history, parent=inner)
    trace.model("It costs £99.07.", history=history, parent=inner)
    trace.add("wait", {}), trace.add("wait", {})
    trace.model("The oak shelf costs £99.07.")
    run("import", saved(trace.spans))
    agents = query("SELECT promiser, outcome FROM analyzer_ledger WHERE role = 'agent' ORDER BY 1")
    assert agents == [{"promiser": "pricer", "outcome": "broken"}, {"promiser": "shop", "outcome": "unknown"}]
