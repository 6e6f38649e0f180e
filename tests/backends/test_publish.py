import gzip
import json
from dataclasses import replace

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

import otel_promises as promises
from otel_promises._formats import otlp_proto
from otel_promises._remote import http_client
from tests.support.chats import PRICED
from tests.support.commands import query, run
from tests.support.otlp_endpoints import grpc_endpoint, http_endpoint
from tests.support.servers import answering, as_protobuf, eventually, make_certificate, needs_openssl, serving
from tests.support.traces import priced, saved

GOOD, BAD = priced(number=1), priced("It costs £47.25.", number=2)


def spans_in(bodies):
    return [span for body in bodies for span in otlp_proto.read(body)]


@pytest.mark.parametrize(("protocol", "endpoint"), [("http", http_endpoint), ("grpc", grpc_endpoint)])
def test_each_verdict_goes_once_under_its_step(protocol, endpoint):
    bodies = []
    with endpoint(bodies) as url:
        command = ("publish", saved([*GOOD.spans, *BAD.spans]), "--endpoint", url, "--protocol", protocol)
        run(*command)
        assert "published 0 verdicts" in run(*command).stderr
        good, bad = spans_in(bodies)
        run(*command, "--again")
    assert spans_in(bodies) == [good, bad] * 2
    assert (bad.trace_id, bad.parent_span_id, bad.status, good.status) == (
        BAD.id,
        BAD.spans[-1].span_id,
        "error",
        "unset",
    )
    expected = {
        "promise.act": "assess",
        "promise.outcome": "broken",
        "otel_promises.kind": "fabricated",
        "gen_ai.evaluation.score.label": "poisoned",
    }
    assert expected.items() <= bad.attributes.items()
    assert "£47.25" in bad.attributes["gen_ai.evaluation.explanation"]
    (event,) = bad.events
    assert (event.name, event.attributes["gen_ai.evaluation.score.value"]) == ("gen_ai.evaluation.result", 0)
    assert event.attributes == {key: value for key, value in bad.attributes.items() if key.startswith("gen_ai.eval")}


def test_a_verdict_that_comes_back_changes_no_diagnosis_and_enters_the_ledger():
    bodies = []
    run("import", saved(BAD.spans))
    before = promises.diagnose("last")
    with http_endpoint(bodies) as url:
        run("publish", "last", "--endpoint", url)
    run("import", "-", stdin=bodies[0])
    assert promises.diagnose("last") == before
    assert query("FROM assessments") == []
    assert query("SELECT assessor, outcome FROM ledger") == [{"assessor": "otel-promises", "outcome": "broken"}]


def test_serve_publishes_what_settles_and_its_own_spans_do_not_loop():
    bodies, receivers = [], []

    def collector(request):
        bodies.append(request.body)
        return receivers[0].post(request.body).status_code, b""

    with answering(collector) as url, serving("--settle", 0.1, "--publish", url) as served:
        receivers.append(served)
        served.post(as_protobuf([*BAD.spans, *priced(number=3).spans[1:-1]]))
        eventually(lambda: query("FROM ledger"))
        late = replace(BAD.spans[0], span_id="f" * 16, parent_span_id=BAD.root.span_id, attributes={})
        served.post(as_protobuf([late, *GOOD.spans]))
        eventually(lambda: len(query("FROM ledger")) == 2)
    assert [(span.trace_id, span.name) for span in spans_in(bodies)] == [
        (BAD.id, "assess poisoned"),
        (GOOD.id, "assess grounded"),
    ]


def test_what_could_not_be_sent_is_sent_next_time(monkeypatch):
    monkeypatch.setattr(http_client, "FIRST_PAUSE_SECONDS", 0)
    statuses = [503] * http_client.TRIES + [503, 200]
    with answering(lambda _: (statuses.pop(0), b"")) as url:
        assert "keeps answering 503" in run("publish", saved(BAD.spans), "--endpoint", url, status=2).stderr
        assert "published 1 verdict " in run("publish", "trace.json", "--endpoint", url).stderr


def test_the_headers_of_the_environment_go_only_to_its_endpoint(monkeypatch):
    seen = []
    with answering(lambda request: seen.append(request.headers["X-Key"]) or (200, b"")) as url:
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_HEADERS", "x-key=a%20b")
        run("publish", saved(GOOD.spans), "--endpoint", url)
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", url)
        run("publish", saved(BAD.spans))
    assert seen == [None, "a b"]


def test_grpc_is_chosen_by_the_variable_or_by_a_bare_address(monkeypatch):
    bodies = []
    with grpc_endpoint(bodies) as url:
        run("publish", saved(BAD.spans), "--endpoint", url.removeprefix("http://"))
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc")
        run("publish", "trace.json", "--endpoint", url)
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", url)
        run("publish", "trace.json", "--again")
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_PROTOCOL", "pigeon")
        assert "should be grpc or http/protobuf" in run("publish", "trace.json", status=2).stderr
    by_stock_exporter, *by_us = (replace(span, flags=0) for span in spans_in(bodies))
    assert by_us == [by_stock_exporter] * 2


def test_the_variable_for_traces_is_the_whole_address(monkeypatch):
    seen = []

    def answer(request):
        seen.append((request.path, request.headers["X-Key"], len(spans_in([gzip.decompress(request.body)]))))
        return 400 if len(seen) == 1 else 200, b""

    with answering(answer) as url:
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", f"{url}/ingest")
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_TRACES_HEADERS", "x-key=a%20b")
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_COMPRESSION", "gzip")
        assert "400" in run("publish", saved(BAD.spans), status=2).stderr
        assert "published 1 verdict " in run("publish", "trace.json").stderr
    assert seen == [("/ingest", "a b", 1)] * 2


@needs_openssl
def test_the_certificate_variable_is_trusted_over_both_protocols(monkeypatch):
    with serving("--store", "other", *make_certificate()) as served:
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_CERTIFICATE", "absent.pem")
        assert "absent.pem: no such" in run("publish", saved(BAD.spans), "--endpoint", served.url, status=2).stderr
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_CERTIFICATE", "cert.pem")
        run("publish", saved(BAD.spans), "--endpoint", served.url)
        run("publish", saved(GOOD.spans), "--endpoint", served.grpc)
    stored = run("sql", "SELECT name FROM spans ORDER BY 1", "--store", "other", "--format", "csv").stdout
    assert stored.splitlines()[1:] == ["assess grounded", "assess poisoned"]


def test_nothing_is_sent_with_no_endpoint_or_for_a_transcript():
    assert "name an OTLP receiver" in run("publish", saved(GOOD.spans), status=2).stderr
    bodies = []
    with http_endpoint(bodies) as url:
        assert "skipped 1 transcript" in run("publish", "-", "--endpoint", url, stdin=json.dumps(PRICED)).stderr
    assert bodies == []


def test_the_answer_links_to_the_viewers_whose_address_is_set(monkeypatch):
    monkeypatch.setenv("OTEL_PROMISES_JAEGER_URL", "http://jaeger.test/")
    monkeypatch.setenv("OTEL_PROMISES_GRAFANA_URL", "http://grafana.test")
    jaeger, grafana = run("diagnose", saved(BAD.spans)).stdout.splitlines()[-2:]
    assert jaeger == f"http://jaeger.test/trace/{BAD.id}?uiFind={BAD.spans[-1].span_id}"
    assert grafana.startswith("http://grafana.test/explore?schemaVersion=1&panes=")
    assert BAD.id in grafana


def test_a_batch_that_was_taken_in_part_is_reported_and_not_sent_again():
    reply = ExportTraceServiceResponse(partial_success={"rejected_spans": 1, "error_message": "too old"})
    with answering(lambda _: (200, reply.SerializeToString())) as url:
        command = ("publish", saved([*GOOD.spans, *BAD.spans]), "--endpoint", url)
        assert "rejected 1 of the verdicts: too old" in run(*command, status=2).stderr
        assert "published 0 verdicts" in run(*command).stderr
