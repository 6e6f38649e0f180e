"""What a run of 300 steps costs inside the agent and outside it, with short spans and with repeated history."""

import json
import subprocess
import sys
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from benchmarks.speed import long_workload
from benchmarks.speed.agents import MARKS, STEPS
from benchmarks.speed.measuring import Figure, Options, command, cpu_seconds, cpu_seconds_of, peak_megabytes
from benchmarks.speed.serving import serving
from otel_promises._instrument.redaction import Redactor

_WORKLOADS = ("short", "long")
_OPEN_RUNS = 200
_LIVE_STEPS = 200
# As many as lead to one compaction of the cache.
_TIMED_STEPS = 12
_PROSE = "The shelf was sent on Monday, and the customer says that it has not come. " * 5400
_TEXTS = {
    "prose": _PROSE,
    "prose and ' key: x'": _PROSE + " key: x",
    "source code": "".join(long_workload.result(step) for step in range(130)),
    "a near miss in each line": "user = login(name, password=None, api_key=settings.KEY)\n" * 7000,
    "a credential in each line": "".join(f"DB_PASS=k{n:07d}x9 was set for this host\n" for n in range(10_000)),
}


def in_the_agent(options: Options) -> Iterator[Figure]:
    for workload in _WORKLOADS:
        plain, ours = _run("stored", workload), _run("stored", workload, options.scratch / f"agent-{workload}")
        for mark, with_ours, without in zip(MARKS, ours["seconds"], plain["seconds"], strict=True):
            name, added = f"{workload} spans, added on the agent's thread at step {mark}", with_ours - without
            if workload == "short":
                yield Figure(name, 1000 * added, "for its two spans", unit=" ms")
                continue
            messages = [json.loads(message) for message in long_workload.history(mark)]
            (dumping,) = cpu_seconds([partial(json.dumps, messages)], options.rounds)
            detail = f"{1000 * added:.2f} ms, against {1000 * dumping:.2f} ms for json.dumps of its messages"
            yield Figure(name, added / dumping, detail)
        detail = f"a peak of {ours['megabytes']:.0f} MB, against {plain['megabytes']:.0f} MB with the SDK alone"
        added = ours["megabytes"] - plain["megabytes"]
        yield Figure(f"{workload} spans, memory added by a store", added, detail, at_most=100, unit=" MB")


def scrubbing(options: Options) -> Iterator[Figure]:
    for mark in MARKS:
        history, redactor = long_workload.history(mark + options.rounds), Redactor()
        prompts = (f"[{', '.join(history[: 2 * step - 1])}]" for step in range(mark - 1, mark + options.rounds))
        redactor.scrub_text(next(prompts))
        messages, waiting = [json.loads(message) for message in history[: 2 * mark]], list(prompts)
        works = [partial(json.dumps, messages), lambda: redactor.scrub_text(waiting.pop(0))]  # noqa: B023
        dumping, searching = cpu_seconds(works, options.rounds)
        detail = f"{1000 * searching:.2f} ms, against {1000 * dumping:.2f} ms"
        yield Figure(f"scrubbing the prompt of step {mark} beside json.dumps", searching / dumping, detail, at_most=2)
    for name, text in _TEXTS.items():
        messages = [{"role": "tool", "content": text}]
        attribute = json.dumps(messages)
        # A copy each time, since a text that was just cut into chunks is not cut again.
        works = [lambda: json.dumps(messages), lambda: Redactor().scrub_text(f"{attribute} ")]  # noqa: B023
        dumping, searching = cpu_seconds(works, 4 * options.rounds)
        detail = f"{1000 * searching:.1f} ms for {len(attribute) / 1000:.0f} kB, against {1000 * dumping:.1f} ms"
        yield Figure(f"scrubbing new text beside json.dumps, {name}", searching / dumping, detail, at_most=2)


def guard(options: Options) -> Iterator[Figure]:
    for workload in _WORKLOADS:
        found = _run("guarded", workload)
        for mark, each, first in zip(MARKS, found["each"], found["first"], strict=True):
            detail = f"where the step before was checked; {1000 * first:.0f} ms as a run's first check"
            yield Figure(f"{workload} spans, verify at step {mark}", 1000 * each, detail, unit=" ms")
        yield Figure(f"{workload} spans, peak memory with the guard", found["megabytes"], "in all", unit=" MB")


def open_runs(options: Options) -> Iterator[Figure]:
    found = _run("crowded", _OPEN_RUNS)
    detail = f"{found['held']} are held whole, and {found['refused']} of {_OPEN_RUNS // 10} wrong answers were refused"
    yield Figure(f"memory for {_OPEN_RUNS} open long runs", found["megabytes"], detail, at_most=256, unit=" MB")


def stored_run(options: Options) -> Iterator[Figure]:
    for workload in _WORKLOADS:
        _run("stored", workload, store := options.scratch / f"stored-{workload}")
        ran = command("diagnose", "last", "--store", store)
        name = f"{workload} spans, diagnose last on {STEPS} steps"
        yield Figure(name, ran.peak_megabytes, f"in {ran.cpu_seconds:.1f} CPU-seconds", at_most=300, unit=" MB")


def live_run(options: Options) -> Iterator[Figure]:
    """Each step is sent once the server has diagnosed the one before it and come to rest."""
    requests, store = _requests(_LIVE_STEPS + _TIMED_STEPS), options.scratch / "live"
    with serving(store, settle=0.5) as server:
        server.send(next(requests) for _ in range(_LIVE_STEPS))
        before = after = _wait_for_rest(server.pid, store)
        for body in requests:
            server.send([body])
            after = _wait_for_rest(server.pid, store)
        peak = peak_megabytes(server.pid)
    name = f"serve, a new step of a live run of {_LIVE_STEPS}"
    yield Figure(name, (after - before) / _TIMED_STEPS, f"a peak of {peak:.0f} MB", at_most=0.35, unit=" CPU-seconds")


def _run(*arguments: object) -> dict[str, Any]:
    called = [sys.executable, "-m", "benchmarks.speed.agents", *map(str, arguments)]
    return json.loads(subprocess.run(called, stdout=subprocess.PIPE, check=True).stdout)


def _requests(steps: int) -> Iterator[bytes]:
    provider, ended = TracerProvider(shutdown_on_exit=False), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(ended))
    tracer = provider.get_tracer("scripted")
    with tracer.start_as_current_span("invoke_agent coder", attributes=long_workload.AGENT):
        for _ in long_workload.play(tracer, steps):
            yield encode_spans(ended.get_finished_spans()).SerializeToString()
            ended.clear()


def _wait_for_rest(pid: int, store: Path) -> float:
    """Until the server has diagnosed all that it was sent and is idle. Returns the CPU-seconds that it has used."""
    sent, used = time.time(), -1.0
    while not any(path.stat().st_mtime > sent for path in store.glob("cache/*/covered.json")):
        time.sleep(0.05)
    while (now := cpu_seconds_of(pid)) - used > 0.015:
        used = now
        time.sleep(1)
    return now
