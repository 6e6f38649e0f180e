"""Jaeger's query API: v3 where it is there and whole, else the one that its UI used."""

from datetime import UTC, datetime
from functools import cached_property
from typing import Any

from otel_promises._model.span import Record
from otel_promises._queries import group_by_trace
from otel_promises._remote.http_client import Client, Reply
from otel_promises._remote.pulling.source import Hits, read_reply
from otel_promises._text import loose_json

# Before 1.54, v3 used this name, and lost the names of span events.
_EARLY_V3 = b'"instrumentationLibrarySpans"'


class Jaeger:
    """A `Source` for Jaeger."""

    shortest_seconds = 0
    lag_seconds = 5
    widest_seconds = 10 * 365 * 86400

    def __init__(self, client: Client, services: tuple[str, ...]) -> None:
        self._client = client
        self._services = services

    def fetch_trace(self, trace_id: str) -> list[Record]:
        return self._get(f"/api/v3/traces/{trace_id}", {}, f"/api/traces/{trace_id}", {})

    def search(self, start: int, end: int, limit: int) -> Hits:
        hits: Hits = {}
        # Jaeger searches one service at a time, and ours holds only verdicts.
        for service in self._services or [name for name in self._list_services() if name != "otel-promises"]:
            v3 = {
                "service_name": service,
                "start_time_min": _format_time(start),
                "start_time_max": _format_time(end),
                "num_traces": limit,
            }
            legacy = {"service": service, "start": start * 10**6, "end": end * 10**6, "limit": limit}
            found = self._get(
                "/api/v3/traces", {f"query.{key}": value for key, value in v3.items()}, "/api/traces", legacy
            )
            hits.update(group_by_trace(found))
        return hits

    @cached_property
    def _has_v3(self) -> bool:
        reply = self._client.request("GET", "/api/v3/services")
        return reply.status == 200 and isinstance(_parse_body(reply), dict)  # an unknown path gets the UI's page

    def _list_services(self) -> list[str]:
        reply = self._client.request("GET", "/api/v3/services" if self._has_v3 else "/api/services")
        if reply.status != 200 or not isinstance(listed := _parse_body(reply), dict):
            raise self._client.make_unexpected_error(reply, "Jaeger's list of services")
        return list(map(str, listed.get("services") or listed.get("data") or ()))

    def _get(self, v3_path: str, v3_query: dict[str, Any], path: str, query: dict[str, Any]) -> list[Record]:
        reply = self._client.request("GET", v3_path, params=v3_query) if self._has_v3 else None
        if reply is None or (_EARLY_V3 in reply.body[:20_000] and reply.status == 200):
            self._has_v3 = False
            reply = self._client.request("GET", path, params=query)
        is_json = reply.body.lstrip()[:1] == b"{"
        if is_json and (reply.status == 404 or (reply.status == 500 and b"not found" in reply.body[:1000])):
            return []
        if reply.status != 200 or not (is_json or not reply.body.strip()):
            raise self._client.make_unexpected_error(reply, "a reply of Jaeger's query API (usually on port 16686)")
        return read_reply(reply, self._client) if b'"spans"' in reply.body else []


def _parse_body(reply: Reply) -> Any:
    return loose_json.parse(reply.body.decode(errors="replace"))


def _format_time(seconds: int) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
