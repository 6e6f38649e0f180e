"""Real processes, killed with SIGKILL at each step that changes the disk."""

import random
import shutil
import signal
from itertools import count
from pathlib import Path

import pytest

import otel_promises as promises
from otel_promises._store import compaction
from otel_promises._store.store import Store
from tests.support.commands import start
from tests.support.places import ROOT
from tests.support.traces import priced

# Forks once for each number on its input, and that child kills itself ahead of that many changes to the disk.
KILLED_AT_A_STEP = """
    import os, signal, sys
    sys.path.insert(0, sys.argv[1])
    import duckdb
    duckdb.default_connection().close()  # its threads would not survive a fork
    import otel_promises as promises
    from otel_promises._store.cache import refreshing
    from otel_promises._store import compaction, pruning, views
    from otel_promises._store.store import Store
    from tests.support.traces import priced

    def dying(real):
        def step(*arguments, **options):
            global left
            if (left := left - 1) < 0:
                os.kill(os.getpid(), signal.SIGKILL)
            return real(*arguments, **options)
        return step

    for line in sys.stdin:
        if not (child := os.fork()):
            left = int(line)
            for name in ("fsync", "replace", "unlink", "link", "utime"):
                setattr(os, name, dying(getattr(os, name)))
            store = Store("store")
            exec(sys.argv[2])
            os._exit(0)
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
"""
SPANS = "SELECT trace_id[:4], count(*), count(DISTINCT span_id) FROM spans GROUP BY 1 ORDER BY 1"


def whole_traces(folder="store"):
    """Their numbers. No span may be missing from one, or be there twice, and each has to have its verdict."""
    connection = promises.connect(folder)
    found = connection.execute(SPANS).fetchall()
    assert {(rows, distinct) for _, rows, distinct in found} <= {(4, 4)}
    runs = connection.execute("SELECT run_id[:4], verdict FROM runs ORDER BY 1").fetchall()
    assert runs == [(number, "grounded") for number, _, _ in found]
    return [int(number, 16) for number, _, _ in found]


@pytest.mark.parametrize(
    ("work", "after"),
    [
        ("store.add(priced(number=5).spans)", [1, 2, 3, 4, 5]),
        ("compaction.compact(store.table)", [1, 2, 3, 4]),
        ("promises.connect('store')", [1, 2, 3, 4]),
        ("pruning.remove(store, [pruning.Removal(priced(number=n).id, str(n), 4) for n in (1, 3)])", [2, 4]),
    ],
    ids=["write", "compaction", "diagnosis", "prune"],
)
def test_a_kill_at_any_step_leaves_the_store_as_before_or_as_after(work, after):
    template = Store("template")
    template.add([*priced(number=1).spans, *priced(number=2).spans[:2]])
    compaction.compact(template.table)
    promises.connect("template")
    template.add([*priced(number=2).spans, *priced(number=3).spans[:1], *priced(number=4).spans])
    template.add(priced(number=3).spans)

    with start(KILLED_AT_A_STEP, ROOT, work, stdin=-1) as killer:
        for step in count():
            shutil.rmtree("store", ignore_errors=True)
            shutil.copytree("template", "store")
            print(step, file=killer.stdin, flush=True)
            status = int(killer.stdout.readline())
            assert status in (0, -signal.SIGKILL)
            assert (found := whole_traces()) in ([1, 2, 3, 4], after), step
            assert compaction.compact(Store("store").table)
            assert whole_traces() == found, step
            if status == 0:
                break
    assert (found, step > 3) == (after, True)


WRITER = """
    import sys
    sys.path.insert(0, sys.argv[1])
    from otel_promises._store.store import Store
    from tests.support.traces import priced

    for number in range(int(sys.argv[2]), 0xFFFF):
        for _ in range(1 + number % 2):  # an exporter sends again when it misses the reply
            Store("store").add(priced(number=number).spans, compact=False)
        print(number, flush=True)
        sys.stdin.readline()
"""
COMPACTOR = """
    import time
    from otel_promises._store import compaction
    from otel_promises._store.store import Store

    while True:
        compaction.compact(Store("store").table)
        print(flush=True)
        time.sleep(0.02)
"""
READER = f"""
    import otel_promises as promises

    seen = 0
    while True:
        found = promises.connect("store").execute({SPANS!r}).fetchall()
        assert len(found) >= seen and all(row[1:] == (4, 4) for row in found), found
        seen = len(found)
        print(flush=True)
"""


def test_writers_readers_and_the_compactor_are_killed_while_all_are_at_work():
    Store("store").create()
    chance, acknowledged = random.Random(9), set()
    for round_ in range(4):
        writers = [start(WRITER, ROOT, 1 + 200 * round_ + 100 * n, stdin=-1) for n in range(2)]
        others = [start(COMPACTOR), start(READER), start(READER)]
        try:
            for process in others:
                assert process.stdout.readline(), process.stderr.read()
            for _ in range(chance.randrange(6, 14)):
                for writer in writers:
                    acknowledged.add(int(writer.stdout.readline()))
                    print(file=writer.stdin, flush=True)
                assert others[0].stdout.readline()
            assert acknowledged <= set(whole_traces())
        finally:
            for process in chance.sample([*writers, *others], 5):
                process.kill()
        for process in (*writers, *others):
            assert (process.communicate()[1], process.returncode) == ("", -signal.SIGKILL)
    assert acknowledged <= set(whole_traces())
    assert len(list(Path("store/base").iterdir())) > 0
