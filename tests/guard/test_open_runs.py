"""`verify` inside a run that is being recorded."""

import asyncio
import json
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import pytest
from opentelemetry import trace
from opentelemetry.sdk.trace import SpanLimits, TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.sdk.trace.sampling import ALWAYS_OFF, Decision, ParentBased, StaticSampler, TraceIdRatioBased

import otel_promises as promises
from benchmarks.speed import long_workload
from otel_promises._api.sources import Sources
from otel_promises._instrument import open_runs
from otel_promises._instrument.emitting import emitter
from otel_promises._model import limits
from otel_promises._model.settings import Settings
from otel_promises._model.span import Span
from otel_promises._service import diagnose_records
from tests.support.commands import query
from tests.support.places import SHARED, needs_shared
from tests.support.sdk import tool

PRICES = {"oak shelf": 74.75, "pine desk": 219.35}


@promises.tool
def get_price(item, notes=""):
    return {"item": item, "unit_price": PRICES[item]}


def test_each_check_is_an_assess_span_and_the_mended_run_is_grounded(handle):
    with promises.record("shop", task="What does the oak shelf cost?") as run:
        get_price("oak shelf")
        checks = [promises.verify(f"It costs £{price}.") for price in (47.25, 47.25, 47.25, 74.75)]
        run.answer("It costs £74.75.")
    assert [(check.ok, check.retry) for check in checks] == [
        (False, True),
        (False, True),
        (False, False),
        (True, False),
    ]
    handle.flush()
    outcomes = query(
        "SELECT attributes ->> 'promise.outcome' AS outcome FROM spans "
        "WHERE (attributes ->> 'promise.assessor') = 'verify' ORDER BY start_ns"
    )
    assert [row["outcome"] for row in outcomes] == ["broken", "broken", "broken", "kept"]
    assert promises.diagnose("last")[0].verdict == "grounded"
    assert (emitter.open_runs._traces, emitter.open_runs._bytes) == ({}, 0)


@pytest.mark.parametrize("share_a_trace", [False, True])
def test_concurrent_runs_never_see_each_others_evidence(handle, share_a_trace):
    async def agent(item, both_have_looked):
        async with promises.record("shop", task="What does it cost?"):
            get_price(item)
            await both_have_looked.wait()
            verdicts = [promises.verify(f"It costs £{price}.").ok for price in PRICES.values()]
            await both_have_looked.wait()
        return verdicts

    async def both():
        barrier = asyncio.Barrier(2)
        tracer = handle._provider.get_tracer("test") if share_a_trace else trace.NoOpTracer()
        with tracer.start_as_current_span("request"):
            return await asyncio.gather(*(agent(item, barrier) for item in PRICES))

    assert asyncio.run(both()) == [[True, False], [False, True]]


def test_a_run_that_outgrew_the_buffer_is_let_through_and_not_accused(handle, monkeypatch):
    monkeypatch.setattr(open_runs, "MAX_BYTES", 10_000)
    with promises.record("shop", task="What does the oak shelf cost?"):
        get_price("oak shelf", notes="x" * 20_000)
        check, closed = (promises.verify("It costs £74.75.", fail_closed=closed) for closed in (False, True))
    assert (check.ok, closed.ok, closed.retry) == (True, False, False)
    assert "outgrew the buffer" in check.error == closed.error


def test_failing_closed_refuses_what_the_trace_hides_and_passes_what_needs_no_check(handle):
    with promises.record("shop", task="What does the oak shelf cost?"):
        assert promises.verify("Which shelf do you mean?", fail_closed=True).ok
        handle._provider.get_tracer("t").start_span("tool", attributes={"gen_ai.tool.name": "get_price"}).end()
        assert promises.verify("It costs £74.75.").ok
        check = promises.verify("It costs £74.75.", fail_closed=True)
    assert (check.ok, "not recorded" in check.error) == (False, True)


def test_a_check_keeps_the_limits_of_a_diagnosis(handle, monkeypatch):
    monkeypatch.setattr(limits, "MAX_RUN_STEPS", 3)
    with promises.record("shop", task="What does the oak shelf cost?"):
        get_price("oak shelf")
        get_price("pine desk")
        check = promises.verify("It costs £47.25.")
    assert (check.ok, "passes a limit" in check.error) == (True, True)


def test_a_check_takes_settings(handle):
    Path("shop.toml").write_text('ignore = ["£47.25"]')
    with promises.record("shop", task="What does the oak shelf cost?"):
        get_price("oak shelf")
        assert [promises.verify("It costs £47.25.", settings=path).ok for path in (None, "shop.toml")] == [False, True]
        assert "no such file" in promises.verify("It costs £74.75.", settings="absent.toml").error


@pytest.mark.parametrize("options", [{"capture_content": False}, {"redact": r"\d+\.\d+"}])
def test_a_check_sees_what_the_model_saw_whatever_is_exported(handle, options):
    promises.instrument(tracer_provider=handle._provider, **options)
    with promises.record("shop", task="What does the oak shelf cost?"):
        get_price("oak shelf")
        assert [promises.verify(f"It costs £{price}.").ok for price in (47.25, 74.75)] == [False, True]
    handle.flush()
    assert "74.75" not in str(query("SELECT attributes FROM spans"))


def sampled(sampler):
    provider, exporter = TracerProvider(sampler, shutdown_on_exit=False), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    promises.instrument(tracer_provider=provider)
    return provider.get_tracer("framework"), exporter


def test_recorded_runs_are_checked_whether_sampled_or_not_and_nothing_more_is_exported():
    tracer, exporter = sampled(ParentBased(TraceIdRatioBased(0.3)))
    chosen = set()
    for _ in range(40):
        with tracer.start_as_current_span("request") as request, promises.record("shop", task="What does it cost?"):
            with tracer.start_as_current_span("step"):
                get_price("oak shelf")
                checks = [promises.verify(f"It costs £{price}.") for price in (47.25, 47.25, 47.25, 74.75)]
            chosen |= {request.context.trace_id} if request.is_recording() else set()
        assert [(c.ok, c.retry, c.error) for c in checks] == [
            *[(False, True, None)] * 2,
            (False, False, None),
            (True, False, None),
        ]
    assert len(chosen) < 40
    assert {span.context.trace_id for span in exporter.get_finished_spans()} == chosen
    assert emitter.open_runs._traces == {}


def test_a_failed_tool_is_seen_in_a_run_that_was_not_sampled():
    sampled(ALWAYS_OFF)
    with promises.record("shop", task="What does the ash bench cost?"):
        with pytest.raises(KeyError):
            get_price("ash bench")
        assert "KeyError" in promises.verify("It costs £0.").correction


@pytest.mark.parametrize("is_recorded", [False, True])
def test_where_sampling_hides_a_frameworks_tools_the_error_says_so(is_recorded):
    tracer, _ = sampled(ALWAYS_OFF)
    with promises.record("shop", task="Price?") if is_recorded else tracer.start_as_current_span("agent"):
        tracer.start_span("tool", attributes=tool(result="74.75")).end()
        check = promises.verify("It costs £74.75.")
    assert (check.ok, "sampling" in check.error, "messages=" in check.error) == (True, True, True)


def test_an_agent_known_to_use_a_frameworks_tools_is_not_accused_when_sampling_hides_them():
    sampler = StaticSampler(Decision.RECORD_AND_SAMPLE)
    tracer, _ = sampled(sampler)
    for sampler._decision in (Decision.RECORD_AND_SAMPLE, Decision.DROP):
        with promises.record("shop", task="What does the oak shelf cost, and how many are left?"):
            get_price("oak shelf")
            tracer.start_span("tool", attributes=tool(result="4127")).end()
            check = promises.verify("It costs £74.75, and 4127 are left.")
        assert (check.ok, bool(check.error)) == (True, sampler._decision is Decision.DROP)


def test_long_runs_stay_checked_in_the_room_that_their_distinct_text_takes(handle, monkeypatch):
    handle._fan_out.writer = None
    # The spans of these runs hold 18 MB.
    monkeypatch.setattr(open_runs, "MAX_BYTES", 1_000_000)
    tracer = handle._provider.get_tracer("test")
    roots = [tracer.start_span("run", attributes=long_workload.AGENT) for _ in range(3)]
    for seed, root in enumerate(roots):
        with trace.use_span(root):
            list(long_workload.play(tracer, 60, seed))
    for root in roots:
        with trace.use_span(root):
            checks = [promises.verify(long_workload.answer(60, is_right=right)) for right in (False, True)]
        assert [(check.ok, check.error) for check in checks] == [(False, None), (True, None)]


def test_runs_that_never_end_are_forgotten(handle, monkeypatch):
    monkeypatch.setattr(open_runs, "MAX_TRACES", 5)
    for _ in range(20):
        handle._provider.get_tracer("test").start_span("abandoned")
    assert len(emitter.open_runs._traces) == 5


def verified_in_a_replay(records, answer):
    """The recorded spans go through the real SDK again, and the check is made while their root is still open."""
    provider = TracerProvider(shutdown_on_exit=False, span_limits=SpanLimits(max_span_attributes=10_000))
    handle = promises.instrument(tracer_provider=provider)
    spans, children = {r.span_id: r for r in records if isinstance(r, Span)}, defaultdict(list)
    for span in sorted(spans.values(), key=lambda span: span.start_ns):
        children[span.parent_span_id if span.parent_span_id in spans else None].append(span)

    def started(span):
        tracer = provider.get_tracer(span.origin.scope_name)
        live = tracer.start_span(span.name, attributes=span.attributes, start_time=span.start_ns)
        for event in span.events:
            live.add_event(event.name, event.attributes, event.time_ns)
        if span.status == "error":
            live.set_status(trace.StatusCode.ERROR, span.status_message)
        ids = {"trace_id": f"{live.context.trace_id:032x}", "span_id": f"{live.context.span_id:016x}"}
        for log in (r for r in records if not isinstance(r, Span) and r.span_id == span.span_id):
            emitter.open_runs.on_log(replace(log, **ids))
        return live

    def replay(members):
        for span in members:
            with trace.use_span(live := started(span)):
                replay(children[span.span_id])
            live.end(span.end_ns)

    try:
        with provider.get_tracer("test").start_as_current_span("request", start_time=1):
            replay(children[None])
            return promises.verify(answer)
    finally:
        handle.shutdown()


@needs_shared
def test_verify_agrees_with_diagnose_on_every_framework():
    folder = SHARED / "corpus" / "frameworks"
    cases = [json.loads(line) for line in (folder / "cases.jsonl").read_text().splitlines()]
    differing = []
    for case in cases:
        groups = Sources(None, Settings(), print).runs([str(folder / case["file"])])
        (records,) = [group for group in groups if any(record.trace_id == case["trace_id"] for record in group)]
        run, after = diagnose_records(records, Settings())
        check = verified_in_a_replay(records, run.step(run.answer).text)
        before = check.diagnosis
        found = [(d.verdict, d.poisoned_step and (d.poisoned_step.step, d.poisoned_step.kind)) for d in (before, after)]
        if found[0] != found[1] or check.ok != (after.verdict != "poisoned"):
            differing.append((case["id"], *found, check.correction))
    assert (len(cases), differing) == (135, [])


def test_a_sub_agent_does_not_use_up_its_callers_retries(handle):
    with promises.record("shop", task="What does the oak shelf cost?"):
        get_price("oak shelf")
        with promises.record("helper", task="What does the oak shelf cost?"):
            get_price("oak shelf")
            assert [promises.verify("It costs £47.25.").retry for _ in range(3)] == [True, True, False]
        assert promises.verify("It costs £47.25.").retry
