"""OTLP over gRPC."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import grpc

from otel_promises._receiver.ingest import Ingestor
from otel_promises._receiver.requests import MAX_REQUEST_BYTES, Cause, RefusalError, Signal

_METHODS: dict[str, Signal] = {
    "/opentelemetry.proto.collector.trace.v1.TraceService/Export": "traces",
    "/opentelemetry.proto.collector.logs.v1.LogsService/Export": "logs",
    "/opentelemetry.proto.collector.metrics.v1.MetricsService/Export": "metrics",
}
# Clients retry UNAVAILABLE, and none of the others.
_CODES: dict[Cause, Any] = {
    "malformed": grpc.StatusCode.INVALID_ARGUMENT,
    "unsupported": grpc.StatusCode.INVALID_ARGUMENT,
    "unauthenticated": grpc.StatusCode.UNAUTHENTICATED,
    "too_large": grpc.StatusCode.RESOURCE_EXHAUSTED,
    "busy": grpc.StatusCode.UNAVAILABLE,
}
_WORKERS = 4


class _Service(grpc.GenericRpcHandler):  # type: ignore[misc,unused-ignore]
    def __init__(self, ingestor: Ingestor) -> None:
        self._ingestor = ingestor

    def service(self, details: Any) -> Any:
        signal = _METHODS.get(details.method)
        # To the client this is a unary call. Taken as a stream, its body is not read before the token is checked.
        return signal and grpc.stream_unary_rpc_method_handler(partial(self._export, signal))

    def _export(self, signal: Signal, bodies: Any, context: Any) -> bytes | None:
        try:
            self._ingestor.authenticate(dict(context.invocation_metadata()).get("authorization", ""))
            with self._ingestor.admit() as book:
                body = next(bodies, b"")
                book(len(body))
                reply: bytes = self._ingestor.accept(body, signal).SerializeToString()
                return reply
        except RefusalError as refusal:
            context.set_code(_CODES[refusal.cause])
            context.set_details(str(refusal))
        except grpc.RpcError:  # the client went away, or gRPC itself has refused the message for its size
            pass
        return None


def start(ingestor: Ingestor, address: str, tls: tuple[bytes, bytes] | None) -> tuple[Any, int]:
    """The running server, and its port. `tls` is a key and its certificate chain."""
    options = [("grpc.max_receive_message_length", MAX_REQUEST_BYTES), ("grpc.so_reuseport", 0)]
    server = grpc.server(ThreadPoolExecutor(_WORKERS), [_Service(ingestor)], options=options)
    port = (
        server.add_secure_port(address, grpc.ssl_server_credentials([tls]))
        if tls
        else server.add_insecure_port(address)
    )
    server.start()
    return server, port
