"""Real files and replies of Jaeger, Tempo, Zipkin, ClickHouse, the Collector and the SDK."""

import json

import pytest

import otel_promises as promises
from otel_promises._formats import reader, rows
from tests.support.places import SHARED, needs_shared

pytestmark = needs_shared
FOLDER = SHARED / "formats"
INDEX = json.loads((FOLDER / "index.json").read_text()) if FOLDER.is_dir() else []
# The two spans of these files have one id.
ONE_SPAN_TWICE = ("public/jaeger-otlp2jaeger-in.json", "public/jaeger-otlp2jaeger-out.json")


@pytest.mark.parametrize("entry", INDEX, ids=[entry["file"] for entry in INDEX])
def test_a_sample_gives_its_spans_or_the_cause(entry):
    problems = []
    records = rows.deduplicate(reader.read([str(FOLDER / entry["file"])], problems.append))
    assert len(records) == (1 if entry["file"] in ONE_SPAN_TWICE else entry.get("distinct_spans", entry["spans"]))
    assert len(problems) == (0 if records else 1)


def test_one_trace_has_one_diagnosis_in_every_format_that_keeps_its_content():
    whole = [
        "captured/sdk-otlp-request.pb",
        "captured/sdk-console.txt",
        "captured/collector-otlphttp-body.json",
        "captured/collector-otlphttp-body.pb.gz",
        "captured/collector-zipkin-v2.json",
        "captured/clickhouse-otel_traces.jsonl",
        "captured/clickhouse-otel_traces.parquet",
        "captured/jaeger131-trace.json",
        "captured/jaeger131-trace-sent-twice.json",
        "captured/jaeger131-v3-trace.json",
        "captured/tempo-v1-trace-untruncated.json",
        "captured/tempo-v1-trace-untruncated.pb",
        *(entry["file"] for entry in INDEX if "file-exporter" in entry["file"]),
    ]

    def essence(name):
        (d,) = promises.diagnose(FOLDER / name)
        return d.verdict, d.termination, [(c.step.step, c.value, c.status) for c in d.claims], [g.code for g in d.gaps]

    assert {name: essence(name) for name in whole} == dict.fromkeys(whole, essence(whole[0]))
