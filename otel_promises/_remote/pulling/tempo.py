"""Tempo's HTTP API. Always as JSON: Tempo cuts strings inside a character, and protobuf then refuses the reply."""

import json
import re
from collections.abc import Callable

from otel_promises._dialects import gap_fixes
from otel_promises._formats import fields
from otel_promises._model.span import Record
from otel_promises._remote.http_client import Client
from otel_promises._remote.pulling.source import Hits, read_reply
from otel_promises._text import loose_json

_JSON = {"Accept": "application/json"}
# Such as `with (most_recent=true)`, which can only end a query.
_HINTS = re.compile(r"\s?\bwith\s*\([^(){}]*\)\s*$")


class Tempo:
    """A `Source` for Tempo."""

    lag_seconds = 30
    # Tempo 3 ends each search 30 seconds ago, and misreads one that starts later. The rest allows for its clock.
    shortest_seconds = 45
    widest_seconds = 168 * 3600

    def __init__(
        self, client: Client, services: tuple[str, ...], query: str | None, warn: Callable[[str], None]
    ) -> None:
        self._client = client
        named = " || ".join(f"resource.service.name = {json.dumps(name, ensure_ascii=False)}" for name in services)
        self._query = query or f"{{ {named} }}"
        if query and named:
            hints = _HINTS.search(query)
            self._query = f"({query[: hints.start()] if hints else query}) && {{ {named} }}{hints[0] if hints else ''}"
        self._warn = warn
        self._has_v2 = True

    def fetch_trace(self, trace_id: str) -> list[Record]:
        reply = self._client.request("GET", f"/api/v2/traces/{trace_id}", headers=_JSON) if self._has_v2 else None
        # v2 answers 200 for a trace that it does not have, so 404 means that the route is missing.
        if reply is None or reply.status == 404:
            reply = self._client.request("GET", f"/api/traces/{trace_id}", headers=_JSON)
            self._has_v2 = self._has_v2 and reply.status != 200
            if reply.status == 404 and not reply.body.strip():
                return []
        if reply.status != 200 or reply.body.lstrip()[:1] != b"{":
            raise self._client.make_unexpected_error(reply, "a trace from Tempo's HTTP API (usually on port 3200)")
        if b'"PARTIAL"' in reply.body[-2000:]:
            self._warn(f"Tempo gave only part of trace {trace_id}; {gap_fixes.TRACE_TOO_LARGE}")
        return read_reply(reply, self._client) if b'"spans"' in reply.body else []

    def search(self, start: int, end: int, limit: int) -> Hits:
        query = {"q": self._query, "start": start, "end": end, "limit": limit}
        reply = self._client.request("GET", "/api/search", params=query, headers=_JSON)
        found = loose_json.parse(reply.body.decode(errors="replace")) if reply.status == 200 else None
        listed = found.get("traces") or [] if isinstance(found, dict) else None
        if not isinstance(listed, list) or not all(isinstance(hit, dict) for hit in listed):
            raise self._client.make_unexpected_error(reply, "the result of a TraceQL search")
        return dict.fromkeys(fields.parse_trace_id(hit.get("traceID")) for hit in listed)
