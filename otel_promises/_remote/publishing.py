"""Verdicts sent by OTLP, each once."""

import os
import re
import time
from collections.abc import Iterable, Mapping
from typing import Any
from urllib.parse import unquote, urlsplit

from google.protobuf.message import DecodeError
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTraceServiceRequest,
    ExportTraceServiceResponse,
)
from opentelemetry.proto.trace.v1 import trace_pb2

from otel_promises._formats.fields import derive_id
from otel_promises._model.errors import InputError
from otel_promises._model.version import __version__
from otel_promises._remote import http_client, verdicts
from otel_promises._remote.stock_exporter import StockExporter, has_certificates, read_variable
from otel_promises._service import DiagnosedRun
from otel_promises._store import disk
from otel_promises._store.store import Store

_BATCH_SPANS = 500
_PATH = "/v1/traces"
_TIMEOUT_SECONDS = 10
_HOST_AND_PORT = re.compile(r"(?:[\w.-]+|\[[0-9a-fA-F:]+\]):\d+")


class Publisher:
    """Sends verdicts to one OTLP endpoint. By default that is the one that OTEL_* names, with its headers."""

    def __init__(
        self,
        store: Store,
        endpoint: str | None,
        protocol: str | None,
        headers: Mapping[str, str],
        timeout: float | None,
    ) -> None:
        url = endpoint or read_variable("ENDPOINT")
        if not endpoint:
            usual = [unquote(header) for header in read_variable("HEADERS").split(",") if header.strip()]
            headers = {**http_client.parse_headers(usual), **headers}
        base = url.rstrip("/").removesuffix(_PATH)
        self.name = re.sub(r"//[^/]*@", "//", base)
        self._is_grpc = (protocol or _find_protocol(url, is_named=bool(endpoint))) == "grpc"
        self._headers = headers
        self._timeout_seconds = timeout or _TIMEOUT_SECONDS
        is_bare = self._is_grpc and _HOST_AND_PORT.fullmatch(url)
        if not is_bare:
            self._client = http_client.Client(base, headers, self._timeout_seconds)
        is_whole = not endpoint and os.environ.get("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "").strip()
        target = base if self._is_grpc else url if is_whole else base + _PATH
        is_tuned = not endpoint and any(map(read_variable, ("COMPRESSION", "TIMEOUT", "INSECURE")))
        # Our own client is kept where it will do, since the stock exporters do not report spans that were rejected.
        self._stock = None
        if is_bare or is_tuned or has_certificates() or not (self._is_grpc or target.endswith(_PATH)):
            self._stock = StockExporter(self.name, target, headers, timeout, is_grpc=self._is_grpc)
        self._store = store
        # Jaeger and Tempo keep a span as often as it is sent, so we have to remember what was.
        tenant = next((value for name, value in headers.items() if name.lower() == "x-scope-orgid"), None)
        self._log = store.table.folder / "published" / derive_id(self.name, tenant)
        self._sent: set[str] = set()
        self._read_bytes = 0

    def publish(self, found: Iterable[DiagnosedRun], *, again: bool = False) -> list[DiagnosedRun]:
        """Send the verdicts that this endpoint has not had yet, and return their runs."""
        spans = {span.span_id.hex(): (span, one) for one in found for span in [verdicts.make_span(one)]}
        if not spans:
            return []
        self._store.create()
        with self._store.translate_errors():
            self._log.parent.mkdir(exist_ok=True)
            with disk.lock_exclusive(self._log, wait=True), self._log.open("rb+") as log:
                log.seek(self._read_bytes)
                self._sent.update(log.read().decode(errors="replace").split())
                self._read_bytes = log.tell()
                fresh = [span_id for span_id in spans if again or span_id not in self._sent]
                for start in range(0, len(fresh), _BATCH_SPANS):
                    batch = fresh[start : start + _BATCH_SPANS]
                    rejection = self._send([spans[span_id][0] for span_id in batch])
                    # OTLP forbids sending a batch again that was taken in part.
                    log.write("".join(f"\n{span_id}\n" for span_id in batch).encode())
                    log.flush()
                    if rejection:
                        raise InputError(f"{self.name}: {rejection}")
        return [spans[span_id][1] for span_id in fresh]

    def _send(self, spans: list[trace_pb2.Span]) -> str | None:
        """What the receiver says of the spans that it rejected, if any."""
        if self._stock:
            self._stock.send(spans)
            return None
        request = ExportTraceServiceRequest()
        group = request.resource_spans.add()
        group.resource.attributes.append(verdicts.make_attribute("service.name", verdicts.SERVICE))
        group.scope_spans.add(scope={"name": verdicts.SCOPE, "version": __version__}).spans.extend(spans)
        body = request.SerializeToString()
        if self._is_grpc:
            answer = self._send_by_grpc(body)
        else:
            reply = self._client.request(
                "POST", _PATH, content=body, headers={"Content-Type": "application/x-protobuf"}
            )
            if reply.status not in (200, 202, 204) or reply.body.lstrip()[:1] == b"<":
                raise self._client.make_unexpected_error(reply, "an OTLP/HTTP receiver (usually on port 4318)")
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


def _find_protocol(url: str, *, is_named: bool) -> str:
    """Choose HTTP or gRPC. A named endpoint's port or path wins over the variable, which may be for another one."""
    usual = "grpc" if url.rstrip("/").endswith(":4317") else None
    usual = "http" if url.rstrip("/").endswith((":4318", _PATH)) else usual
    variable = "" if is_named and usual else read_variable("PROTOCOL").lower()
    if variable not in ("", "grpc", "http/protobuf", "http/json"):
        raise InputError(f"OTEL_EXPORTER_OTLP_PROTOCOL is {variable!r}; it should be grpc or http/protobuf")
    return variable or usual or ("grpc" if _HOST_AND_PORT.fullmatch(url) else "http")


def can_be_published(found: DiagnosedRun) -> bool:
    """A transcript has no trace in any back end."""
    return bool(found.run.steps) and found.run.steps[-1].message_index is None
