import tempfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from otel_promises._formats import reader, rows
from otel_promises._model.span import SPAN_KINDS, STATUSES, Event, Link, LogRecord, Origin, Span
from tests.support.commands import run
from tests.support.traces import as_otlp_json

texts = st.text(max_size=8) | st.sampled_from(["$bytes", "$map", "'", "\x00"])
scalars = texts | st.booleans() | st.integers(-(2**63), 2**63 - 1) | st.floats() | st.binary(max_size=4) | st.none()
values = st.recursive(
    scalars, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(texts, inner, max_size=2), max_leaves=4
)
attributes = st.dictionaries(texts, values, max_size=3)
trace_ids = st.integers(1, 2**128 - 1).map("{:032x}".format)
span_ids = st.integers(1, 2**64 - 1).map("{:016x}".format)
times, counts = st.integers(0, 2**62), st.integers(0, 300)
origins = st.builds(Origin, attributes, texts, texts, attributes, texts, texts, counts, counts)
events = st.lists(st.builds(Event, texts, times, attributes, counts), max_size=2).map(tuple)
links = st.lists(st.builds(Link, trace_ids, span_ids, attributes, texts, counts, counts), max_size=2).map(tuple)
spans = st.builds(
    Span, trace_ids, span_ids, st.none() | span_ids, texts, st.sampled_from(SPAN_KINDS), times, times,
    st.sampled_from(STATUSES), texts, attributes, events, links, origins, texts, counts, counts, counts, counts,
)  # fmt: skip
logs = st.builds(
    LogRecord,
    trace_ids,
    span_ids,
    texts,
    times,
    times,
    values,
    attributes,
    origins,
    st.integers(0, 24),
    texts,
    counts,
    counts,
)
record_lists = st.lists(spans | logs, min_size=1, max_size=4)


def comparable(records):
    """By repr, since NaN does not equal itself and True equals 1."""
    return sorted(map(repr, rows.deduplicate(records)))


@given(record_lists)
def test_a_row_holds_all_of_its_record(records):
    assert comparable(rows.from_row(rows.to_row(record)) for record in records) == comparable(records)


@pytest.mark.parametrize("suffix", ["json", "parquet"])
@settings(max_examples=20, suppress_health_check=[HealthCheck.too_slow])
@given(record_lists)
def test_import_then_export_loses_nothing(suffix, records):
    with tempfile.TemporaryDirectory() as folder:
        exported = f"{folder}/out.{suffix}"
        Path(folder, "in").write_text(as_otlp_json(records))
        run("import", f"{folder}/in", "--store", f"{folder}/store")
        run("export", exported, "--store", f"{folder}/store")
        assert comparable(reader.read([exported], pytest.fail)) == comparable(records)
