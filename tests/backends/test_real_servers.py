"""The real Jaeger and the real Rotel collector. `.ci/run` installs both."""

import importlib.util
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import otel_promises as promises
from tests.support.commands import query, run
from tests.support.jaeger import jaeger, needs_jaeger
from tests.support.places import ROOT
from tests.support.servers import QUIET, eventually, free_ports, http, is_listening, running, serving

needs_rotel = pytest.mark.skipif(not importlib.util.find_spec("rotel"), reason="the package rotel is not installed")


def run_example(endpoint):
    pytest.importorskip("pydantic_ai", reason="install the `examples` extra")
    environment = os.environ | {"OTEL_EXPORTER_OTLP_ENDPOINT": endpoint, "OTEL_SERVICE_NAME": "buyer"}
    subprocess.run([sys.executable, ROOT / "examples" / "pydantic_ai_agent.py"], env=environment, check=True, **QUIET)
    return promises.diagnose("last", store="traces")


@needs_jaeger
def test_jaeger_finds_the_tags_gives_the_trace_back_and_shows_the_verdict():
    with jaeger() as (url, otlp):

        def found(service, **tags):
            search = {
                "service": service,
                "tags": json.dumps({key.replace("__", "."): tag for key, tag in tags.items()}),
            }
            return http.get(f"{url}/api/traces", params=search).json()["data"]

        (direct,) = run_example(otlp)
        (trace,) = eventually(lambda: found("buyer", promise__act="offer", promise__outcome="broken"))
        assert trace["traceID"].zfill(32) == direct.run_id
        count = query("SELECT count(*) AS n FROM spans", "--store", "traces")[0]["n"]
        eventually(lambda: len(found("buyer")[0]["spans"]) == count)
        assert found("buyer", promise__act="withdraw") == []

        run("pull", "jaeger", url, "--since", "5m")
        run("pull", "jaeger", url, direct.run_id, "--store", "by-id")
        assert promises.diagnose("last") == promises.diagnose("last", store="by-id") == [direct]
        assert "no such trace" in run("pull", "jaeger", url, "abc", status=2).stderr

        for _ in range(2):
            run("publish", "last", "--endpoint", otlp)
        (trace,) = eventually(lambda: found("otel-promises", otel_promises__verdict="poisoned"))
        (verdict,) = [span for span in trace["spans"] if span["operationName"] == "assess poisoned"]
        assert verdict["references"][0]["spanID"] == direct.poisoned_step.span_id
        run("pull", "jaeger", url, direct.run_id)
        assert promises.diagnose("last") == [direct]


@needs_rotel
@pytest.mark.parametrize("protocol", ["grpc", "http"])
def test_rotel_forwards_to_serve(protocol):
    agent = Path(importlib.util.find_spec("rotel").origin).with_name("rotel-agent")
    grpc_port, http_port = free_ports(2)
    with serving() as served:
        listens = ["--otlp-grpc-endpoint", f"127.0.0.1:{grpc_port}", "--otlp-http-endpoint", f"127.0.0.1:{http_port}"]
        target = f"http://{served.grpc}" if protocol == "grpc" else served.url
        with running(
            [agent, "start", *listens, "--otlp-exporter-endpoint", target, "--otlp-exporter-protocol", protocol],
            **QUIET,
        ):
            eventually(lambda: is_listening(http_port))
            direct = run_example(f"http://127.0.0.1:{http_port}")
            eventually(lambda: len(query("FROM spans")) == len(query("FROM spans", "--store", "traces")))
    assert promises.diagnose("last") == direct
