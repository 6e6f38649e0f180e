"""Loopback OTLP endpoints that keep each request's bytes."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import grpc

from tests.support.servers import answering


def http_endpoint(bodies):
    return answering(lambda request: bodies.append(request.body) or (200, b""))


@contextmanager
def grpc_endpoint(bodies):
    export = grpc.unary_unary_rpc_method_handler(lambda body, _: bodies.append(body) or b"")
    service = grpc.method_handlers_generic_handler(
        "opentelemetry.proto.collector.trace.v1.TraceService", {"Export": export}
    )
    server = grpc.server(ThreadPoolExecutor(1), [service])
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    try:
        yield f"http://127.0.0.1:{port}"
    finally:
        server.stop(None).wait()
