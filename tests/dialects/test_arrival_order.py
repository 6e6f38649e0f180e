import tempfile
from functools import cache

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import otel_promises as promises
from otel_promises._formats import reader
from otel_promises._store.store import Store
from tests.support.places import ROOT
from tests.support.traces import all_diagnosed

FILES = sorted((ROOT / "tests" / "captures").glob("*_poisoned.jsonl.gz"))


@cache
def records_in(path):
    return list(reader.read([str(path)], print))


def by_run(diagnoses):
    return {diagnosis.run_id: diagnosis for diagnosis in diagnoses}


@st.composite
def arrivals(draw):
    """A capture, and its records shuffled, with some repeated, in batches."""
    path = draw(st.sampled_from(FILES))
    records = records_in(path)
    arrived = draw(st.permutations([*records, *draw(st.lists(st.sampled_from(records), max_size=6))]))
    cuts = sorted(draw(st.sets(st.integers(1, len(arrived) - 1), max_size=3)))
    return path, [arrived[a:b] for a, b in zip([0, *cuts], [*cuts, None], strict=True)]


@given(arrivals())
def test_order_and_repetition_never_change_a_diagnosis(arrival):
    path, batches = arrival
    found = all_diagnosed([record for batch in batches for record in batch])
    assert by_run(diagnosis for _, diagnosis in found) == by_run(promises.diagnose(path))


@settings(max_examples=12, suppress_health_check=[HealthCheck.too_slow])
@given(arrivals())
def test_batching_into_a_store_never_changes_a_diagnosis(arrival):
    path, batches = arrival
    expected = by_run(promises.diagnose(path))
    with tempfile.TemporaryDirectory() as folder:
        for batch in batches:
            Store(folder).add(batch)
            verdicts = dict(promises.connect(folder).execute("SELECT run_id, verdict FROM runs").fetchall())
        assert by_run(promises.diagnose(list(expected), store=folder)) == expected
    assert verdicts == {run_id: diagnosis.verdict for run_id, diagnosis in expected.items()}
