"""Scripted agents that measure themselves. Each needs a new process: `python -m benchmarks.speed.agents NAME ARG...`"""

import json
import os
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider

import otel_promises as promises
from benchmarks.speed import long_workload
from benchmarks.speed.measuring import peak_megabytes, resident_megabytes

STEPS = 300
MARKS = (30, 300)
# A figure for a step is the median of this many steps that end with it.
_NEARBY = 5


def _play(workload: str, steps: int, seed: int = 0) -> Iterator[float]:
    return long_workload.play(trace.get_tracer("scripted"), steps, seed, is_short=workload == "short")


def _at_marks(seconds: dict[int, float]) -> list[float]:
    return [statistics.median(seconds[step] for step in range(mark - _NEARBY + 1, mark + 1)) for mark in MARKS]


def _time(work: Callable[[], object]) -> float:
    began = time.thread_time()
    work()
    return time.thread_time() - began


def _check(step: int) -> None:
    if (check := promises.verify(long_workload.answer(step))).diagnosis is None or not check.ok:
        raise RuntimeError(f"step {step} was not passed: {check.error or check.correction}")


def stored(workload: str, folder: str = "") -> dict[str, Any]:
    """One run into a store. With no folder, the SDK alone."""
    handle = promises.instrument(store=folder) if folder else trace.set_tracer_provider(TracerProvider())
    with trace.get_tracer("scripted").start_as_current_span("invoke_agent coder", attributes=long_workload.AGENT):
        seconds = dict(enumerate(_play(workload, STEPS), 1))
        long_workload.finish(trace.get_tracer("scripted"), STEPS, is_short=workload == "short")
    if handle and (not handle.flush() or handle.dropped):
        raise RuntimeError(f"spans were lost: {handle.dropped}")
    return {"seconds": _at_marks(seconds), "megabytes": peak_megabytes(os.getpid())}


def guarded(workload: str) -> dict[str, Any]:
    """One run that is checked at each step, and then one for each mark that is checked only there."""
    promises.instrument()
    tracer, first = trace.get_tracer("scripted"), []
    with tracer.start_as_current_span("invoke_agent coder", attributes=long_workload.AGENT):
        each = {n: _time(lambda n=n: _check(n)) for n, _ in enumerate(_play(workload, STEPS), 1)}
    for mark in MARKS:
        with tracer.start_as_current_span("invoke_agent coder", attributes=long_workload.AGENT):
            list(_play(workload, mark, seed=mark))
            first.append(_time(lambda mark=mark: _check(mark)))
    return {"each": _at_marks(each), "first": first, "megabytes": peak_megabytes(os.getpid())}


def crowded(runs: str) -> dict[str, Any]:
    """Many long runs, all open at once. Every tenth is then given a wrong answer."""
    handle = promises.instrument()
    promises.verify("Ready.", messages=[{"role": "user", "content": long_workload.result(1)}])
    tracer, before = trace.get_tracer("scripted"), resident_megabytes()
    roots = [tracer.start_span("invoke_agent coder", attributes=long_workload.AGENT) for _ in range(int(runs))]
    for seed, root in enumerate(roots):
        with trace.use_span(root):
            list(_play("long", STEPS, seed))
    refused, open_runs = 0, handle._open_runs
    for root in roots[::10]:
        with trace.use_span(root):
            refused += not promises.verify(long_workload.answer(STEPS, is_right=False)).ok
    held = sum(each.journal is not None for each in open_runs._traces.values())
    return {"held": held, "refused": refused, "megabytes": peak_megabytes(os.getpid()) - before}


if __name__ == "__main__":
    print(json.dumps({"stored": stored, "guarded": guarded, "crowded": crowded}[sys.argv[1]](*sys.argv[2:])))
