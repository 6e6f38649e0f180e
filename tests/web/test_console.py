import shutil
from pathlib import Path

import pytest

import otel_promises as promises
from otel_promises._store import sandbox
from otel_promises._store.store import Store
from otel_promises._web.console import examples
from tests.support.servers import http
from tests.support.traces import priced


@pytest.fixture
def connection():
    Store("it's [a] store").add(priced().spans)
    return promises.connect("it's [a] store")


def files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize("title", examples())
def test_an_example_has_rows(demo_site, title):
    assert sandbox.query(promises.connect(demo_site.store), examples()[title]).rows


def test_every_view_can_be_read(connection):
    counts = ", ".join(f"(SELECT count(*) FROM {name})" for (name,) in connection.execute("SHOW TABLES").fetchall())
    expected = connection.execute(f"SELECT {counts}").fetchall()
    assert sandbox.query(connection, f"SELECT {counts};").rows == [list(map(str, expected[0]))]
    assert sandbox.query(connection, "DESCRIBE runs").rows[0][0] == "run_id"
    assert sandbox.query(connection, "SELECT 1 AS a, NULL AS a -- twice").rows == [["1", None]]


@pytest.mark.parametrize(
    "query",
    [
        "COPY (SELECT 1) TO 'new.csv'",
        "COPY (SELECT 1) TO {segment} (FORMAT csv, use_tmp_file false)",
        "WITH a AS (COPY (SELECT 1) TO {segment} (FORMAT csv, use_tmp_file false)) SELECT 1",
        "SELECT (WITH a AS (COPY (SELECT 1) TO {segment} (use_tmp_file false)) SELECT 1)",
        "FROM query($q$WITH a AS (COPY (SELECT 1) TO {segment} (use_tmp_file false)) SELECT 1$q$)",
        "EXPLAIN ANALYZE COPY (SELECT 1) TO {segment} (use_tmp_file false)",
        "SELECT 1; COPY (SELECT 1) TO 'new.csv'",
        "ATTACH 'new.duckdb'",
        "SET enable_external_access = true",
        "FROM 'private.csv'",
        "FROM read_text('private.csv')",
        "FROM glob('*')",
        "FROM 'outside.parquet'",
        "DESCRIBE 'private.csv'",
    ],
)
def test_no_file_is_written_and_none_outside_the_store_is_read(connection, query):
    (segment,) = Path().glob("*/seg/*.parquet")
    Path("private.csv").write_text("secret\nswordfish\n")
    shutil.copy(segment, "outside.parquet")
    before = files()
    with pytest.raises(promises.InputError, match="the console") as refusal:
        sandbox.query(connection, query.format(segment=f"$p${segment.absolute()}$p$"))
    assert "swordfish" not in str(refusal.value)
    assert files() == before


def test_rows_cells_and_memory_are_bounded(connection):
    endless = sandbox.query(connection, "SELECT * FROM range(1e15::BIGINT)")
    assert (len(endless.rows), endless.has_more) == (sandbox.MAX_ROWS, True)
    assert len(sandbox.query(connection, "SELECT repeat('x', 1000000)").rows[0][0]) == sandbox.MAX_CELL_CHARS
    for greedy in ("SELECT repeat('x', 3000000000)", "SELECT list(repeat(i::TEXT, 999)) FROM range(9999999) t(i)"):
        with pytest.raises(promises.InputError, match="memory"):
            sandbox.query(connection, greedy)


def test_a_query_that_never_ends_is_stopped(connection, monkeypatch):
    monkeypatch.setattr(sandbox, "MAX_SECONDS", 2)
    with pytest.raises(promises.InputError, match="stopped after"):
        sandbox.query(connection, "SELECT sum(hash(i)) FROM range(1e15::BIGINT) t(i)")


def test_a_link_or_another_site_cannot_run_a_query(demo_site):
    assert ">42<" not in demo_site.get("/sql?q=SELECT 6 * 7").text
    asked = {"url": demo_site.url + "/sql", "data": {"q": "SELECT 6 * 7"}}
    assert ">42<" in http.post(**asked).text
    assert http.post(**asked, headers={"Origin": "http://elsewhere.example"}).status_code == 403
