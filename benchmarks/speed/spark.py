"""What Spark adds to the analysis of the same store, on the same cores."""

import importlib.util
import shutil
from collections.abc import Iterator

from benchmarks.speed import workload
from benchmarks.speed.measuring import Figure, Options, command
from otel_promises._store.store import Store


def figures(options: Options) -> Iterator[Figure]:
    if not (importlib.util.find_spec("pyspark") and shutil.which("java")):
        print("spark: not measured; it needs pyspark and Java")
        return
    runs = options.spans // workload.SPANS_PER_RUN // 4
    alone, shared, one = (options.scratch / name for name in ("alone", "on-spark", "one-on-spark"))
    Store(alone).add(span for run in workload.runs(runs) for span in run)
    Store(one).add(next(workload.runs(1)))
    shutil.copytree(alone, shared)
    plain = command("stats", "--store", alone).seconds
    fixed, whole = (command("spark", "--master", "local[*]", "--store", store).seconds for store in (one, shared))
    detail = f"{whole:.0f} s for {runs:,} runs, of which {fixed:.0f} s are the start; {plain:.0f} s without Spark"
    yield Figure("Spark, times the time of one machine once started", (whole - fixed) / plain, detail)
