import os
from pathlib import Path

import pytest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

import otel_promises as promises
from otel_promises._instrument import store_writer
from otel_promises._store.store import Store
from tests.support.commands import python, query


def answer(text="The code is SECRET."):
    with promises.record("shop", task="Code?") as run:
        run.answer(text)


def test_it_joins_a_provider_once_and_a_later_call_changes_only_what_it_names():
    provider, exporter = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    handle = promises.instrument(store=".otel-promises", capture_content=False, tracer_provider=provider)
    assert promises.instrument(tracer_provider=provider) is handle
    answer()
    handle.shutdown()

    (span,) = exporter.get_finished_spans()
    assert (span.attributes["promise.act"], "SECRET" in span.to_json()) == ("offer", False)
    assert query("SELECT gaps FROM runs") == [{"gaps": ["content_missing"]}]


def test_with_no_store_and_no_endpoint_nothing_is_written_or_sent():
    code = (
        "import logging, sys, otel_promises as p; logging.basicConfig(level=20); p.instrument(); p.offer('a', "
        "by='b'); print(*sys.modules)"
    )
    done = python(code)
    assert "nowhere to send spans" in done.stderr
    assert not [name for name in done.stdout.split() if name.startswith("opentelemetry.exporter")]
    assert list(Path().iterdir()) == []


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system cannot fork")
def test_forked_workers_and_their_parent_each_write_their_own_spans_at_exit():
    python("""
        import multiprocessing
        import otel_promises as promises

        def work(name):
            with promises.record(name, task="Hello") as run:
                run.answer("Hi")

        promises.instrument(store=".otel-promises")
        work("parent")
        workers = [multiprocessing.get_context("fork").Process(target=work, args=[name]) for name in ("a", "b")]
        for worker in workers:
            worker.start()
        for worker in workers:
            worker.join()
    """)
    assert query("SELECT list(agent ORDER BY agent) AS agents FROM runs") == [{"agents": ["a", "b", "parent"]}]


def test_a_store_that_fails_is_counted_and_never_reaches_the_agent(handle, monkeypatch):
    def full(store, records):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Store, "add", full)
    answer()
    assert (handle.flush(), handle.dropped) == (False, {"store_failed": 1})


def test_a_stalled_store_never_blocks_the_agent(handle, monkeypatch):
    monkeypatch.setattr(store_writer, "MAX_QUEUED_RECORDS", 3)
    with handle._outlet.writer._writing:
        for _ in range(5):
            answer()
    handle.flush()
    assert (handle.dropped, len(query("FROM runs"))) == ({"store_queue_full": 2}, 3)


@pytest.mark.parametrize("capture_content", [True, False])
def test_content_that_is_sent_as_log_records_is_stored_under_the_same_rules(capture_content):
    code = """
        import sys
        from opentelemetry import trace
        import otel_promises as promises
        from otel_promises._instrument.otlp import logs_module

        promises.instrument(store=".otel-promises", capture_content=sys.argv[1] == "True")
        logs = logs_module("opentelemetry.{}logs")
        with trace.get_tracer("t").start_as_current_span("chat", attributes={"gen_ai.operation.name": "chat"}):
            for name, body in [
                ("gen_ai.user.message", {"content": "Room 4127, password=tr0ub4dor"}),
                ("gen_ai.choice", {"index": 0, "message": {"role": "assistant", "content": "It is room 4127."}}),
                ("app.debug", "not the agent's"),
            ]:
                logs.get_logger("t").emit(logs.LogRecord(event_name=name, body=body))
    """
    python(code, capture_content, env=os.environ | {"OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT": "true"})
    bodies = str(query("SELECT body FROM logs"))
    assert (len(query("FROM logs")), "4127" in bodies, "tr0ub4dor" in bodies) == (2, capture_content, False)
    assert query("SELECT verdict FROM runs") == [{"verdict": "grounded" if capture_content else "undecidable"}]
