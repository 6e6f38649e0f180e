"""Starts and stops the HTTP server, the gRPC server and the background analyzer."""

import ipaddress
import signal
import socket
import ssl
import threading
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import uvicorn
from starlette.types import ASGIApp

from otel_promises._model.errors import InputError
from otel_promises._receiver import over_grpc, over_http
from otel_promises._receiver.background_analyzer import BackgroundAnalyzer
from otel_promises._receiver.ingest import Ingestor
from otel_promises._store.store import Store

TOKEN_VARIABLE = "OTEL_PROMISES_TOKEN"
_GRACE_SECONDS = 4


@dataclass(frozen=True)
class ListenOptions:
    """Where the receiver listens, and with which token and certificate."""

    host: str
    port: int
    grpc_port: int | None
    token: str | None
    certificate: Path | None
    key: Path | None


def serve(
    store: Store,
    analyzer: BackgroundAnalyzer,
    listen_options: ListenOptions,
    pages: ASGIApp | None,
    ready: Callable[[str, str | None], None],
) -> None:
    """Serve until SIGTERM or SIGINT. `ready` is called with the HTTP and the gRPC address."""
    listener = _bind(listen_options)
    tls = _load_tls(listen_options)
    store.create()
    ingestor = Ingestor(store, listen_options.token, analyzer.note_arrival)
    address, port = listener.getsockname()[:2]
    host = f"[{address}]" if ":" in address else address
    grpc_server, grpc_address = None, None
    if listen_options.grpc_port is not None:
        # gRPC reports a port in use with a screenful of its own, so we look first.
        _listen(listener.family, address, listen_options.grpc_port, "--grpc-port").close()
        grpc_server, grpc_port = over_grpc.start(ingestor, f"{host}:{listen_options.grpc_port}", tls)
        grpc_address = f"{host}:{grpc_port}"
    http_server = uvicorn.Server(
        uvicorn.Config(
            over_http.make_app(ingestor, pages),
            ssl_certfile=listen_options.certificate,
            ssl_keyfile=listen_options.key,
            log_config=None,
            access_log=False,
            lifespan="off",
            ws="none",
            timeout_graceful_shutdown=_GRACE_SECONDS,
        )
    )
    stopping = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stopping.set())
    # On a thread of its own, uvicorn leaves the signals to us.
    http_thread = threading.Thread(target=http_server.run, args=([listener],), daemon=True)
    http_thread.start()
    analyzer.start()
    ready(f"{'https' if tls else 'http'}://{host}:{port}", grpc_address)
    while http_thread.is_alive() and not stopping.wait(0.5):
        pass
    http_server.should_exit = True
    if grpc_server:
        grpc_server.stop(_GRACE_SECONDS).wait()
    http_thread.join()
    analyzer.stop(_GRACE_SECONDS)


def _bind(listen_options: ListenOptions) -> socket.socket:
    try:
        family, *_, (address, *_) = socket.getaddrinfo(listen_options.host, None, type=socket.SOCK_STREAM)[0]
    except (OSError, UnicodeError):
        raise InputError(f"{listen_options.host}: not an address of this machine") from None
    if not ipaddress.ip_address(address).is_loopback and not listen_options.token:
        raise InputError(f"{listen_options.host}: beyond loopback a token is needed; set {TOKEN_VARIABLE}")
    return _listen(family, str(address), listen_options.port, "--port")


def _listen(family: socket.AddressFamily, address: str, port: int, option: str) -> socket.socket:
    try:
        return socket.create_server((address, port), family=family)
    except OSError as error:
        cause = (error.strerror or str(error)).partition(" (")[0].lower()
        raise InputError(f"cannot listen on {address} port {port}: {cause}; {option} picks another") from None


def _load_tls(listen_options: ListenOptions) -> tuple[bytes, bytes] | None:
    certificate, key = listen_options.certificate, listen_options.key
    if certificate is None and key is None:
        return None
    if certificate is None or key is None:
        raise InputError("TLS needs both --tls-cert and --tls-key")
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(certificate, key, password="")
        return key.read_bytes(), certificate.read_bytes()
    except OSError:
        raise InputError(f"{certificate}, {key}: not a PEM certificate with its unencrypted key") from None
