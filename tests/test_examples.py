import subprocess
import sys

import pytest

import otel_promises as promises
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
