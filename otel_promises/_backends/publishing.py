"""Verdicts sent by OTLP, each once."""

import os
import time
from collections.abc import Iterable, Mapping
from typing import Any
from urllib.parse import unquote, urlsplit

from google.protobuf.message import DecodeError
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTraceServiceRequest,
    ExportTraceServiceResponse,
)

from otel_promises._backends import http_client, verdicts
from otel_promises._formats.fields import derived_id
from otel_promises._model.errors import InputError
from otel_promises._model.version import __version__
from otel_promises._pipeline import Diagnosed
from otel_promises._store import disk
from otel_promises._store.store import Store

_BATCH_SPANS = 500
_PATH = "/v1/traces"


def from_environment() -> tuple[str | None, list[str]]:
    """The endpoint that OTEL_* names, and the headers that go with it and with no other."""

    def setting(name: str) -> str:
        return os.environ.get(f"OTEL_EXPORTER_OTLP_TRACES_{name}") or os.environ.get(f"OTEL_EXPORTER_OTLP_{name}", "")

    return setting("ENDPOINT") or None, [unquote(header) for header in setting("HEADERS").split(",") if header.strip()]


class Publisher:
    def __init__(
        self, store: Store, endpoint: str, protocol: str | None, headers: Mapping[str, str], timeout_seconds: float
    ) -> None:
        self._client = http_client.Client(endpoint.rstrip("/").removesuffix(_PATH), headers, timeout_seconds)
        self.name = self._client.name
        self._is_grpc = protocol == "grpc" or (protocol is None and self.name.endswith(":4317"))
        self._headers = headers
        self._timeout_seconds = timeout_seconds
        self._store = store
        # Jaeger and Tempo keep a span as often as it is sent, so we have to remember what was.
        tenant = next((value for name, value in headers.items() if name.lower() == "x-scope-orgid"), None)
        self._log = store.table.folder / "published" / derived_id(self.name, tenant)
        self._sent: set[str] = set()
        self._read_bytes = 0

    def publish(self, found: Iterable[Diagnosed], *, again: bool = False) -> list[Diagnosed]:
        """Those that were sent now."""
        spans = {span.span_id.hex(): (span, one) for one in found for span in [verdicts.span_of(one)]}
        if not spans:
            return []
        self._store.create()
        with self._store.failures():
            self._log.parent.mkdir(exist_ok=True)
            with disk.exclusive(self._log, wait=True), self._log.open("rb+") as log:
                log.seek(self._read_bytes)
                self._sent.update(log.read().decode(errors="replace").split())
                self._read_bytes = log.tell()
                fresh = [span_id for span_id in spans if again or span_id not in self._sent]
                for start in range(0, len(fresh), _BATCH_SPANS):
                    batch = fresh[start : start + _BATCH_SPANS]
                    request = ExportTraceServiceRequest()
                    group = request.resource_spans.add()
                    group.resource.attributes.append(verdicts.attribute("service.name", verdicts.SERVICE))
                    scope = {"name": "otel_promises.verdict", "version": __version__}
                    group.scope_spans.add(scope=scope).spans.extend(spans[span_id][0] for span_id in batch)
                    rejection = self._send(request.SerializeToString())
                    # OTLP forbids sending a batch again that was taken in part.
                    log.write("".join(f"\n{span_id}\n" for span_id in batch).encode())
                    log.flush()
                    if rejection:
                        raise InputError(f"{self.name}: {rejection}")
        return [spans[span_id][1] for span_id in fresh]

    def _send(self, body: bytes) -> str | None:
        """What the receiver says of the spans that it rejected, if any."""
        if self._is_grpc:
            answer = self._send_by_grpc(body)
        else:
            reply = self._client.request(
                "POST", _PATH, content=body, headers={"Content-Type": "application/x-protobuf"}
            )
            if reply.status not in (200, 202, 204) or reply.body.lstrip()[:1] == b"<":
                raise self._client.unexpected(reply, "an OTLP/HTTP receiver (usually on port 4318)")
            answer = reply.body
        try:
            partial = ExportTraceServiceResponse.FromString(answer).partial_success
        except DecodeError:  # some receivers answer in JSON whatever they were sent
            return None
        count = partial.rejected_spans
        return f"it rejected {count} of the verdicts: {partial.error_message}" if count else None

    def _send_by_grpc(self, body: bytes) -> bytes:
        import grpc

        parts = urlsplit(self.name)
        is_secure = parts.scheme == "https"
        channel = (
            grpc.secure_channel(parts.netloc, grpc.ssl_channel_credentials())
            if is_secure
            else grpc.insecure_channel(parts.netloc)
        )
        metadata = tuple((name.lower(), value) for name, value in self._headers.items())
        with channel:
            export: Any = channel.unary_unary("/opentelemetry.proto.collector.trace.v1.TraceService/Export")
            for attempt in range(http_client.TRIES):
                try:
                    return bytes(export(body, timeout=self._timeout_seconds, metadata=metadata))
                except grpc.RpcError as error:
                    cause = f"{error.code().name} ({error.details()})"
                    if error.code() not in (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.DEADLINE_EXCEEDED):
                        break
                    time.sleep(http_client.FIRST_PAUSE_SECONDS * 2**attempt * (attempt < http_client.TRIES - 1))
        raise InputError(f"{self.name}: {cause}")


def can_be_published(found: Diagnosed) -> bool:
    """A transcript has no trace in any back end."""
    return bool(found.run.steps) and found.run.steps[-1].message_index is None
