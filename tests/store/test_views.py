import json

import duckdb
import pytest

import otel_promises as promises
from tests.support.chats import RESTOCK
from tests.support.commands import query, run
from tests.support.places import ROOT, SHARED, needs_shared

VIEWS = ("spans", "logs", "runs", "steps", "claims", "evidence", "findings", "promises", "ledger")


def assert_walks_agree(*sources):
    run("import", *sources)
    connection = promises.connect()
    walked = dict(connection.execute("SELECT DISTINCT run_id, step FROM walk_back('') WHERE poisoned").fetchall())
    expected = {d.run_id: d.poisoned_step.step for d in promises.diagnose(sources) if d.poisoned_step}
    assert len(expected) > 10
    assert walked == expected


def test_walk_back_reaches_the_step_that_diagnose_names():
    assert_walks_agree(ROOT / "benchmarks" / "cases" / "technical" / "cases.jsonl")


@needs_shared
def test_walk_back_agrees_on_the_traces_of_real_frameworks():
    folder = SHARED / "corpus" / "frameworks"
    assert_walks_agree(*(path for path in folder.iterdir() if path.is_dir()))


@pytest.fixture
def restock():
    run("import", "-", stdin=json.dumps(RESTOCK))
    return promises.diagnose("last")[0]


def test_walk_back_ends_on_the_poisoned_step(restock):
    walk = promises.connect().execute("SELECT step, kind, poisoned FROM walk_back(?)", [restock.run_id]).fetchall()
    assert walk[-1] == (restock.poisoned_step.step, "error_as_data", True)
    assert [poisoned for _, _, poisoned in walk].count(True) == 1


def test_the_views_hold_the_diagnosis(restock):
    def rows(sql):
        return promises.connect().execute(sql).fetchall()

    assert rows("SELECT run_id, kind, tool FROM runs") == [(restock.run_id, "error_as_data", "get_stock")]
    assert rows("SELECT step FROM steps WHERE contaminated ORDER BY 1") == [
        (s.step,) for s in restock.contaminated_steps
    ]
    assert sorted(rows("SELECT claim_id, status FROM claims")) == sorted((c.id, c.status) for c in restock.claims)
    assert rows("SELECT count(*) FROM evidence") == [(sum(len(claim.sources) for claim in restock.claims),)]


def test_an_exported_database_stands_alone(restock, tmp_path):
    run("import", ROOT / "tests" / "captures" / "bedrock_botocore_poisoned.jsonl.gz")
    run("export", "all.duckdb")
    live = promises.connect()
    queries = [*(f"SELECT count(*) FROM {view}" for view in VIEWS), f"FROM walk_back('{restock.run_id}')"]
    expected = [live.execute(sql).fetchall() for sql in queries]
    (tmp_path / ".otel-promises").rename("gone")
    with duckdb.connect("all.duckdb", read_only=True) as exported:
        assert [exported.execute(sql).fetchall() for sql in queries] == expected


def test_walk_back_takes_last_and_a_query_may_open_with_a_comment():
    run("demo")
    walked = query("-- The chain.\nSELECT DISTINCT run_id FROM walk_back('last')")
    assert walked == [{"run_id": promises.diagnose("last")[0].run_id}]
