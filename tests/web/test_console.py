import csv
import json
import shutil
from pathlib import Path

import pytest

import otel_promises as promises
from otel_promises._store import sandbox
from otel_promises._store.store import Store
from otel_promises._web.console import read_examples
from tests.support.servers import http
from tests.support.traces import priced


@pytest.fixture
def connection():
    Store("it's [a] store").add(priced().spans)
    return promises.connect("it's [a] store")


def files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize("title", read_examples())
def test_an_example_has_rows(demo_site, title):
    assert sandbox.query(promises.connect(demo_site.store), read_examples()[title]).rows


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


@pytest.mark.parametrize(
    ("query", "place", "caret"),
    [
        ("SELECT 'éé',\n  1 FORM runs", "line 2, column 10: syntax error", 9),
        ("SELECT 1 +", "line 1, column 1[01]", None),
    ],
)
def test_a_syntax_error_has_its_line_and_position(connection, query, place, caret):
    with pytest.raises(promises.InputError, match=place) as refusal:
        sandbox.query(connection, query)
    assert str(refusal.value).endswith("^" if caret is None else f"  1 FORM runs\n{' ' * caret}^")


def test_a_download_that_is_too_large_is_refused_and_not_cut(connection):
    with pytest.raises(promises.InputError, match="a download holds up to 100,000 rows"):
        sandbox.query(connection, "FROM range(1e15::BIGINT)", "csv")


def test_a_result_downloads_and_copies_with_whole_values(page, expect, demo_site):
    def download(name):
        with page.expect_download() as started:
            page.get_by_role("button", name=name).click()
        return Path(started.value.path()).read_text()

    page.goto(demo_site.url + "/sql")
    page.get_by_label("SQL").fill(
        "SELECT run_id, i, CASE WHEN i = 0 THEN repeat('é', 3000) END AS long, '=1+1' AS sum\n"
        "FROM runs, range(120) t(i) ORDER BY i"
    )
    page.keyboard.press("Control+Enter")
    page.locator("#result td").first.select_text()
    run_id = page.evaluate("String(getSelection())").strip()
    page.get_by_label("SQL").fill("SELECT 'not yet run'")
    expect(page.locator("#edited")).to_be_visible()
    rows, objects = list(csv.reader(download("CSV").splitlines())), json.loads(download("JSON"))
    assert (len(rows), rows[1][1:]) == (1201, ["0", "é" * 3000, "'=1+1"])
    assert (len(objects), objects[-1] | {"run_id": ""}) == (1200, {"run_id": "", "i": 119, "long": None, "sum": "=1+1"})
    assert run_id in {row["run_id"] for row in objects}


def test_an_example_leaves_a_way_back_and_a_late_result_is_dropped(page, expect, demo_site):
    held, mine = [], "SELECT 'mine' AS whose"
    page.goto(demo_site.url + "/sql")
    page.route("**/sql", lambda route: held.append(route) if "mine" in route.request.post_data else route.continue_())
    page.get_by_label("SQL").fill(mine)
    page.keyboard.press("Control+Enter")
    for example, column in (("Verdicts by model", "model"), ("The slowest tools", "tool")):
        page.get_by_role("link", name=example).click()
        expect(page.locator("#result th").first).to_have_text(column)
    with page.expect_event("requestfinished"):
        held[0].continue_()
    page.get_by_role("button", name="Back to my query").click()
    expect(page.get_by_label("SQL")).to_have_value(mine)
    expect(page.locator("#result th").first).to_have_text("tool")
