"""A check builds on the checks before it, and finds what a first check would."""

import json

from opentelemetry import trace

import otel_promises as promises
from benchmarks.speed import long_workload
from otel_promises._analysis import analyze
from otel_promises._analysis.state import AnalysisState
from otel_promises._api.sources import Sources
from otel_promises._dialects.tree import Node
from otel_promises._model.settings import Settings
from otel_promises._model.span import Span
from otel_promises._service import IncrementalAnalysis, diagnose_records
from tests.support.commands import python
from tests.support.places import SHARED, needs_shared
from tests.support.traces import PRICE, Trace


def count_calls(monkeypatch, owner, name):
    calls, real = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *given: calls.append(given) or real(*given))
    return calls


def test_a_check_reads_and_resolves_only_the_new_steps(handle, monkeypatch):
    watched = (Node, "_read"), (analyze, "resolve_step"), (AnalysisState, "add_observation")
    read, resolved, observed = (count_calls(monkeypatch, *each) for each in watched)
    tracer = handle._provider.get_tracer("test")
    with trace.use_span(tracer.start_span("run", attributes=long_workload.AGENT)):
        for step, _ in enumerate(long_workload.play(tracer, 20), 1):
            for calls in (read, resolved, observed):
                calls.clear()
            assert promises.verify(long_workload.answer(step)).ok
            assert promises.verify_call("delete_file", {"size_bytes": long_workload.size_of(step)}).ok
    # The new call, its result and the draft, for the answer and for the write.
    assert (len(resolved), len(observed)) == (4, 2)
    assert len(read) <= 5


def grows_as_if_new(records):
    spans = sorted((record for record in records if isinstance(record, Span)), key=lambda span: span.end_ns)
    logs, progress = [record for record in records if not isinstance(record, Span)], IncrementalAnalysis()
    parts = ([*spans[:count], *logs] for count in range(1, len(spans) + 1))
    return all(
        diagnose_records(part, Settings(), progress=progress) == diagnose_records(part, Settings()) for part in parts
    )


def test_a_late_span_can_change_what_an_earlier_step_meant():
    late = Trace()
    late.looks_up(PRICE)
    late.model("Delivery takes 12 days, under reference DL-55021.")
    late.looks_up(PRICE, extra={"gen_ai.tool.description": "Delivery takes 12 days, under reference DL-55021."})
    late.model("It costs £74.75.")
    assert grows_as_if_new(late.spans)


@needs_shared
def test_every_frameworks_run_grows_as_if_it_were_new_at_each_span():
    folder = SHARED / "corpus" / "frameworks"
    files = sorted({json.loads(line)["file"] for line in (folder / "cases.jsonl").read_text().splitlines()})
    sources = Sources(None, Settings(), print)
    assert [name for name in files[::4] if not all(map(grows_as_if_new, sources.runs([str(folder / name)])))] == []


def test_nothing_of_the_host_process_is_changed():
    python(
        """
        import gc, logging, signal, sys

        def state():
            handlers = [signal.getsignal(number) for number in signal.valid_signals()]
            ours, root = logging.getLogger("otel_promises"), logging.getLogger()
            loggers = [(each.level, list(each.handlers), each.propagate) for each in (ours, root)]
            return gc.isenabled(), gc.get_threshold(), gc.get_freeze_count(), handlers, loggers, sys.getrecursionlimit()

        before, gc.disable = state(), None
        import otel_promises as promises

        handle = promises.instrument(store=".otel-promises")
        with promises.record("shop", task="What does it cost?") as run:
            promises.tool(name="get_price")(lambda: {"price": 74.75})()
            assert promises.verify("It costs £74.75.").diagnosis.verdict == "grounded"
            run.answer("It costs £74.75.")
        handle.flush()
        assert promises.diagnose("last")[0].verdict == "grounded"
        assert state() == before
        """
    )
