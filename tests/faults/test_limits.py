"""Input past a limit, given to a process whose memory is capped."""

import gzip
import json
import struct
import sys
from dataclasses import replace
from pathlib import Path

import pytest
import zstandard

from otel_promises._model import limits
from otel_promises._store import reading
from otel_promises._store.store import Store
from tests.support.chats import call, diagnose
from tests.support.commands import json_lines, query, run, start
from tests.support.traces import Trace, gaps, priced, saved

CAPPED = """
    import resource
    from otel_promises._cli import main

    resource.setrlimit(resource.RLIMIT_DATA, (1024 * 2**20,) * 2)
    main()
"""
MEBIBYTE = 2**20


def endless(head, filler):
    """Four gibibytes, in a few hundred kilobytes."""
    return zstandard.compress(head) + zstandard.compress(filler * (64 * MEBIBYTE // len(filler))) * 64


FILES = {
    "one endless string": (lambda: endless(b'{"resourceSpans": "', b"x"), "larger than the limit of 256 MiB"),
    "an endless protobuf message": (lambda: endless(b"\n\xff\xff\xff\xff\x0f", b"\1"), "larger than the limit"),
    "a frame that claims much": (lambda: struct.pack(">I", 270 * MEBIBYTE) + b"\n\1\1", "larger than the limit"),
    "nesting": (lambda: b'{"resourceSpans": ' + b"[" * 5 * MEBIBYTE, "nested"),
    "layers": (lambda: gzip.compress(gzip.compress(gzip.compress(gzip.compress(gzip.compress(b"{}"))))), "4 layers"),
}


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")
@pytest.mark.parametrize("name", FILES)
def test_a_file_past_a_limit_is_refused_by_name_and_the_others_are_stored(name):
    content, cause = FILES[name]
    Path("large").write_bytes(content())
    process = start(CAPPED, "import", "large", saved(priced().spans))
    refusal = process.communicate(timeout=120)[1].splitlines()[0]
    assert (process.returncode, refusal[:13], cause in refusal) == (2, "error: large:", True), refusal
    assert query("SELECT verdict FROM runs") == [{"verdict": "grounded"}]


@pytest.mark.parametrize(("limit", "value"), [("MAX_RUN_RECORDS", 4), ("MAX_RUN_STEPS", 4), ("MAX_RUN_CHARS", 500)])
def test_a_run_past_a_limit_is_undecidable_and_the_others_are_diagnosed(limit, value, monkeypatch):
    monkeypatch.setattr(limits, limit, value)
    large = priced("It costs £47.25.", 2)
    large.model("Goodbye. " * 60)
    small, refused = json_lines("diagnose", saved([*priced().spans, *large.spans]))
    assert (small["verdict"], refused["verdict"]) == ("grounded", "undecidable")
    assert [gap["code"] for gap in refused["gaps"]] == ["run_too_large"]


def test_a_stored_trace_past_the_limit_is_kept_whole_and_never_read_for_analysis(monkeypatch):
    trace = Trace(number=2)
    Store().add(priced().spans)
    Store().add(replace(trace.root, span_id=f"{n:016x}") for n in range(1, limits.MAX_RUN_RECORDS + 2))
    read, real = [], reading.deduplicate
    monkeypatch.setattr(reading, "deduplicate", lambda rows: read.append(len(kept := real(rows))) or kept)
    assert [run["verdict"] for run in json_lines("runs")] == ["undecidable", "grounded"]
    for name in (trace.id, "0002", "last"):
        assert "not analyzed" in run("diagnose", name).stdout
    assert set(read) == {4}
    assert query("SELECT count(*) AS n FROM spans") == [{"n": limits.MAX_RUN_RECORDS + 5}]


def test_a_step_with_too_many_values_is_no_pass():
    ids = [f"OR-{number}" for number in range(10_000, 10_050 + limits.MAX_STEP_VALUES)]
    found = diagnose("List the orders.", call("list_orders", json.dumps(ids)), "\n".join(ids))
    assert (found.verdict, gaps(found)) == ("undecidable", {"too_many_values"})
