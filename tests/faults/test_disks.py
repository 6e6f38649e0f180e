"""Real file systems that are full or read-only, each mounted where only the test's own processes see it."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from otel_promises._store.store import Store
from tests.support.commands import run
from tests.support.places import ROOT
from tests.support.traces import priced, saved

UNSHARE = ["unshare", "--mount", *(["--map-root-user"] if getattr(os, "geteuid", lambda: 0)() else [])]
PRELUDE = f"""
import os, subprocess, sys
sys.path.insert(0, {str(ROOT)!r})
from pathlib import Path
from tests.support.commands import query, run
from tests.support.servers import as_protobuf, eventually, http, serving
from tests.support.traces import priced, saved

def fill():
    subprocess.run("cat /dev/zero > disk/ballast", shell=True, stderr=subprocess.DEVNULL)

def count(view):
    return query(f"SELECT count(*) AS n FROM {{view}}")[0]["n"]
"""


def on_a_disk(mount, code):
    Path("disk").mkdir(exist_ok=True)
    if sys.platform != "linux" or subprocess.run([*UNSHARE, "sh", "-c", mount], capture_output=True).returncode:
        pytest.skip("this user may not mount a file system in a namespace of its own")
    command = [*UNSHARE, "sh", "-c", f'{mount} && exec "$0" -c "$1"', sys.executable, PRELUDE + textwrap.dedent(code)]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"OTEL_PROMISES_STORE": "disk/s"})
    assert done.returncode == 0, done.stderr


SMALL = "mount -t tmpfs -o size=1m small disk"


def test_on_a_full_disk_an_import_fails_by_name_and_the_store_can_be_read_and_pruned():
    on_a_disk(
        SMALL,
        """
        for number in (1, 2):
            run("import", saved(priced(number=number).spans))
            count("runs") if number == 1 else None
        fill()
        assert "no space left on device" in run("import", saved(priced(number=3).spans), status=2).stderr
        assert (count("spans"), count("runs")) == (8, 2)
        assert "GROUNDED" in run("diagnose", "last").stdout
        assert list(Path("disk/s/tmp").iterdir()) == []

        assert "removed 1 run" in run("prune", "--older-than", "2025-06-15T15:06:55").stdout
        run("import", "trace.json")
        assert (count("spans"), count("runs")) == (8, 2)
        """,
    )


def test_on_a_full_disk_the_receiver_acknowledges_nothing_and_recovers():
    on_a_disk(
        SMALL,
        """
        with serving() as server:
            assert server.post(as_protobuf(priced().spans)).status_code == 200
            fill()
            body = as_protobuf(priced(number=2).spans)
            assert (server.post(body).status_code, http.get(server.url + "/healthz").status_code) == (503, 503)
            os.remove("disk/ballast")
            assert (http.get(server.url + "/healthz").status_code, server.post(body).status_code) == (200, 200)
        assert count("spans") == 8
        """,
    )


def test_on_a_full_disk_the_agent_goes_on():
    on_a_disk(
        SMALL,
        """
        import otel_promises as promises

        handle = promises.instrument(store="disk/s")
        fill()
        with promises.record("shop", task="Count.") as recorded:
            recorded.answer("There are none.")
        assert not handle.flush()
        assert handle.dropped["store_failed"] > 0
        """,
    )


@pytest.mark.parametrize("mount", [SMALL, SMALL + " && mount -o remount,ro disk"], ids=["full", "read-only"])
def test_a_store_that_cannot_be_made_costs_only_its_spans(mount):
    on_a_disk(
        mount,
        """
        import otel_promises as promises

        fill()
        handle = promises.instrument(store="disk/s")
        promises.offer("a", by="b")
        assert (handle.flush(), handle.dropped) == (False, {"store_failed": 1})
        if os.path.exists("disk/ballast"):
            os.remove("disk/ballast")
            promises.offer("a", by="b")
            assert (handle.flush(), count("spans")) == (True, 1)
        """,
    )


@pytest.mark.parametrize("is_diagnosed", [False, True])
def test_a_read_only_store_answers_every_question_and_refuses_every_change(is_diagnosed):
    Store("disk/s").add(priced().spans)
    if is_diagnosed:
        run("runs", "--store", "disk/s")
    Store("disk/s").add(priced("It costs £47.25.", 2).spans)
    Path("disk/s/seg", "0" * 32 + ".parquet").write_bytes(b"junk")
    saved(priced(number=3).spans)
    on_a_disk(
        "mount --bind disk disk && mount -o remount,ro,bind disk",
        """
        listed = run("runs")
        assert "poisoned" in listed.stdout and "00.parquet is damaged" in listed.stderr
        assert (count("spans"), count("runs")) == (8, 2)
        assert "POISONED" in run("diagnose", "last").stdout
        run("export", "copy.duckdb")
        for change in (["import", "trace.json"], ["prune", "--older-than", "1s"]):
            assert "read-only file system" in run(*change, status=2).stderr
        with serving() as server:
            assert "2 runs" in server.get("/").text
            assert ">8<" in http.post(server.url + "/sql", data={"q": "SELECT count(*) FROM spans"}).text
            assert server.post(as_protobuf(priced(number=3).spans)).status_code == 503
        """,
    )
