"""OTLP over HTTP, and the health route."""

import asyncio
from typing import Any, cast, get_args

from google.protobuf import json_format
from google.rpc import code_pb2, status_pb2
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from otel_promises._receiver.ingest import RETRY_AFTER_SECONDS, Ingestor
from otel_promises._receiver.requests import MAX_REQUEST_BYTES, TOO_LARGE, Cause, RefusalError, Signal

_PROTOBUF, _JSON = "application/x-protobuf", "application/json"
_BODY_SECONDS = 60
_STATUSES: dict[Cause, tuple[int, int, dict[str, str]]] = {
    "malformed": (400, code_pb2.INVALID_ARGUMENT, {}),
    "unauthenticated": (401, code_pb2.UNAUTHENTICATED, {"WWW-Authenticate": "Bearer"}),
    "too_large": (413, code_pb2.RESOURCE_EXHAUSTED, {}),
    "unsupported": (415, code_pb2.INVALID_ARGUMENT, {}),
    "busy": (503, code_pb2.UNAVAILABLE, {"Retry-After": str(RETRY_AFTER_SECONDS)}),
}


def make_app(ingestor: Ingestor, pages: ASGIApp | None) -> ASGIApp:
    """Return the receiver as an ASGI app. Other paths go to `pages`."""

    async def export(request: Request) -> Response:
        signal = cast(Signal, request.url.path.rpartition("/")[2])
        content_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()
        try:
            ingestor.authenticate(request.headers.get("authorization", ""))
            # Browsers always send it and exporters never do, so no web page can write to a store on loopback.
            if "origin" in request.headers:
                return _reply(
                    status_pb2.Status(code=code_pb2.PERMISSION_DENIED, message="no web page may send traces here"),
                    content_type,
                    403,
                )
            if content_type not in (_PROTOBUF, _JSON):
                raise RefusalError("unsupported", f"the content type must be {_PROTOBUF} or {_JSON}")
            if int(request.headers.get("content-length") or 0) > MAX_REQUEST_BYTES:
                raise RefusalError("too_large", TOO_LARGE)
            with ingestor.admit() as book:
                chunks = []
                async with asyncio.timeout(_BODY_SECONDS):
                    async for chunk in request.stream():
                        book(len(chunk))
                        chunks.append(chunk)
                body, encoding = b"".join(chunks), request.headers.get("content-encoding", "").strip().lower()
                chunks.clear()
                reply = await run_in_threadpool(
                    ingestor.accept, body, signal, encoding=encoding, is_json=content_type == _JSON
                )
            return _reply(reply, content_type)
        except RefusalError as refusal:
            status, code, headers = _STATUSES[refusal.cause]
            return _reply(status_pb2.Status(code=code, message=str(refusal)), content_type, status, headers)
        except (ClientDisconnect, TimeoutError):
            return _reply(
                status_pb2.Status(code=code_pb2.UNAVAILABLE, message="the body did not arrive"), content_type, 503
            )

    async def report_health(request: Request) -> Response:
        return JSONResponse({"status": "ok"}) if ingestor.is_healthy() else JSONResponse({"status": "failing"}, 503)

    routes = [Route(f"/v1/{signal}", export, methods=["POST"]) for signal in get_args(Signal)]
    receiver = Starlette(routes=[*routes, Route("/healthz", report_health)])

    async def route(scope: Scope, receive: Receive, send: Send) -> None:
        is_page = not scope["path"].startswith(("/v1/", "/healthz"))
        await (pages if pages and is_page else receiver)(scope, receive, send)

    return route


def _reply(message: Any, content_type: str, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    if content_type == _JSON:
        return Response(json_format.MessageToJson(message, indent=None), status, headers, _JSON)
    return Response(message.SerializeToString(), status, headers, _PROTOBUF)
