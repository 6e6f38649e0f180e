from dataclasses import replace
from pathlib import Path

import duckdb
import pytest

import otel_promises as promises
from benchmarks.speed import workload
from otel_promises._store import compaction, pruning, retention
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


def test_by_size_no_more_of_the_oldest_go_than_have_to():
    Store().add(span for spans in workload.runs(200) for span in spans)
    (merged,) = json_lines("prune", "--max-size", f"{pruning.measure_store(Store()) - 1}B")
    assert merged["runs"] == 0
    limit = merged["bytes_after"] // 2
    (planned,), (done,) = (json_lines("prune", "--max-size", f"{limit}B", *more) for more in (["--dry-run"], []))
    assert 0.9 * limit < done["bytes_after"] == pruning.measure_store(Store()) <= limit
    assert abs(planned["runs"] - done["runs"]) < 10
    kept = [spans[0].trace_id for spans in workload.runs(done["kept_runs"], first=done["runs"])]
    assert [row["run_id"] for row in query("SELECT run_id FROM runs ORDER BY start_time")] == kept


def test_an_idle_cache_of_other_settings_goes_before_any_run(store):
    compaction.compact(store.table)
    limit = pruning.measure_store(store)
    Path("other.toml").write_text("ignore = ['1']")
    run("runs", "--settings", "other.toml")
    assert json_lines("prune", "--max-size", f"{limit + 1000}B")[0]["runs"] == 0
    assert len(list(Path(".otel-promises/cache").iterdir())) == 1


def test_a_run_that_gains_a_span_after_the_plan_stays_whole(store):
    going, _ = retention.plan(store, None, 0, 1)
    store.add([replace(priced(number=2).spans[-1], span_id="f" * 16, attributes={})])
    assert len(pruning.remove(store, going)) == 5
    assert (numbers(), query("SELECT count(*) AS n FROM spans")) == ([2], [{"n": 5}])


@pytest.mark.parametrize("time_ns", [1_750_000_000_000, 2**62])
def test_a_run_with_a_wrong_clock_is_as_old_as_its_import(time_ns):
    Store().add(replace(span, start_ns=time_ns, end_ns=time_ns) for span in priced().spans)
    assert [json_lines("prune", "--older-than", age)[0]["runs"] for age in ("1h", "2099-01-01")] == [0, 1]


def test_a_run_of_several_traces_is_never_cut_in_two():
    models = [span for span in priced().spans if span.name == "chat"]
    Store().add(replace(span, trace_id=str(n) * 32, parent_span_id=None) for n, span in enumerate(models, 1))
    (row,) = query("SELECT len(trace_ids) AS traces, (SELECT max(start_time) FROM spans) AS last_began FROM runs")
    assert row["traces"] > 1
    assert json_lines("prune", "--older-than", row["last_began"])[0]["traces"] == 0
    assert json_lines("prune", "--max-size", "1kB")[0]["traces"] == row["traces"]


def test_an_open_connection_keeps_what_it_saw(store):
    connection = promises.connect()
    assert "still has old files open" in run("prune", "--max-size", "0B").stderr
    assert connection.execute("SELECT count(*), count(DISTINCT run_id) FROM spans").fetchall() == [(24, 6)]
    assert numbers() == []


@pytest.mark.parametrize("options", [[], ["--max-size", "500"], ["--max-size", "-1GB"], ["--older-than", "30"]])
def test_an_unclear_order_removes_nothing(store, options):
    run("prune", *options, status=2)
    assert len(numbers()) == 6
