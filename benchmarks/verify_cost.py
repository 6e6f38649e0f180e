"""The CPU time of `verify` on transcripts, beside that of a whole diagnosis of the same run.

python benchmarks/verify_cost.py ../shared/corpus/tau/cases.jsonl
"""

import json
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import otel_promises as promises


def milliseconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return (time.process_time() - start) * 1000


if __name__ == "__main__":
    runs = [json.loads(line)["messages"] for line in Path(sys.argv[1]).read_text("utf-8").split("\n") if line]
    drafts = []
    for messages in runs:
        last = max(n for n, message in enumerate(messages) if message["role"] == "assistant" and message.get("content"))
        drafts.append((messages[last]["content"], messages[:last], messages[: last + 1]))
    promises.verify("Ready.", messages=[{"role": "user", "content": "Load the code."}])
    # Each run is checked once, so that no cache is warm with its own text.
    costs = {
        "verify": [milliseconds(partial(promises.verify, answer, messages=before)) for answer, before, _ in drafts],
        "diagnose": [milliseconds(partial(promises.diagnose, whole)) for _, _, whole in drafts],
    }
    for name, times in costs.items():
        slowest = statistics.quantiles(times, n=100, method="inclusive")[98]
        print(f"{name}: median {statistics.median(times):.1f} ms, 99th percentile {slowest:.0f} ms, {len(times)} runs")
    print(f"ratio of medians: {statistics.median(costs['verify']) / statistics.median(costs['diagnose']):.2f}")
