import gzip
import json
import socket
import ssl
import sys
import threading
import zlib
from dataclasses import replace
from itertools import count
from pathlib import Path

import grpc
import httpx
import pytest
import zstandard
from google.rpc.status_pb2 import Status
from opentelemetry.exporter.otlp.proto.grpc.metric_exporter import OTLPMetricExporter as GrpcMetrics
from opentelemetry.exporter.otlp.proto.http.metric_exporter import OTLPMetricExporter as HttpMetrics
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader

from otel_promises._model.span import LogRecord
from otel_promises._receiver import ingest
from otel_promises._receiver.requests import MAX_REQUEST_BYTES, RefusalError
from otel_promises._store.store import Store
from tests.support.commands import query, run
from tests.support.servers import PROTOBUF, as_protobuf, eventually, http, make_certificate, needs_openssl, serving
from tests.support.traces import as_otlp_json, priced

JSON = {"Content-Type": "application/json"}
GZIP = PROTOBUF | {"Content-Encoding": "gzip"}
EXPORT = "/opentelemetry.proto.collector.trace.v1.TraceService/Export"
SPANS = priced().spans


def by_grpc(served, body, credentials=None, **options):
    with (
        grpc.secure_channel(served.grpc, credentials) if credentials else grpc.insecure_channel(served.grpc) as channel
    ):
        try:
            return ExportTraceServiceResponse.FromString(channel.unary_unary(EXPORT)(body, timeout=60, **options))
        except grpc.RpcError as error:
            return error.code().name


def verdicts():
    return [row["verdict"] for row in query("SELECT verdict FROM runs ORDER BY run_id")]


def test_every_encoding_is_queryable_once_acknowledged():
    def body(number):
        return as_protobuf(priced(number=number).spans)

    with serving() as served:
        replies = [
            served.post(body(1)),
            served.post(gzip.compress(body(2)), GZIP),
            served.post(zstandard.compress(body(3)), PROTOBUF | {"Content-Encoding": "zstd"}),
            served.post(b""),
            served.post(as_otlp_json(priced(number=4).spans), {"Content-Type": "application/json; charset=utf-8"}),
        ]
        assert [(r.status_code, r.content) for r in replies] == [(200, b"")] * 4 + [(200, b"{}")]
        assert [r.headers["content-type"] for r in replies[-2:]] == ["application/x-protobuf", "application/json"]
        assert not by_grpc(served, body(5), compression=grpc.Compression.Gzip).HasField("partial_success")
        assert verdicts() == ["grounded"] * 5


def test_a_bad_record_is_rejected_alone():
    bad = replace(SPANS[0], trace_id="0" * 32)
    logs = as_otlp_json([LogRecord(SPANS[0].trace_id, SPANS[1].span_id, "a"), LogRecord("", "", "b")])
    with serving() as served:
        assert by_grpc(served, as_protobuf([bad, *SPANS[:2]])).partial_success.rejected_spans == 1
        partial = served.post(as_otlp_json([replace(bad, span_id="nope"), *SPANS[2:]]), JSON).json()["partialSuccess"]
        assert (partial["rejectedSpans"], "'nope' is not a span id" in partial["errorMessage"]) == ("1", True)
        assert served.post(logs, JSON, "/v1/logs").json()["partialSuccess"]["rejectedLogRecords"] == "1"
        assert (verdicts(), len(query("FROM logs"))) == (["grounded"], 1)


def gzipped(piece, megabytes):
    packer = zlib.compressobj(1, wbits=31)
    return b"".join(packer.compress(piece * (2**20 // len(piece))) for _ in range(megabytes)) + packer.flush()


@pytest.mark.skipif(sys.platform != "linux", reason="memory is read from /proc")
def test_bad_bodies_get_the_right_status_within_a_memory_cap_and_the_next_request_works():
    too_much = b"x" * (MAX_REQUEST_BYTES + 1)
    bodies = [
        (b"\xff" * 100, PROTOBUF, 400),
        (b'{"resourceSpans": 7}', JSON, 400),
        (b"[" * 100_000, JSON, 400),
        (b"not gzip", GZIP, 400),
        (gzip.compress(as_protobuf(SPANS))[:-20], GZIP, 400),
        (b"{}", {"Content-Type": "text/plain"}, 415),
        (b"", PROTOBUF | {"Content-Encoding": "br"}, 415),
        (b"{}", JSON | {"Origin": "https://example.org"}, 403),
        (too_much, PROTOBUF, 413),
        (iter([too_much]), PROTOBUF, 413),
        (gzipped(b"x", 600), GZIP, 413),
        (gzipped(b"\x0a\x00", 60), GZIP, 413),
        (gzipped(b"\x0a\x03\x1a\x01a", 60), GZIP, 413),
    ]
    with serving() as served:
        replies = [served.post(body, headers) for body, headers, _ in bodies]
        assert [reply.status_code for reply in replies] == [status for _, _, status in bodies]
        assert "not an OTLP protobuf request" in Status.FromString(replies[0].content).message
        assert "not an OTLP/JSON request" in replies[1].json()["message"]
        assert (http.get(served.url + "/v1/traces").status_code, served.post(b"", path="/v1/nothing").status_code) == (
            405,
            404,
        )
        assert by_grpc(served, b"\xff" * 100) == "INVALID_ARGUMENT"
        assert by_grpc(served, too_much) == "RESOURCE_EXHAUSTED"
        assert by_grpc(served, b"x" * 600 * 2**20, compression=grpc.Compression.Gzip) == "RESOURCE_EXHAUSTED"
        assert served.post(as_protobuf(SPANS)).status_code == 200
        assert served.peak_megabytes() < 550
    assert verdicts() == ["grounded"]


def test_a_string_that_was_cut_inside_a_character_loses_no_span():
    body = as_protobuf(SPANS)
    assert b"test-instrumentation" in body
    with serving() as served:
        assert served.post(body.replace(b"test-instrumentation", b"test-instrumentatio\xc3")).status_code == 200
    assert verdicts() == ["grounded"]


def test_a_store_that_cannot_be_written_asks_for_a_retry_and_fails_its_health_check():
    with serving() as served:
        Path(".otel-promises/seg").write_text("in the way")
        reply = served.post(as_protobuf(SPANS))
        assert (reply.status_code, reply.headers["retry-after"]) == (503, "1")
        assert by_grpc(served, as_protobuf(SPANS)) == "UNAVAILABLE"
        assert http.get(served.url + "/healthz").status_code == 503
        Path(".otel-promises/seg").unlink()
        assert http.get(served.url + "/healthz").json() == {"status": "ok"}
        assert served.post(as_protobuf(SPANS)).status_code == 200


def test_a_body_that_is_cut_short_or_is_not_for_this_signal_is_not_acknowledged():
    with serving() as served:
        cut = served.post(zstandard.compress(as_protobuf(SPANS))[:-20], PROTOBUF | {"Content-Encoding": "zstd"})
        other = served.post(b'{"resourceLogs": []}', {"Content-Type": "application/json"})
    assert (cut.status_code, other.status_code) == (400, 400)


def test_unknown_fields_are_ignored():
    request = json.loads(as_otlp_json(SPANS)) | {"future": 1}
    request["resourceSpans"][0]["scopeSpans"][0]["spans"][0]["future"] = {"a": [1]}
    with serving() as served:
        replies = [served.post(body, JSON) for body in ('{"future": 1}', json.dumps(request))]
        replies.append(served.post(as_protobuf(priced(number=2).spans) + b"\xf8\x01\x01"))  # field 31
    assert ([reply.status_code for reply in replies], verdicts()) == ([200] * 3, ["grounded"] * 2)


def test_a_stock_sdks_metrics_are_taken_and_discarded():
    meters = MeterProvider([collected := InMemoryMetricReader()], shutdown_on_exit=False)
    meters.get_meter("test").create_counter("calls").add(1)
    with serving() as served:
        exporters = HttpMetrics(f"{served.url}/v1/metrics"), GrpcMetrics(served.grpc, insecure=True)
        assert [exporter.export(collected.get_metrics_data()).name for exporter in exporters] == ["SUCCESS"] * 2
        assert served.post('{"resourceMetrics": []}', JSON, "/v1/metrics").json() == {}
    assert query("FROM spans") == []


def test_json_has_the_same_limit_on_records(monkeypatch):
    monkeypatch.setattr("otel_promises._receiver.requests.MAX_RECORDS", len(SPANS) - 1)
    with pytest.raises(RefusalError, match="more than"):
        ingest.Ingestor(Store(), None, print).accept(as_otlp_json(SPANS).encode(), "traces", is_json=True)


def test_more_than_it_can_hold_is_asked_to_come_again():
    receiver = ingest.Ingestor(Store(), None, print)
    with receiver.admit() as first, receiver.admit() as second:
        first(MAX_REQUEST_BYTES)
        second(MAX_REQUEST_BYTES)
        with pytest.raises(RefusalError, match="send this again"), receiver.admit() as third:
            third(1)
    with receiver.admit() as later:
        later(MAX_REQUEST_BYTES)


def test_a_token_guards_both_listeners_and_not_the_health_route():
    body, right = as_protobuf(SPANS), "Bearer s3cret"
    with serving(OTEL_PROMISES_TOKEN="s3cret") as served:
        statuses = [
            served.post(body, PROTOBUF | {"Authorization": given}).status_code for given in ("", "Bearer x", right)
        ]
        assert statuses == [401, 401, 200]
        assert by_grpc(served, body) == "UNAUTHENTICATED"
        assert by_grpc(served, body, metadata=[("authorization", right)]) == ExportTraceServiceResponse()
        assert http.get(served.url + "/healthz").status_code == 200


def test_it_refuses_to_start_unsafely_or_on_a_port_in_use():
    assert "a token is needed" in run("serve", "--host", "0.0.0.0", status=2).stderr
    with socket.create_server(("127.0.0.1", 0)) as held:
        for taken, free in (("--port", "--grpc-port"), ("--grpc-port", "--port")):
            assert f"in use; {taken} picks" in run("serve", taken, held.getsockname()[1], free, 0, status=2).stderr


@needs_openssl
def test_tls_covers_both_listeners():
    with serving(*make_certificate()) as served:
        with httpx.Client(verify=ssl.create_default_context(cafile="cert.pem"), trust_env=False) as client:
            assert client.post(served.url + "/v1/traces", content=as_protobuf(SPANS[:2]), headers=PROTOBUF).is_success
        by_grpc(served, as_protobuf(SPANS[2:]), grpc.ssl_channel_credentials(Path("cert.pem").read_bytes()))
    assert (served.url[:8], verdicts()) == ("https://", ["grounded"])


def test_a_run_is_diagnosed_when_it_settles_and_again_when_late_spans_come():
    spans = priced("It costs £47.25.").spans
    with serving("--settle", 0.1) as served:
        served.post(as_protobuf(spans[1:-1]))
        eventually(lambda: list(Path(".otel-promises/cache").glob("*/seg/*")))
        served.post(as_protobuf([spans[0], spans[-1]]))
        assert served.process.stderr.readline() == f"poisoned: run {spans[0].trace_id[:12]}, step 4, fabricated\n"


def test_sigterm_stops_it_cleanly_after_a_last_look_at_what_is_waiting():
    with serving("--settle", 3600) as served:
        served.post(as_protobuf(priced("It costs £47.25.").spans))
        served.process.terminate()
        assert (served.process.wait(30), served.process.stderr.read().split(":")[0]) == (0, "poisoned")


def test_after_kill_9_under_load_every_acknowledged_span_is_there_once():
    acknowledged, numbers = [], count(1)

    def send(served):
        while True:
            spans = priced(number=next(numbers)).spans
            try:
                for _ in range(2):  # as an exporter does that missed the reply
                    if served.post(as_protobuf(spans)).status_code == 200:
                        acknowledged.extend(spans)
            except httpx.TransportError:
                return

    for goal in (200, 700):
        with serving("--settle", 0) as served:
            senders = [threading.Thread(target=send, args=[served]) for _ in range(4)]
            for sender in senders:
                sender.start()
            eventually(lambda goal=goal: len(acknowledged) >= goal, 90)
        for sender in senders:
            sender.join()
    with serving() as served:
        assert served.post(as_protobuf(SPANS)).status_code == 200
    stored = [tuple(row.values()) for row in query("SELECT trace_id, span_id FROM spans")]
    assert len(stored) == len(set(stored))
    assert {(span.trace_id, span.span_id) for span in acknowledged} <= set(stored)
