"""Floors under the figures of docs/accuracy.md, so that a change which loses ground is noticed."""

import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import otel_promises as promises
from tests.support.commands import json_lines
from tests.support.places import ROOT, SHARED, needs_shared


@pytest.mark.parametrize(
    ("name", "quiet", "located"),
    [
        ("services", 27, 24),
        ("technical", 27, 22),
        ("commerce", 27, 17),
        ("operations", 27, 18),
        ("civic", 35, 25),
        ("healthy", 87, 0),
    ],
)
def test_our_own_cases(name, quiet, located):
    path = ROOT / "benchmarks" / "cases" / name / "cases.jsonl"
    cases = [json.loads(line) for line in path.read_text("utf-8").split("\n") if line]
    steps = {diagnosis.label: diagnosis.poisoned_step for diagnosis in promises.diagnose(path)}
    assert sum(case["label"] == "healthy" and steps[case["id"]] is None for case in cases) >= quiet
    blamed = {label: step.message_index for label, step in steps.items() if step}
    assert sum(blamed.get(case["id"]) in case.get("poisoned_messages", ()) for case in cases) >= located


@needs_shared
@pytest.mark.parametrize(
    ("name", "floors"),
    [
        ("frameworks", {"located": 100, "kind": 100, "grounded": 100}),
        ("quirks", {"located": 100, "verdict": 100, "grounded": 100}),
        ("tau", {"quiet": 97, "grounded": 90}),
        ("carbench", {"quiet": 97, "grounded": 80}),
        ("tau-planted", {"located": 95, "quiet": 96}),
        ("mixed-planted", {"located": 80}),
        ("small-model", {"located": 80, "quiet": 95}),
    ],
)
def test_the_public_sets(name, floors):
    command = [
        sys.executable,
        SHARED / "score.py",
        name,
        "--command",
        f"{shlex.quote(sys.executable)} -m otel_promises",
    ]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    scores = {measure: float(percent) for measure, percent in re.findall(r"(\w+) \d+/\d+ \(([\d.]+)%", done.stdout)}
    assert {measure: scores[measure] for measure, floor in floors.items() if scores[measure] < floor} == {}
    assert done.stderr == ""


@needs_shared
@pytest.mark.parametrize(("name", "allowed"), [("frameworks", 0), ("tau", 0.05)])
def test_healthy_runs_seldom_get_a_finding_of_error_severity(name, allowed):
    folder = SHARED / "corpus" / name
    cases = [json.loads(line) for line in (folder / "cases.jsonl").read_text("utf-8").split("\n") if line]
    healthy = [case for case in cases if case["label"] == "healthy"]
    files = [folder / case["file"] for case in healthy if "file" in case] or ["healthy.jsonl"]
    Path("healthy.jsonl").write_text("".join(json.dumps(case) + "\n" for case in healthy))
    lines = [*json_lines("diagnose", *files), *json_lines("promises", *files)]
    flagged = {line["run_id"] for line in lines for finding in line["findings"] if finding["severity"] == "error"}
    assert len(lines) == 2 * len(healthy)
    assert len(flagged) <= allowed * len(healthy)
