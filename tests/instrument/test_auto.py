import importlib.util
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.commands import query

AGENT = """
from opentelemetry import trace

attributes = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "get_stock", "error.type": "NotFound"}
trace.get_tracer("agent").start_span("tool", attributes=attributes).end()
"""


@pytest.mark.skipif(
    not importlib.util.find_spec("opentelemetry.distro"), reason="opentelemetry-distro is not installed"
)
@pytest.mark.parametrize("disabled", ["", "otel_promises"])
def test_opentelemetry_instrument_switches_it_on_with_no_change_to_the_code(disabled):
    Path("agent.py").write_text(AGENT)
    settings = {
        "OTEL_TRACES_EXPORTER": "console",
        "OTEL_METRICS_EXPORTER": "none",
        "OTEL_LOGS_EXPORTER": "none",
        "OTEL_PROMISES_STORE": "traces",
        "OTEL_PYTHON_DISABLED_INSTRUMENTATIONS": disabled,
    }
    command = [shutil.which("opentelemetry-instrument", path=Path(sys.executable).parent), sys.executable, "agent.py"]
    exported = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True, check=True).stdout
    assert ("get_stock" in exported, '"promise.outcome": "broken"' in exported) == (True, not disabled)
    assert Path("traces").exists() != bool(disabled)
    if not disabled:
        assert query("SELECT name, outcome FROM promises", "--store", "traces") == [
            {"name": "get_stock", "outcome": "broken"}
        ]
