"""Traces that real provider SDKs, MCP and retrievers wrote, around scripted models."""

import json

import pytest

import otel_promises as promises
from tests.support.places import ROOT

FOLDER = ROOT / "tests" / "captures"
CASES = json.loads((FOLDER / "index.json").read_text())


@pytest.mark.parametrize("case", CASES, ids=[case["file"] for case in CASES])
def test_capture(case):
    (diagnosis,) = [d for d in promises.diagnose(FOLDER / case["file"]) if case["trace_id"] in d.trace_ids]
    if case["label"] == "healthy":
        assert (diagnosis.verdict, diagnosis.gaps) == ("grounded", ())
    else:
        assert diagnosis.poisoned_step.span_id in case["poisoned_spans"]
        assert diagnosis.poisoned_step.kind in case["kinds"]
