"""Finds the stored traces that have a label, without diagnosing any."""

from otel_promises._dialects.assessment_spans import read_spans
from otel_promises._model.span import READING_SPAN
from otel_promises._queries import find_label
from otel_promises._store import reading
from otel_promises._store.engine import Connection


def list_labelled(connection: Connection) -> list[str]:
    found = reading.select_traces(connection, f"name = '{READING_SPAN}' AND contains(attributes, 'person')")
    traces = map(reading.decode_rows, found)
    return [records[0].trace_id for records in traces if find_label(read_spans(records))]
