import otel_promises as promises
from otel_promises._store import compaction, disk
from otel_promises._store.store import Store
from tests.support.commands import start

WORKER = """
    import sys
    import otel_promises as promises
    from otel_promises._store import compaction

    compaction.SEGMENTS_BEFORE_COMPACTION = 6
    handle = promises.instrument(store="shared")
    for number in range(int(sys.argv[1])):
        with promises.record("worker", task="Count.") as run:
            promises.tool(name="get_count")(lambda: {"count": 4711})()
            run.answer("The count is 4711.")
        assert handle.flush()
        print(run.run_id, flush=True)
"""
COUNTS = "SELECT count(*), count(DISTINCT (trace_id, span_id)) FROM spans"


def test_queries_run_while_four_workers_record_and_compact():
    Store("shared").create()
    workers, seen = [start(WORKER, 12) for _ in range(4)], []
    while any(worker.poll() is None for worker in workers):
        seen += promises.connect("shared").execute(COUNTS).fetchall()

    assert [worker.communicate()[1] for worker in workers] == [""] * 4
    assert seen == sorted(seen)
    assert all(rows == distinct for rows, distinct in seen)
    by_verdict = promises.connect("shared").execute("SELECT verdict, count(*) FROM runs GROUP BY 1").fetchall()
    assert by_verdict == [("grounded", 48)]


def test_a_killed_writer_loses_nothing_that_it_had_flushed():
    flushed = set()
    for count in (4, 6, 7):
        worker = start(WORKER, 1000)
        flushed |= {worker.stdout.readline().strip() for _ in range(count)}
        worker.kill()
        worker.communicate()
    table = Store("shared").table
    with disk.lock_exclusive(table.lock_path, wait=True):
        pass  # a compactor that a worker started outlives it
    compaction.compact(table)
    connection = promises.connect("shared")
    assert flushed <= {run_id for (run_id,) in connection.execute("SELECT run_id FROM runs").fetchall()}
    ((rows, distinct),) = connection.execute(COUNTS).fetchall()
    assert rows == distinct
