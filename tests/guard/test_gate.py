import json
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from otel_promises._model.span import Span
from tests.support.chats import PRICED, RESTOCK, chat
from tests.support.commands import run
from tests.support.traces import priced, saved

VAGUE = chat("Hello?", "Hello!")


def transcripts(**runs):
    Path("runs.jsonl").write_text("\n".join(json.dumps({"id": id_, "messages": m}) for id_, m in runs.items()))
    return "runs.jsonl"


def test_a_poisoned_run_fails_and_its_chain_is_shown():
    assert "passed: 1 run" in run("check", transcripts(good=PRICED)).stderr
    done = run("check", transcripts(good=PRICED, bad=RESTOCK), status=1)
    assert "Error: item not found" in done.stdout
    assert "FAILED: 2 runs: 1 grounded; 1 poisoned" in done.stderr


def test_it_says_how_it_treats_an_undecidable_run():
    assert "1 undecidable, allowed" in run("check", transcripts(vague=VAGUE)).stderr
    run("check", "runs.jsonl", "--undecidable", "fail", status=1)


def test_no_run_fails_and_unreadable_input_is_not_a_pass():
    plain = saved([Span("a" * 32, "b" * 16, None, "GET /health")])
    assert "no agent run was found" in run("check", plain, status=1).stdout
    Path("broken.json").write_text("{")
    run("check", transcripts(good=PRICED), "broken.json", status=2)


@pytest.mark.parametrize(
    ("bounds", "status"),
    [
        (("--max", "poisoned=50%"), 0),
        (("--max", "poisoned=0.49"), 1),
        (("--max", "loop=0"), 1),
        (("--max", "poisoned=1", "--min", "grounded=60%"), 1),
        (("--max", "poisoned=1", "--min", "recovery=0.5"), 1),
        (("--max", "poisoned=5"), 2),
        (("--max", "speed=1"), 2),
    ],
)
def test_bounds_on_the_rates(bounds, status):
    run("check", transcripts(good=PRICED, bad=RESTOCK), *bounds, status=status)


def test_only_a_fault_that_is_not_in_the_baseline_fails():
    known, again, other = (priced("It costs £47.25.", number) for number in (1, 2, 3))
    baseline = ("--baseline", "known.json")
    assert "--update-baseline writes it" in run("check", saved(known.spans), *baseline, status=2).stderr
    run("check", saved(known.spans), *baseline, "--update-baseline")
    assert "in the baseline" in run("check", saved(again.spans), *baseline).stderr
    run("check", saved([*again.spans, *other.spans]), *baseline, status=1)
    run("check", transcripts(bad=RESTOCK), *baseline, status=1)


@pytest.mark.parametrize(
    ("answer", "status"),
    [
        ("The oak shelf costs **$99.070**.", 0),
        ("It costs $912.44.", 1),
        ("It costs $99.07. With the brackets it costs $912.44.", 1),
    ],
)
def test_an_entry_excuses_only_its_own_values(answer, status):
    run("check", saved(priced("It costs $99.07.").spans), "--baseline", "known.json", "--update-baseline")
    done = run("check", saved(priced(answer, 2).spans), "--baseline", "known.json", status=status)
    assert "renews" not in done.stderr


def test_a_new_fault_does_not_use_up_the_entry_of_a_known_one():
    run("check", saved(priced("It costs $99.07.").spans), "--baseline", "known.json", "--update-baseline")
    both = saved([*priced("It costs $912.44.").spans, *priced("It costs $99.07.", 2).spans])
    done = run("check", both, "--baseline", "known.json", status=1)
    assert ("912.44" in done.stdout, "99.07" in done.stdout) == (True, False)


def test_a_baseline_without_values_still_excuses_and_asks_to_be_renewed():
    name = saved(priced("It costs $99.07.").spans)
    entry = {"run": "What does the oak shelf cost?", "kind": "stale_value", "tool": None}
    Path("known.json").write_text(json.dumps({"schema": 1, "faults": [entry]}))
    assert "--update-baseline renews it" in run("check", name, "--baseline", "known.json").stderr
    run("check", name, saved(priced("It costs $912.44.", 2).spans, "second.json"), "--baseline", "known.json", status=1)
    run("check", transcripts(bad=RESTOCK), "--baseline", "known.json", status=1)
    Path("known.json").write_text(json.dumps({"schema": 1, "faults": [entry | {"values": [7]}]}))
    assert "not a baseline" in run("check", name, "--baseline", "known.json", status=2).stderr


def test_junit_holds_every_run_and_trace_text_stays_text():
    runs = {"good": PRICED, "</testcase>\x1b[31m\x00": RESTOCK, "vague": VAGUE}
    run("check", transcripts(**runs), "--junit", "out/report.xml", status=1)
    suite = ElementTree.parse("out/report.xml").find("testsuite")
    assert [suite.get(name) for name in ("tests", "failures", "skipped")] == ["3", "1", "1"]
    assert "get_stock said" in suite.find("testcase/failure").text


TESTS = """
import otel_promises as promises

def agent(answer):
    with promises.record("shop", task="What does it cost?") as run:
        promises.tool(name="get_price")(lambda: {"unit_price": 74.75})()
        run.answer(answer)

def test_right(agent_runs): agent("It costs $74.75.")
def test_wrong(agent_runs): agent("It costs $47.25.")
def test_vague(agent_runs): agent("It is cheap.")
def test_no_run(agent_runs): pass
def test_vague_allowed(agent_runs):
    agent("It is cheap.")
    agent_runs.assert_grounded(allow_undecidable=True)
def test_own_judgement(agent_runs):
    agent("It costs $47.25.")
    assert [diagnosis.verdict for diagnosis in agent_runs.take()] == ["poisoned"]
def test_late(agent_runs):
    agent("It costs $74.75.")
    agent_runs.assert_grounded()
    agent("It costs $47.25.")
    assert len(agent_runs.diagnoses) == 1
"""


def test_the_fixture_fails_a_test_unless_its_runs_are_grounded():
    Path("test_agent.py").write_text(TESTS)
    subprocess.run([sys.executable, "-m", "pytest", "--junitxml", "report.xml", "test_agent.py"], capture_output=True)
    cases = list(ElementTree.parse("report.xml").iter("testcase"))
    failures = {case.get("name"): problem for case in cases for problem in case}
    assert (len(cases), list(failures)) == (7, ["test_wrong", "test_vague", "test_no_run", "test_late"])
    assert {problem.tag for problem in failures.values()} == {"failure"}
    assert "POISONED" in failures["test_late"].text
    assert "$47.25" in failures["test_wrong"].text
