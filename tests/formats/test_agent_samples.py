"""Logs that people have published, and captures of real tools around a scripted model."""

import json

import pytest

from tests.support.logs import pointed_at, records_in
from tests.support.places import SHARED, needs_shared
from tests.support.traces import all_diagnosed

pytestmark = needs_shared
FOLDER = SHARED / "formats" / "agents"
INDEX = json.loads((FOLDER / "index.json").read_text()) if FOLDER.is_dir() else []
# The index counts tool spans. Here the model also asked for a second handoff, which was refused and has no span.
CALLS_WITH_NO_SPAN = {"cloudwatch-adot.json": 1}


@pytest.mark.parametrize("entry", INDEX, ids=[entry["file"] for entry in INDEX])
def test_a_sample_gives_its_calls(entry):
    found = all_diagnosed(records_in(str(FOLDER / entry["file"])))
    steps = [step for one in found for step in one.run.steps]
    calls = entry["tool_calls"] + CALLS_WITH_NO_SPAN.get(entry["file"], 0)
    assert (sum(s.role == "model" for s in steps), sum(len(s.calls) for s in steps)) == (entry["model_calls"], calls)
    if "fabricated" in entry:
        ((run, diagnosis),) = found
        step, why = pointed_at(diagnosis)
        assert (step, entry["fabricated"] in why) == (run.answer, True)
