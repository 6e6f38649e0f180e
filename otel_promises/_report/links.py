"""Links to a trace in the user's own viewer, where its address is set."""

import json
import os
from urllib.parse import urlencode

from otel_promises._model.run import Run

_MARGIN_MS = 3_600_000


def make_viewer_links(run: Run, step_number: int | None) -> dict[str, str]:
    """Return the URL of the step in each configured viewer, by the viewer's name."""
    step = run.step(step_number or run.answer or len(run.steps)) if run.steps else None
    if step is None or step.message_index is not None:
        return {}
    links = {}
    if jaeger := os.environ.get("OTEL_PROMISES_JAEGER_URL", "").rstrip("/"):
        links["Jaeger"] = f"{jaeger}/trace/{step.trace_id}?uiFind={step.span_id}"
    if grafana := os.environ.get("OTEL_PROMISES_GRAFANA_URL", "").rstrip("/"):
        source = os.environ.get("OTEL_PROMISES_GRAFANA_DATASOURCE") or "tempo"
        query = {
            "refId": "A",
            "datasource": {"type": "tempo", "uid": source},
            "queryType": "traceql",
            "query": step.trace_id,
        }
        window = {"from": str(run.start_ns // 10**6 - _MARGIN_MS), "to": str(run.end_ns // 10**6 + _MARGIN_MS)}
        panes = json.dumps({"run": {"datasource": source, "queries": [query], "range": window}}, separators=(",", ":"))
        links["Grafana"] = f"{grafana}/explore?{urlencode({'schemaVersion': 1, 'panes': panes})}"
    return links
