"""The real Jaeger, on loopback."""

import json
import os
import shutil
from contextlib import contextmanager

import pytest

from otel_promises._formats import otlp_proto
from tests.support.servers import QUIET, answering, eventually, free_ports, http, is_listening, running

needs_jaeger = pytest.mark.skipif(not shutil.which("jaeger-all-in-one"), reason="jaeger-all-in-one is not on PATH")
LISTENERS = (
    "query.http-server.host-port", "collector.zipkin.host-port", "collector.grpc-server.host-port",
    "collector.http-server.host-port", "query.grpc-server.host-port", "admin.http.host-port", "http-server.host-port",
    "processor.jaeger-binary.server-host-port", "processor.jaeger-compact.server-host-port",
    "processor.zipkin-compact.server-host-port",
)  # fmt: skip


def as_zipkin(span):
    return {
        "traceId": span.trace_id,
        "id": span.span_id,
        **({"parentId": span.parent_span_id} if span.parent_span_id else {}),
        "name": span.name,
        "timestamp": span.start_ns // 1000,
        "duration": max((span.end_ns - span.start_ns) // 1000, 1),
        "localEndpoint": {"serviceName": span.origin.service},
        "tags": {key: value if isinstance(value, str) else json.dumps(value) for key, value in span.attributes.items()},
    }


@contextmanager
def jaeger():
    """Its query address, and an OTLP address. This Jaeger predates OTLP, so a relay hands it each batch as Zipkin."""
    ports = free_ports(len(LISTENERS))
    options = [f"--{name}=127.0.0.1:{port}" for name, port in zip(LISTENERS, ports, strict=True)]
    environment = os.environ | {"JAEGER_DISABLED": "true", "SPAN_STORAGE_TYPE": "memory"}

    def relay(request):
        batch = [as_zipkin(span) for span in otlp_proto.read(request.body)]
        return 200 if http.post(f"http://127.0.0.1:{ports[1]}/api/v2/spans", json=batch).is_success else 503, b""

    command = ["jaeger-all-in-one", *options, f"--reporter.grpc.host-port=127.0.0.1:{ports[2]}"]
    with running(command, env=environment, **QUIET), answering(relay) as otlp:
        eventually(lambda: is_listening(ports[0]) and is_listening(ports[1]))
        yield f"http://127.0.0.1:{ports[0]}", otlp
