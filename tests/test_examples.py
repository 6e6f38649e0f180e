import subprocess
import sys

import pytest

import otel_promises as promises
from tests.support.commands import json_lines, query
from tests.support.places import ROOT


@pytest.mark.parametrize(
    ("example", "needs", "kind", "step"),
    [
        ("pydantic_ai_agent", "pydantic_ai", "error_as_data", 4),
        ("langgraph_agent", "langgraph", "fabricated", 4),
        ("plain_loop", "otel_promises", "stale_value", 6),
    ],
)
def test_an_example_is_diagnosed(example, needs, kind, step):
    pytest.importorskip(needs, reason="install the `examples` extra")
    done = subprocess.run([sys.executable, ROOT / "examples" / f"{example}.py"], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    (diagnosis,) = promises.diagnose("last", store="traces")
    assert (diagnosis.poisoned_step.kind, diagnosis.poisoned_step.step) == (kind, step)
    assert (diagnosis.other_poisoned_steps, diagnosis.gaps) == ((), ())


PIPELINE = ROOT / "examples" / "research_pipeline"


def reviews_of_the_pipeline(*options):
    subprocess.run([sys.executable, PIPELINE / "pipeline.py", *options], capture_output=True, check=True)
    review = ("promises", "last", "--store", "traces")
    return [*json_lines(*review), *json_lines(*review, "--manifest", PIPELINE / "promises.yaml")]


def test_the_pipeline_breaches_all_four_categories_and_the_walk_finds_the_researcher():
    alone, with_manifest = reviews_of_the_pipeline()
    assert alone["categories"] == ["broken_body", "failed_acceptance", "missing_assessment", "withdrawal_failure"]
    assert "unmet_expectation" in [finding["code"] for finding in with_manifest["findings"]]
    fault = promises.diagnose("last", store="traces")[0].poisoned_step
    assert (fault.agent, fault.kind) == ("researcher", "fabricated")
    assert query("SELECT count(DISTINCT agent) AS agents FROM steps", "--store", "traces") == [{"agents": 4}]


def test_its_mended_twin_has_no_finding():
    assert [review["findings"] for review in reviews_of_the_pipeline("--mended")] == [[], []]
    (diagnosis,) = promises.diagnose("last", store="traces")
    assert (diagnosis.verdict, diagnosis.findings, diagnosis.gaps) == ("grounded", (), ())


def guarded(name, *options):
    command = [sys.executable, ROOT / "examples" / "guard" / f"in_{name}.py", *options]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()


@pytest.mark.parametrize(
    ("name", "needs"),
    [
        ("a_plain_loop", "otel_promises"),
        ("pydantic_ai", "pydantic_ai"),
        ("langgraph", "langgraph"),
        ("openai_agents", "agents"),
    ],
)
def test_the_guard_turns_the_wrong_answer_into_the_right_one(name, needs):
    pytest.importorskip(needs, reason="install the `examples` extra")
    correction, answer = guarded(name)
    assert "'There are 0 in stock' rests on step 1 (get_stock), which failed" in correction
    assert answer == "There are 14 in stock."
    if name != "langgraph":
        assert promises.diagnose("last", store="traces")[0].verdict == "grounded"


def test_without_the_guard_the_wrong_answer_ships():
    assert guarded("a_plain_loop", "--no-guard") == ["There are 0 in stock."]
    assert promises.diagnose("last", store="traces")[0].verdict == "poisoned"
