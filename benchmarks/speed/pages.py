"""How long the server takes over a page, for a long run and for many runs."""

import json
import statistics
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.speed import workload
from benchmarks.speed.measuring import Figure, Options, command
from benchmarks.speed.serving import Server, serving


def of_a_long_run(options: Options) -> Iterator[Figure]:
    runs = {"short": (10, 0), "long": (500, 5_000_000), "other": (500, 5_000_000, 1)}
    lines = (json.dumps({"id": name, "messages": workload.long_run(*size)}) + "\n" for name, size in runs.items())
    (saved := options.scratch / "long.jsonl").write_text("".join(lines))
    command("import", saved, "--store", store := options.scratch / "long")
    with serving(store) as server:
        short = _seconds(server, "/runs/short", options)
        for name, path in (("its page", "/runs/long"), ("two compared", "/compare?run=long&run=other")):
            seconds = _seconds(server, path, options)
            detail = f"{seconds / short:.0f}× the page of 10 steps; {len(server.page(path)) / 1e6:.1f} MB"
            yield Figure(f"500 steps and a 5 MB result, {name}", seconds, detail, unit=" s")


def of_many_runs(tiny: Path, large: Path, run_id: str, options: Options) -> Iterator[Figure]:
    paths = {"the list": "/", "a search": "/?q=oak+shelf", "causes": "/causes", "one run": f"/runs/{run_id}"}
    with serving(tiny) as small_server, serving(large) as large_server:
        for name, path in paths.items():
            least, most = (_seconds(server, path, options) for server in (small_server, large_server))
            yield Figure(f"page, {name}", most, f"{most / least:.1f}× its time on a tiny store", unit=" s")


def _seconds(server: Server, path: str, options: Options) -> float:
    """Once the runs are diagnosed."""
    server.page(path)
    times = []
    for _ in range(options.rounds):
        began = time.perf_counter()
        server.page(path)
        times.append(time.perf_counter() - began)
    return statistics.median(times)
