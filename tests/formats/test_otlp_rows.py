from hypothesis import given, settings
from hypothesis import strategies as st
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, ArrayValue, KeyValue, KeyValueList
from opentelemetry.proto.trace.v1.trace_pb2 import ResourceSpans, ScopeSpans, Span, Status, TracesData

from otel_promises._formats import otlp_proto, otlp_rows, rows


def mostly(usual, odd):
    return st.integers(0, 11).flatmap(lambda draw: odd if draw == 11 else usual)


def pairs(values):
    return st.lists(st.builds(KeyValue, key=st.sampled_from(["a", "é", "$bytes", "$map"]), value=values), max_size=4)


def ids(size):
    return mostly(st.binary(min_size=size, max_size=size), st.binary(max_size=20))


SCALARS = {"string": st.text(max_size=4), "int": st.integers(-2, 2), "double": st.floats(), "bool": st.booleans()}
VALUES = st.recursive(
    st.one_of(
        *(st.builds(AnyValue, **{f"{kind}_value": values}) for kind, values in SCALARS.items()),
        st.builds(AnyValue, bytes_value=st.binary(max_size=3)),
        st.builds(AnyValue),
    ),
    lambda inner: (
        st.builds(AnyValue, array_value=st.builds(ArrayValue, values=st.lists(inner, max_size=2)))
        | st.builds(AnyValue, kvlist_value=st.builds(KeyValueList, values=pairs(inner)))
    ),
    max_leaves=3,
)
SPANS = st.builds(
    Span,
    trace_id=ids(16),
    span_id=ids(8),
    parent_span_id=ids(8) | st.just(b""),
    name=st.text(max_size=3),
    kind=mostly(st.integers(0, 5), st.integers(-9, 9)),
    start_time_unix_nano=mostly(st.integers(0, 2**62), st.just(2**63)),
    end_time_unix_nano=mostly(st.integers(0, 2**62), st.just(2**64 - 1)),
    status=st.builds(Status, code=mostly(st.integers(0, 2), st.just(7)), message=st.text(max_size=2)),
    attributes=pairs(VALUES),
    flags=st.sampled_from([0, 257]),
    events=mostly(st.just([]), st.just([Span.Event(name="e")])),
    links=mostly(st.just([]), st.just([Span.Link()])),
    trace_state=mostly(st.just(""), st.just("a=b")),
    **{f"dropped_{part}_count": mostly(st.just(0), st.just(3)) for part in ("attributes", "events", "links")},
)


@settings(max_examples=150)
@given(st.lists(SPANS, min_size=1, max_size=4))
def test_the_short_way_to_rows_gives_what_the_long_way_does(spans):
    request = TracesData(resource_spans=[ResourceSpans(scope_spans=[ScopeSpans(spans=spans, schema_url="s")])])
    short, long = [], []
    short += list(otlp_rows.read_rows(request, short.append))
    long += [rows.to_row(span) for span in otlp_proto.read_spans(request, long.append)]
    assert short == long
