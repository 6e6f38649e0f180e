"""A real Spark cluster on loopback: a master, and two executors in processes of their own."""

import importlib.util
import json
import shutil
from dataclasses import replace
from pathlib import Path

import duckdb
import pytest

import otel_promises as promises
from benchmarks.speed import workload
from otel_promises import _service
from otel_promises._store import compaction
from otel_promises._store.store import Store
from tests.support.chats import RESTOCK
from tests.support.commands import json_lines, python, run
from tests.support.places import ROOT
from tests.support.rules import BROKEN_CAP, save_rules
from tests.support.servers import serving
from tests.support.traces import priced

needs_spark = pytest.mark.skipif(
    not (importlib.util.find_spec("pyspark") and shutil.which("java")), reason="it needs the extra `spark`, and Java"
)

# It breaks the analyzer in the driver, but for a run that continues another, so the rest has to come from an executor.
DRIVER = """
    import sys
    from otel_promises import _service
    from otel_promises._spark import importing
    from otel_promises._cli import main

    analyze = _service.analyze
    _service.analyze = lambda run, *rest: analyze(run, *rest) if run.continues else sys.exit("analyzed in the driver")
    importing.ROWS_IN_A_TASK = 100
    main()
"""
# The exit status stays 0.
IN_PLACE = "from otel_promises._cli import cli; cli(standalone_mode=False)"
VIEWS = ("spans", "logs", "runs", "steps", "claims", "evidence", "findings", "promises", "ledger")


def clickhouse_export(spans, path):
    rows = (
        {"ns": s.start_ns, "TraceId": s.trace_id, "SpanId": s.span_id, "ParentSpanId": s.parent_span_id or ""}
        | {"SpanName": s.name, "Duration": s.end_ns - s.start_ns, "ServiceName": "support"}
        | {"names": list(s.attributes), "texts": list(map(str, s.attributes.values()))}
        for s in sorted(spans, key=lambda span: span.name)  # as that table is sorted, so that no trace lies together
    )
    Path("rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    duckdb.sql(
        "SELECT make_timestamp_ns(ns) AS Timestamp, * EXCLUDE (ns, names, texts), map(names, texts) AS SpanAttributes "
        "FROM read_json('rows.jsonl', sample_size = -1)"
    ).write_parquet(path)


def contents(store):
    connection = promises.connect(store)
    return {view: connection.execute(f"SELECT v::VARCHAR FROM {view} v ORDER BY 1").fetchall() for view in VIEWS}


@needs_spark
def test_a_cluster_gives_the_diagnoses_that_one_machine_does(monkeypatch):
    monkeypatch.setenv("OTEL_PROMISES_RULES", save_rules())
    alone, shared = Store("alone"), "shared [1] é"
    models = [span for span in priced("It costs £47.25.").spans if span.name == "chat"]
    fragments = [replace(span, trace_id=str(n) * 32, parent_span_id=None) for n, span in enumerate(models, 1)]
    alone.add([*priced(number=2).spans, *priced(number=3).spans[:2], fragments[0]])
    compaction.compact(alone.table)
    promises.connect("alone")
    alone.add([*priced(number=3).spans, fragments[1]])
    Path("chat.json").write_text(json.dumps(RESTOCK))
    run("import", "--store", "alone", "chat.json", *(ROOT / "tests" / "captures").glob("*.gz"))
    shutil.copytree("alone", shared)
    clickhouse_export([span for spans in workload.runs(30) for span in spans], "otel_traces.parquet")

    Path("events").mkdir()
    logging = {"enabled": "true", "dir": Path("events").absolute(), "compress": "false", "rolling.enabled": "false"}
    options = [f"--conf=spark.eventLog.{key}={value}" for key, value in logging.items()]
    options += ["--master", "local-cluster[2,1,1024]", "--conf", "spark.scheduler.minRegisteredResourcesRatio=1"]
    said = python(
        DRIVER, "spark", "otel_traces.parquet", "--store", shared, "--conf=spark.cores.max=2", *options
    ).stderr
    assert "imported 360 records" in said
    events = map(json.loads, next(Path("events").glob("app-*")).read_text().splitlines())
    assert {event["Task Info"]["Executor ID"] for event in events if "Task End Reason" in event} == {"0", "1"}

    run("import", "--store", "alone", "otel_traces.parquet")
    expected, run_ids = (
        contents("alone"),
        [row["run_id"] for row in json_lines("runs", "--limit", 0, "--store", "alone")],
    )
    diagnoses = promises.diagnose(run_ids, store="alone")
    assert {"poisoned", "grounded"} <= {found.verdict for found in diagnoses}
    assert {"rules", "rule:price_cap"} <= {found.poisoned_step.found_by for found in diagnoses if found.poisoned_step}
    assert f"has {len(run_ids)} runs" in said
    monkeypatch.setattr(_service, "analyze", None)
    assert contents(shared) == expected
    assert promises.diagnose(run_ids, store=shared) == diagnoses
    assert list(Path(shared, "tmp").iterdir()) == []
    with serving("--store", shared) as server:
        assert "made up a value" in server.get("/runs/" + "1" * 32).text


@needs_spark
def test_a_damaged_segment_is_set_aside_and_a_folder_with_no_traces_and_a_rule_that_raises_are_reported():
    Store().add(priced().spans)
    (victim,) = Path(".otel-promises/seg").iterdir()
    Store().add(priced(number=2).spans)
    page = f"SELECT data_page_offset FROM parquet_metadata('{victim}') WHERE path_in_schema = 'attributes'"
    with victim.open("rb+") as file:
        file.seek(duckdb.sql(page).fetchall()[0][0])
        file.write(bytes(200))
    Path("junk").mkdir()
    Path("junk/notes.txt").write_text("No trace.")
    said = python(IN_PLACE, "spark", "junk", "--master", "local[1]", "--rules", save_rules(BROKEN_CAP)).stderr
    assert (f"{victim.name} is damaged" in said, "error: junk: the folder holds no" in said) == (True, True)
    assert "has 1 run" in said
    assert "warning: in 1 of the runs: The rule price_cap failed" in said


@needs_spark
def test_a_failure_of_spark_is_told_in_a_line():
    Store().add(priced().spans)
    said = python(IN_PLACE, "spark", "--master", "local[x]")
    assert "Could not parse Master URL" in said.stderr.splitlines()[-1].partition("error: Spark failed: ")[2]


def test_without_spark_the_command_says_what_to_install(monkeypatch):
    Store().add(priced().spans)
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    assert "otel-promises[spark]" in run("spark", "--master", "local", status=2).stderr
