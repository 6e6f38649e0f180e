"""Explains JSON that holds no span, such as a back end's error or search reply."""

from typing import Any

from otel_promises._formats.problems import NotTracesError
from otel_promises._model.errors import InputError

_FETCH = "it lists traces but holds no spans; fetch each trace by its id"


def explain(document: Any) -> InputError:
    match document:
        case {"errors": [{"msg": message}, *_]} | {"error": {"message": message}}:
            return InputError(f"an error reply from the back end, not a trace: {str(message)[:200]}")
        case {"trace": {}, "metrics": _}:
            return InputError("an empty reply from Tempo: the trace was not found")
        case {"traces": list(), "metrics": _}:
            return InputError(f"a Tempo search reply: {_FETCH} (/api/v2/traces/ID)")
        case {"summaries": list()}:
            return InputError(f"a Jaeger summary reply: {_FETCH} (/api/v3/traces/ID)")
        case {"data": [str(), *_]} | {"services": list()}:
            return InputError("Jaeger's list of services or operations, not a trace")
        case {"data": [] | None}:
            return InputError("an empty reply from Jaeger: no trace matched")
        case {"resourceMetrics": _}:
            return NotTracesError("not a trace file: it holds OTLP metrics")
        case dict() if document:
            keys = ", ".join(str(key)[:30] for key in list(document)[:4])
            return NotTracesError(f"not a trace file: JSON in no known trace format (its keys are {keys})")
    return NotTracesError("not a trace file: JSON in no known trace format" if document else "empty: it holds no spans")
