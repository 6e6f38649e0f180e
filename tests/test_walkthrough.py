"""Each command of docs/walkthrough.md prints what the page shows."""

import os
import re
import sys
from pathlib import Path

import pytest

import otel_promises as promises
from tests.support.jaeger import jaeger, needs_jaeger
from tests.support.pages import follow
from tests.support.places import ROOT
from tests.support.servers import eventually, http

PAGE = (ROOT / "docs" / "walkthrough.md").read_text("utf-8")
BEFORE_JAEGER, WITH_JAEGER = PAGE.split("## 4. See it in Jaeger")


@pytest.fixture
def clone(monkeypatch):
    pytest.importorskip("pydantic_ai", reason="install the `examples` extra")
    Path("examples").symlink_to(ROOT / "examples")
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)


def find_blocks(language, text):
    return "".join(re.findall(rf"^```{language}\n(.*?)^```", text, re.S | re.M))


def test_the_code_is_from_the_example():
    example = (ROOT / "examples" / "pydantic_ai_agent.py").read_text("utf-8").splitlines()
    assert set(find_blocks("python", PAGE).splitlines()) <= set(example)


def test_the_terminal_and_sql_show_the_fault(clone):
    follow(BEFORE_JAEGER)


@needs_jaeger
def test_jaeger_shows_the_verdict_under_the_poisoned_step(clone):
    with jaeger() as (url, otlp):
        follow(WITH_JAEGER.replace("http://127.0.0.1:4318", otlp))
        service, tag = re.search(r"the service `(.*?)`, and search for the tag `(.*?)`", WITH_JAEGER).groups()
        search = {"service": service, "tag": tag.replace("=", ":")}
        (trace,) = eventually(lambda: http.get(f"{url}/api/traces", params=search).json()["data"])
    (verdict,) = [span for span in trace["spans"] if span["operationName"] == "assess poisoned"]
    fault = promises.diagnose("last", store="traces")[0].poisoned_step
    assert verdict["references"][0]["spanID"] == fault.span_id
    assert {fault.explanation, fault.fix} <= {tag["value"] for tag in verdict["tags"]}
