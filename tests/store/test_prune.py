from dataclasses import replace
from pathlib import Path

import duckdb
import pytest

import otel_promises as promises
from otel_promises._store import compaction, pruning
from otel_promises._store.store import Store
from tests.support.commands import json_lines, query, run
from tests.support.traces import priced

# Trace n starts 10 n seconds after 15:06:40.
AFTER_THE_THIRD = "2025-06-15T15:07:15"


def numbers():
    return [int(row["id"], 16) for row in query("SELECT run_id[:4] AS id FROM runs ORDER BY 1")]


def everything_on_disk():
    files = [str(path) for path in Path(".otel-promises").rglob("*.parquet")]
    return {
        row[0] for row in duckdb.sql(f"SELECT trace_id[:4] FROM read_parquet({files}, union_by_name = true)").fetchall()
    }


@pytest.fixture
def store():
    """Six runs, each with spans in a merged file and in a segment."""
    store, spans = Store(), [span for number in range(1, 7) for span in priced(number=number).spans]
    store.add(spans[::2])
    compaction.compact(store.table)
    store.add(spans[1::2])
    assert numbers() == [1, 2, 3, 4, 5, 6]
    return store


def test_old_runs_go_whole_and_leave_nothing_on_disk(store):
    (planned,) = json_lines("prune", "--older-than", AFTER_THE_THIRD, "--dry-run")
    assert numbers() == [1, 2, 3, 4, 5, 6]
    (done,) = json_lines("prune", "--older-than", AFTER_THE_THIRD)
    assert [(said["runs"], said["records"], said["kept_runs"]) for said in (planned, done)] == [(3, 12, 3)] * 2
    assert everything_on_disk() == {"0004", "0005", "0006"}
    assert (numbers(), query("SELECT count(*) AS n FROM spans")) == ([4, 5, 6], [{"n": 12}])
    assert "nothing to remove" in run("prune", "--older-than", AFTER_THE_THIRD).stdout

    store.add(priced(number=1).spans)
    assert numbers() == [1, 4, 5, 6]


def test_a_run_is_as_old_as_its_latest_span(store):
    store.add([replace(priced().spans[-1], span_id="f" * 16, attributes={}, end_ns=1_760_000_000 * 10**9)])
    run("prune", "--older-than", AFTER_THE_THIRD)
    assert numbers() == [1, 4, 5, 6]


def test_by_size_the_oldest_go_until_the_store_fits():
    for number in range(1, 7):
        Store().add(priced(number=number).spans)
    limit = pruning.size_of(Store()) * 55 // 100
    (done,) = json_lines("prune", "--max-size", f"{limit}B")
    assert done["bytes_after"] == pruning.size_of(Store()) <= limit
    assert numbers() == [4, 5, 6]


def test_a_run_of_several_traces_is_never_cut_in_two():
    models = [span for span in priced().spans if span.name == "chat"]
    Store().add(replace(span, trace_id=str(n) * 32, parent_span_id=None) for n, span in enumerate(models, 1))
    (row,) = query("SELECT len(trace_ids) AS traces, (SELECT max(start_time) FROM spans) AS last_began FROM runs")
    assert row["traces"] > 1
    assert json_lines("prune", "--older-than", row["last_began"])[0]["traces"] == 0
    assert json_lines("prune", "--max-size", f"{pruning.size_of(Store()) - 100}B")[0]["traces"] == row["traces"]


def test_an_open_connection_keeps_what_it_saw(store):
    connection = promises.connect()
    assert "still has old files open" in run("prune", "--max-size", "0B").stderr
    assert connection.execute("SELECT count(*), count(DISTINCT run_id) FROM spans").fetchall() == [(24, 6)]
    assert numbers() == []


@pytest.mark.parametrize("options", [[], ["--max-size", "500"], ["--max-size", "-1GB"], ["--older-than", "30"]])
def test_an_unclear_order_removes_nothing(store, options):
    run("prune", *options, status=2)
    assert len(numbers()) == 6
