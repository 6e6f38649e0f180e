import os
import signal

import pytest

import otel_promises as promises
from benchmarks.speed import workload
from otel_promises import _workers
from otel_promises._store.store import Store
from tests.support.traces import saved


@pytest.fixture(autouse=True)
def two_workers_at_once(monkeypatch):
    monkeypatch.setattr(_workers, "ALONE_SECONDS", 0)
    monkeypatch.setenv(_workers.WORKERS_VARIABLE, "2")


def test_a_batch_is_spread_over_the_workers_and_keeps_its_order():
    results = list(_workers.parallel_map(eval, [f"{n}, __import__('os').getpid()" for n in range(40)]))
    assert [n for n, _ in results] == list(range(40))
    assert len({pid for _, pid in results} - {os.getpid()}) == 2


def test_the_work_of_a_killed_worker_is_still_done():
    dies = f"__import__('os').getpid() == {os.getpid()} or __import__('signal').raise_signal({signal.SIGKILL:d})"
    assert list(_workers.parallel_map(eval, ["1", dies, "3"])) == [1, True, 3]


def test_workers_give_what_one_process_gives(monkeypatch):
    spans = [span for run in workload.runs(40) for span in run]
    for name in ("many", "one"):
        Store(name).add(spans)
    query = "FROM claims ORDER BY ALL"
    together = promises.diagnose(saved(spans)), promises.connect("many").execute(query).fetchall()
    monkeypatch.setenv(_workers.WORKERS_VARIABLE, "1")
    assert together == (promises.diagnose("trace.json"), promises.connect("one").execute(query).fetchall())
    assert {found.verdict for found in together[0]} == {"poisoned", "grounded"}
