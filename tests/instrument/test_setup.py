import json
import multiprocessing
import os
import subprocess
import sys
from pathlib import Path

import pytest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

import otel_promises as promises
from benchmarks.speed import long_workload
from otel_promises._instrument import store_writer
from otel_promises._store.store import Store
from tests.support.commands import python, query, start
from tests.support.servers import eventually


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


@pytest.mark.parametrize(
    ("variables", "attributes", "events"),
    [
        ({}, 300, 300),
        ({"OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT": "50"}, 50, 300),
        ({"OTEL_ATTRIBUTE_COUNT_LIMIT": "60", "OTEL_SPAN_EVENT_COUNT_LIMIT": "70"}, 60, 70),
    ],
)
def test_a_provider_that_it_makes_has_room_for_a_long_chat_unless_the_user_set_a_limit(variables, attributes, events):
    code = """
        import otel_promises
        from opentelemetry import trace

        otel_promises.instrument()
        span = trace.get_tracer("chat").start_span("chat")
        for number in range(300):
            span.set_attribute(f"llm.input_messages.{number}.message.content", "Hello")
            span.add_event("gen_ai.user.message")
        print(len(span.attributes), len(span.events))
    """
    assert python(code, env=os.environ | variables).stdout == f"{attributes} {events}\n"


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


@pytest.mark.parametrize("method", sorted({"fork", "spawn"} & set(multiprocessing.get_all_start_methods())))
def test_the_finished_runs_of_a_pools_workers_are_kept(method):
    Path("agent.py").write_text(f"""
import multiprocessing
import otel_promises as promises

promises.instrument(store=".otel-promises")

def work(number):
    with promises.record("worker", task="Hello") as run:
        run.answer(promises.tool(name="look")(lambda: number)())

if __name__ == "__main__":
    with promises.record("parent", task="Hello"), multiprocessing.get_context({method!r}).Pool(2) as pool:
        pool.map(work, range(20))
""")
    subprocess.run([sys.executable, "agent.py"], check=True)
    assert query("SELECT count(*) AS n FROM spans") == [{"n": 41}]


def test_a_run_is_written_as_it_ends_and_no_signal_handler_is_set():
    code = """
        import signal, sys
        import otel_promises as promises
        from otel_promises._instrument import store_writer

        before = signal.getsignal(signal.SIGTERM)
        store_writer._DELAY_SECONDS = 3600
        promises.instrument(store=".otel-promises")
        for _ in range(2):
            with promises.record("shop", task="Hello") as run:
                run.answer("Hi")
        assert signal.getsignal(signal.SIGTERM) == before
        print(flush=True)
        sys.stdin.read()
    """
    with start(code, stdin=subprocess.PIPE) as agent:
        try:
            assert agent.stdout.readline()
            eventually(lambda: len(query("FROM runs")) == 2)
        finally:
            agent.kill()


def test_a_file_in_the_place_of_a_store_is_refused():
    Path("taken").touch()
    with pytest.raises(promises.InputError, match="a store is a folder"):
        promises.instrument(store="taken", tracer_provider=TracerProvider(shutdown_on_exit=False))


def test_a_backlog_holds_repeated_history_once_and_loses_nothing(handle, monkeypatch):
    monkeypatch.setattr(store_writer, "_BACKLOG_CHARS", 100_000)
    monkeypatch.setattr(store_writer, "MAX_QUEUED_CHARS", 1_500_000)
    tracer = handle._provider.get_tracer("test")
    with handle._fan_out.writer._writing, tracer.start_as_current_span("run", attributes=long_workload.AGENT):
        list(long_workload.play(tracer, 60))
    assert (handle.flush(), handle.dropped) == (True, {})
    prompts = query(
        "SELECT attributes ->> 'gen_ai.input.messages' AS p FROM spans WHERE name LIKE 'chat%' ORDER BY start_ns"
    )
    assert sum(len(row["p"]) for row in prompts) > 5_000_000
    assert json.loads(prompts[-1]["p"]) == list(map(json.loads, long_workload.history(59)))


def test_the_store_is_compacted_outside_the_agent():
    python("""
        import otel_promises as promises
        from otel_promises._store import compaction

        compaction.SEGMENTS_BEFORE_COMPACTION, compaction.compact = 3, None
        handle = promises.instrument(store=".otel-promises")
        for _ in range(3):
            promises.offer("a", by="b")
            handle.flush()
    """)
    assert [len(list(Path(".otel-promises", folder).iterdir())) for folder in ("seg", "base")] == [0, 1]
    assert len(query("FROM spans")) == 3


def test_a_store_that_fails_is_counted_and_never_reaches_the_agent(handle, monkeypatch):
    def full(store, records, **options):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Store, "add", full)
    answer()
    assert (handle.flush(), handle.dropped) == (False, {"store_failed": 1})


def test_a_stalled_store_never_blocks_the_agent(handle, monkeypatch):
    monkeypatch.setattr(store_writer, "MAX_QUEUED_RECORDS", 3)
    with handle._fan_out.writer._writing:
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
        from otel_promises._instrument.otlp import import_logs_module

        promises.instrument(store=".otel-promises", capture_content=sys.argv[1] == "True")
        logs = import_logs_module("opentelemetry.{}logs")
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
