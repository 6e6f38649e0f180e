"""Runs whose prompts repeat the history cost what their distinct text does, and are diagnosed like any other."""

import tracemalloc
from dataclasses import replace

import pytest

from otel_promises._dialects import messages
from otel_promises._model.settings import Settings
from otel_promises._store import loaded_runs, reading
from otel_promises._store.cache import stored_runs
from otel_promises._store.cache.analyses import open_analyzed
from otel_promises._store.store import Store
from otel_promises._text import chunks
from tests.support.commands import json_lines, run
from tests.support.traces import PRICE, Trace, asks, only, saved

STEPS = 60


@pytest.fixture(autouse=True)
def in_this_process(monkeypatch):
    monkeypatch.setenv("OTEL_PROMISES_WORKERS", "1")


def long_trace(steps=STEPS):
    trace = Trace()
    for step in range(steps):
        trace.model(asks(f"call_{step}", "next_page"))
        trace.tool(f"call_{step}", "next_page", f"Page P{step}. " + "Shelves come flat, with screws. " * 100)
    trace.looks_up(PRICE)
    trace.model("It costs £47.25.")
    return trace


def without_a_root(trace):
    return [replace(s, trace_id=f"{n:032x}", parent_span_id=None) for n, s in enumerate(trace.spans[1:], 1)]


def store_in_pieces(spans):
    for start in range(0, len(spans), 8):
        Store().add(spans[start : start + 8])


def analyzed(run_id):
    ((_, found),) = stored_runs.load(open_analyzed(Store(), Settings()), [run_id])
    return found


@pytest.mark.parametrize("has_root", [True, False])
@pytest.mark.parametrize("name", ["last", ".otel-promises", "trace.json"])
def test_a_long_run_gets_the_diagnosis_that_it_would_with_nothing_shared(name, has_root, monkeypatch):
    spans = long_trace().spans if has_root else without_a_root(long_trace())
    store_in_pieces(spans)
    saved(spans)
    (found,) = json_lines("diagnose", name)
    monkeypatch.setattr(chunks, "LONG_CHARS", 2**30)
    assert found == only(spans).diagnosis.to_dict()
    assert found["poisoned_step"]["step"] == 2 * STEPS + 4


@pytest.mark.parametrize("command", [("diagnose", "last"), ("runs",), ("diagnose", ".otel-promises")])
def test_memory_follows_the_distinct_text(command, monkeypatch):
    run("diagnose", saved(long_trace(1).spans))
    monkeypatch.setattr(loaded_runs, "_READ_BYTES", 2**20)
    spans = long_trace(150).spans
    store_in_pieces(spans)
    tracemalloc.start()
    try:
        run(*command)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < sum(len(value) for span in spans for value in span.attributes.values()) / 2


@pytest.mark.parametrize("has_root", [True, False])
def test_a_server_reads_only_the_new_spans_of_a_live_run(has_root, monkeypatch):
    spans = long_trace().spans if has_root else without_a_root(long_trace())
    store_in_pieces(spans[:-1])
    decoded, split = [], []
    with loaded_runs.keep_long_runs():
        assert analyzed(spans[0].trace_id).diagnosis.verdict != "poisoned"
        decode, take_apart = reading.decode_rows, messages._split
        monkeypatch.setattr(reading, "decode_rows", lambda rows: decoded.extend(rows) or decode(rows))
        monkeypatch.setattr(messages, "_split", lambda *given: split.append(given) or take_apart(*given))
        Store().add(spans[-1:])
        found = analyzed(spans[0].trace_id)
    assert len(decoded) == 1
    # A trace with no root is first read alone, to find its run.
    assert len(split) < (10 if has_root else 3 * STEPS)
    assert found == only(spans)


def test_a_server_takes_a_fuller_copy_of_a_span_that_it_has_read():
    trace = long_trace()
    answer = trace.spans[-1]
    trace.change(answer, without=["gen_ai.output.messages"])
    store_in_pieces(trace.spans)
    with loaded_runs.keep_long_runs():
        assert analyzed(trace.id).diagnosis.verdict == "undecidable"
        Store().add([answer])
        assert analyzed(trace.id) == only([*trace.spans[:-1], answer])


def test_a_long_run_is_exported_and_reported_whole():
    trace = long_trace()
    store_in_pieces(trace.spans)
    run("diagnose", "last", "--html", "run.html")
    run("export", "--format", "otlp-json", "out.json")
    with open("run.html", encoding="utf-8") as page:
        assert f"Page P{STEPS - 1}." in page.read()
    assert json_lines("diagnose", "out.json") == json_lines("diagnose", "last")
