"""What HTTP and gRPC share: who may send, how much at once, and the write before the acknowledgement."""

import hmac
import logging
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceResponse

from otel_promises._formats.rows import Row
from otel_promises._model.errors import InputError
from otel_promises._model.span import VERDICT
from otel_promises._receiver import requests
from otel_promises._receiver.requests import RefusalError, Rejections, Signal
from otel_promises._store.store import Store

MAX_REQUESTS_AT_ONCE = 32
MAX_BYTES_AT_ONCE = 2 * requests.MAX_REQUEST_BYTES
RETRY_AFTER_SECONDS = 1
_DECODERS = 2
_PROBE_BYTES = 2**16

_log = logging.getLogger("otel_promises")


class Ingestor:
    """Authenticates, limits and stores export requests."""

    def __init__(self, store: Store, token: str | None, arrived: Callable[[set[str]], None]) -> None:
        self.store = store
        # Why the last write failed, until one succeeds.
        self.trouble: str | None = None
        self._token = token
        self._arrived = arrived
        self._lock = threading.Lock()
        self._requests = self._bytes = 0
        # Decoding holds the interpreter anyway, so more at once would only multiply the memory.
        self._decoding = threading.Semaphore(_DECODERS)

    def authenticate(self, authorization: str) -> None:
        scheme, _, given = authorization.partition(" ")
        if self._token and not (
            scheme.lower() == "bearer" and hmac.compare_digest(given.strip().encode(), self._token.encode())
        ):
            raise RefusalError(
                "unauthenticated", "send the header `Authorization: Bearer TOKEN` with this server's token"
            )

    def is_healthy(self) -> bool:
        """Whether the store can be written. After a failure it tests that, since no spans reach an unready server."""
        if self.trouble:
            with suppress(OSError, InputError):
                self.store.create()
                (segments := self.store.table.folder / "seg").mkdir(exist_ok=True)
                with tempfile.TemporaryFile(dir=segments, buffering=0) as probe:
                    probe.write(bytes(_PROBE_BYTES))
                self.trouble = None
        return not self.trouble

    @contextmanager
    def admit(self) -> Iterator[Callable[[int], None]]:
        """Count a request against the limits, and yield a function that counts its bytes as they arrive."""
        booked = 0

        def book(size: int) -> None:
            nonlocal booked
            with self._lock:
                booked += size
                self._bytes += size
                if booked > requests.MAX_REQUEST_BYTES:
                    raise RefusalError("too_large", requests.TOO_LARGE)
                if self._bytes > MAX_BYTES_AT_ONCE or self._requests > MAX_REQUESTS_AT_ONCE:
                    raise RefusalError("busy", "the receiver is busy; send this again")

        with self._lock:
            self._requests += 1
        try:
            book(0)
            yield book
        finally:
            with self._lock:
                self._requests -= 1
                self._bytes -= booked

    def accept(self, body: bytes, signal: Signal, *, encoding: str = "", is_json: bool = False) -> Any:
        """Store a request's records, and return the reply message. Every record not rejected is then on disk."""
        if signal == "metrics":  # an SDK sends them to the same endpoint, and logs an error for each refusal
            return ExportMetricsServiceResponse()
        rejections, traces = Rejections(), set[str]()

        def track_traces(rows: Iterator[Row]) -> Iterator[Row]:
            for row in rows:
                # One of our own verdicts, sent back to us, does not change its run.
                if row["trace_id"] not in traces and f'"{VERDICT}":' not in row["attributes"]:
                    traces.add(row["trace_id"])
                yield row

        with self._decoding:
            plain = requests.decompress(body, encoding)
            try:
                self.store.add_rows(
                    track_traces(requests.read_rows(plain, signal, rejections, is_json=is_json)), compact=False
                )
            except InputError as error:
                if self.trouble != str(error):
                    _log.error("%s", error)
                self.trouble = str(error)
                raise RefusalError("busy", "the store cannot be written; send this again") from None
        if traces:
            self.trouble = None
            self._arrived(traces)
        return rejections.make_reply(signal)
