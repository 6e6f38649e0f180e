"""The analyzer beside a value matcher, and on runs ten times the size."""

import json
from collections.abc import Iterator
from functools import partial
from typing import Any

import otel_promises as promises
from benchmarks.speed import workload
from benchmarks.speed.measuring import Figure, Options, cpu_seconds, python

# In a new process each time, so that neither has a cache that is warm with these runs.
_TIMED = """
import json, sys, time
from {} import {} as check
runs = [json.loads(line)["messages"] for line in open(sys.argv[1], encoding="utf-8")]
check(runs[0])
began = time.process_time()
for messages in runs[1:]:
    check(messages)
open(sys.argv[2], "w").write(str((time.process_time() - began) / len(runs[1:])))
"""


def figures(options: Options) -> Iterator[Figure]:
    transcripts, result = options.transcripts or options.scratch / "runs.jsonl", options.scratch / "seconds"
    if not options.transcripts:
        transcripts.write_text("".join(json.dumps({"messages": workload.long_run(n)}) + "\n" for n in range(10, 60)))

    def seconds(module: str, function: str) -> float:
        python("-c", _TIMED.format(module, function), transcripts, result)
        return float(result.read_text())

    times = [(seconds("otel_promises", "diagnose"), seconds("figured.agents", "check_run")) for _ in range(3)]
    ours, theirs = map(min, zip(*times, strict=True))
    detail = f"{1000 * ours:.1f} ms a run, against {1000 * theirs:.1f} ms, on {options.transcripts or 'scripted runs'}"
    yield Figure("diagnosis, times the CPU of figured", ours / theirs, detail, at_most=2)


def growth(options: Options) -> Iterator[Figure]:
    for name, size, make in (
        ("turns", 100, workload.long_chat),
        ("steps of one turn", 100, lambda steps, seed: workload.long_run(steps, 0, seed)),
        ("result size", 500_000, lambda result_bytes, seed: workload.long_run(4, result_bytes, seed)),
    ):
        # Another run in each round, for the same reason.
        batches = [[make(size * times, seed) for seed in range(options.rounds)] for times in (1, 10)]
        small, large = cpu_seconds([partial(_diagnose_next, batch) for batch in batches], options.rounds)
        yield Figure(f"growth, ten times the {name}", large / small, f"{small:.3f} s, then {large:.2f} s", at_most=12)


def _diagnose_next(batch: list[list[dict[str, Any]]]) -> None:
    (found,) = promises.diagnose(batch.pop())
    if found.verdict != "grounded":
        raise RuntimeError(f"a sound run was {found.verdict}")
