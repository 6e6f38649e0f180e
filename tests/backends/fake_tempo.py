"""A stand-in for Tempo 2.10 that keeps its measured limits, and can replay its real replies."""

import base64
import json
import time
from dataclasses import replace
from urllib.parse import parse_qs, urlsplit

from otel_promises._formats import otlp_json

MAX_ATTRIBUTE_BYTES = 2048
MAX_TRACE_BYTES = 5_000_000


class FakeTempo:
    def __init__(self, *, has_v2=True, tenant=None, hidden_seconds=0):
        self.traces = {}
        self.replies = {}
        self.hidden_from_search = set()
        self.searches = []
        self._has_v2, self._tenant = has_v2, tenant
        # Tempo 3 ends each search this long ago.
        self._hidden_seconds = hidden_seconds

    def ingest(self, batch):
        cut = [replace(span, attributes={key: _cut(value) for key, value in span.attributes.items()}) for span in batch]
        held = self.traces.setdefault(cut[0].trace_id, [])
        if sum(len(str(span.attributes)) for span in (*held, *cut)) <= MAX_TRACE_BYTES:
            held += cut

    def __call__(self, request):
        url = urlsplit(request.path)
        if self._tenant and request.headers["X-Scope-OrgID"] != self._tenant:
            return 401, b"no org id\n"
        if url.path in self.replies:
            return 200, self.replies[url.path]
        if url.path == "/api/search":
            return self._search({key: values[0] for key, values in parse_qs(url.query).items()})
        spans = self.traces.get(url.path.rpartition("/")[2].zfill(32))
        if url.path.startswith("/api/v2/traces/") and self._has_v2:
            return 200, json.dumps(
                {"trace": {"resourceSpans": _groups(spans)} if spans else {}, "metrics": {}}
            ).encode()
        if url.path.startswith("/api/traces/"):
            return (200, json.dumps({"batches": _groups(spans)}).encode()) if spans else (404, b"")
        return 404, b"404 page not found\n"

    def _search(self, query):
        self.searches.append(query)
        start, end = int(query["start"]), int(query["end"])
        end = min(end, int(time.time()) - self._hidden_seconds) if self._hidden_seconds else end
        if not 0 < end - start <= 168 * 3600 or not query["q"].lstrip("(").startswith("{"):
            return 400, b"invalid TraceQL query, or a range that exceeds 168h0m0s"
        begun = sorted((spans[0].start_ns // 10**9, trace_id) for trace_id, spans in self.traces.items())
        hits = [trace_id for at, trace_id in begun if start <= at <= end and trace_id not in self.hidden_from_search]
        listed = [{"traceID": trace_id.lstrip("0")} for trace_id in hits[: int(query.get("limit", 20))]]
        return 200, json.dumps({"traces": listed, "metrics": {}}).encode()


def _cut(value):
    return value.encode()[:MAX_ATTRIBUTE_BYTES].decode(errors="replace") if isinstance(value, str) else value


def _groups(spans):
    groups = otlp_json.write(spans)[0]["resourceSpans"]
    for span in (span for group in groups for scoped in group["scopeSpans"] for span in scoped["spans"]):
        for key in span.keys() & {"traceId", "spanId", "parentSpanId"}:
            span[key] = base64.b64encode(bytes.fromhex(span[key])).decode()
    return groups
