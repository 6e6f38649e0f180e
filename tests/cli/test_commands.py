import json
from dataclasses import replace
from pathlib import Path

import pytest

from otel_promises import _service
from tests.support.chats import PRICED
from tests.support.commands import json_lines, python, query, run
from tests.support.traces import priced, saved

GOOD, BAD = priced(number=1), priced("It costs £47.25.", number=2)


@pytest.fixture
def stored():
    run("import", saved([*GOOD.spans, *BAD.spans]))


def test_diagnosing_a_file_stores_nothing():
    assert [line["verdict"] for line in json_lines("diagnose", saved(GOOD.spans))] == ["grounded"]
    assert [path.name for path in Path().iterdir()] == ["trace.json"]


def test_one_trace_may_be_spread_over_files():
    files = saved(BAD.spans[:2], "a.json"), saved(BAD.spans[2:], "b.json")
    assert [line["verdict"] for line in json_lines("diagnose", *files)] == ["poisoned"]


@pytest.mark.parametrize("name", [BAD.id, "0002", BAD.id.lstrip("0"), "0x" + BAD.id.upper(), "last"])
def test_a_stored_run_goes_by_several_names(stored, name):
    assert [line["run_id"] for line in json_lines("diagnose", name)] == [BAD.id]


def test_a_transcript_goes_by_its_own_id(stored):
    run("import", "-", stdin=json.dumps({"id": "ticket-7", "messages": PRICED}))
    assert [line["label"] for line in json_lines("diagnose", "ticket-7", "last")] == ["ticket-7"] * 2


def test_any_trace_of_a_rootless_loop_names_the_whole_run():
    models = [span for span in BAD.spans if span.name == "chat"]
    for number, span in enumerate(models, 1):
        run("import", saved([replace(span, trace_id=str(number) * 32, parent_span_id=None)]))
        assert len(query("FROM runs")) == 1
    for name in ("1" * 32, "2222", "last"):
        assert json_lines("diagnose", name)[0]["trace_ids"] == ["1" * 32, "2" * 32]


def test_the_store_is_the_option_else_the_variable_else_the_default(monkeypatch):
    monkeypatch.setenv("OTEL_PROMISES_STORE", "from-variable")
    run("import", saved(GOOD.spans))
    run("--store", "from-option", "import", saved(BAD.spans))
    assert [row["run_id"] for row in json_lines("runs")] == [GOOD.id]
    assert [row["run_id"] for row in json_lines("runs", "--store", "from-option")] == [BAD.id]


def test_importing_another_store_merges_it(stored):
    run("import", ".otel-promises", "--store", "merged")
    assert len(query("FROM runs", "--store", "merged")) == 2


@pytest.mark.parametrize(
    ("filters", "expected"),
    [
        ((), [BAD, GOOD]),
        (("--limit", "1"), [BAD]),
        (("--verdict", "grounded"), [GOOD]),
        (("--kind", "fabricated", "--service", "shop", "--agent", "shop"), [BAD]),
        (("--since", "2h"), []),
        (("--until", "2025-06-15T15:06:55Z"), [GOOD]),
    ],
)
def test_runs_are_filtered(stored, filters, expected):
    assert [row["run_id"] for row in json_lines("runs", *filters)] == [trace.id for trace in expected]


def test_show_marks_the_poisoned_step(stored):
    assert ">   4 answer  It costs £47.25." in run("show", "last").stdout


def test_sql_writes_each_format(stored):
    sql = "SELECT 'a,b' AS x, -1.5 AS x, NULL AS y, 'nan'::DOUBLE AS z, now() > '2020-01-01' AS recent"
    assert run("sql", sql, "--format", "csv").stdout.splitlines()[1] == '"a,b",-1.5,,nan,true'
    assert run("sql", "-", stdin=sql).stdout.split()[5:] == ["a,b", "-1.5", "nan", "true"]
    assert list(query(sql)[0].values()) == ["a,b", -1.5, None, None, True]
    assert query("FROM runs WHERE false") == []


def test_export_takes_some_runs_and_never_overwrites_unasked(stored):
    run("export", "one.json", "0001")
    assert "exists already" in run("export", "one.json", status=2).stderr
    assert [line["run_id"] for line in json_lines("diagnose", "one.json")] == [GOOD.id]


def test_doctor_names_what_is_missing_and_the_setting(stored):
    assert "Nothing is missing" in run("doctor").stdout
    origin = replace(GOOD.spans[0].origin, scope_name="pydantic-ai")
    bare = [
        replace(s, origin=origin, attributes={"gen_ai.operation.name": s.attributes["gen_ai.operation.name"]})
        for s in GOOD.spans
    ]
    (entry,) = json_lines("doctor", saved(bare))
    assert entry["parts"]["model_replies"] == {"captured": 0, "expected": 2}
    assert "include_content=True" in entry["gaps"][0]["fix"]


def test_a_bug_of_ours_in_one_run_leaves_the_others(monkeypatch):
    real = _service.analyze
    monkeypatch.setattr(
        _service, "analyze", lambda run, *rest: 1 / 0 if run.steps and run.run_id == GOOD.id else real(run, *rest)
    )
    first, second = json_lines("diagnose", saved([*GOOD.spans, *BAD.spans]))
    assert (first["verdict"], first["gaps"][0]["code"], second["verdict"]) == (
        "undecidable",
        "analysis_failed",
        "poisoned",
    )


def test_help_loads_neither_duckdb_nor_grpc():
    code = "import sys; from otel_promises._cli import cli; cli(['--help'], standalone_mode=False); print(*sys.modules)"
    assert {"duckdb", "grpc"}.isdisjoint(python(code).stdout.split())
