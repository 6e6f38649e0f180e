"""Real servers on loopback, each started by the test and ended by its own process id."""

import os
import re
import shutil
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest
from google.protobuf.json_format import ParseDict
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from otel_promises._formats import otlp_json

PROTOBUF = {"Content-Type": "application/x-protobuf"}
QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
http = httpx.Client(trust_env=False, timeout=60)
needs_openssl = pytest.mark.skipif(not shutil.which("openssl"), reason="openssl makes the test's certificate")


def make_certificate():
    """The options that give it to `serve`."""
    request = "req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=test -addext"
    subprocess.run(["openssl", *request.split(), "subjectAltName=IP:127.0.0.1"], check=True, capture_output=True)
    return "--tls-cert", "cert.pem", "--tls-key", "key.pem"


def as_protobuf(spans):
    request = ExportTraceServiceRequest()
    for document in otlp_json.write(spans):
        ParseDict(document, request)
    # The stock parser reads ids as base64, and OTLP/JSON has them in hex.
    parsed = [span for group in request.resource_spans for scoped in group.scope_spans for span in scoped.spans]
    for span, original in zip(parsed, spans, strict=True):
        span.trace_id, span.span_id = bytes.fromhex(original.trace_id), bytes.fromhex(original.span_id)
        span.parent_span_id = bytes.fromhex(original.parent_span_id or "")
    return request.SerializeToString()


def eventually(attempt, seconds=30):
    """The first result that is true."""
    deadline = time.monotonic() + seconds
    while not (result := attempt()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return result


def free_ports(count):
    sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [held.getsockname()[1] for held in sockets]
    for held in sockets:
        held.close()
    return ports


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def running(command, **options):
    process = subprocess.Popen(list(map(str, command)), text=True, **options)
    try:
        yield process
    finally:
        process.kill()
        process.wait()


class Serve:
    def __init__(self, process):
        self.process = process
        line = process.stderr.readline()
        assert line.startswith("receiving"), line + process.stderr.read()
        self.url, self.grpc = re.search(r"at (\S+) and by gRPC at (\S+),", line).groups()

    def post(self, body, headers=PROTOBUF, path="/v1/traces"):
        return http.post(self.url + path, content=body, headers=headers)

    def get(self, path, **options):
        """Once the runs have been diagnosed."""

        def answer():
            reply = http.get(self.url + path, follow_redirects=True, **options)
            return reply.status_code != 503 and reply

        return eventually(answer)

    def peak_megabytes(self):
        with open(f"/proc/{self.process.pid}/status") as status:
            return int(re.search(r"VmHWM:\s*(\d+)", status.read())[1]) / 1024


@contextmanager
def serving(*options, **environment):
    command = [sys.executable, "-m", "otel_promises", "serve", "--port", 0, "--grpc-port", 0, *options]
    with running(command, stderr=subprocess.PIPE, env=os.environ | environment) as process:
        yield Serve(process)


@contextmanager
def answering(answer):
    """A server whose every reply is `answer(request)`: a status, a body and perhaps headers."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, body, *headers = answer(self)
            self.send_response(status)
            for name, value in {"Content-Length": len(body), **(headers[0] if headers else {})}.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(body)

        do_POST = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.handle_error = lambda *_: None  # a client that gave up is part of some tests
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
