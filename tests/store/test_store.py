import gc
import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

import otel_promises as promises
from otel_promises import _service
from otel_promises._store import compaction
from otel_promises._store.reading import read_traces
from otel_promises._store.store import Store
from tests.support.commands import run
from tests.support.places import ROOT
from tests.support.traces import priced


def stored(store):
    return [record for trace in read_traces(store.open()) for record in trace]


def verdicts(folder=None):
    return [
        verdict
        for (verdict,) in promises.connect(folder).execute("SELECT verdict FROM runs ORDER BY run_id").fetchall()
    ]


def data_files(store):
    return [path for folder in ("seg", "base") for path in (store.table.folder / folder).glob("*.parquet")]


@pytest.mark.parametrize("compacts", [False, True])
@pytest.mark.parametrize("whole_comes_first", [False, True])
def test_of_two_copies_the_fuller_one_stands(whole_comes_first, compacts):
    whole = priced().spans[-1]
    copies, store = [whole, replace(whole, attributes={})], Store()
    for copy in copies if whole_comes_first else reversed(copies):
        store.add([copy, copy])
        assert len(stored(store)) == 1
        if compacts:
            compaction.compact(store.table)
    assert stored(store) == [whole]


def test_late_spans_change_the_verdict():
    spans = priced("It costs £47.25.").spans
    Store().add(spans[1:-1])
    assert verdicts() == ["undecidable"]
    Store().add([spans[0], spans[-1]])
    assert verdicts() == ["poisoned"]


@pytest.fixture
def analyzed(monkeypatch):
    run_ids, real = [], _service.analyze
    monkeypatch.setattr(_service, "analyze", lambda run, *rest: run_ids.append(run.run_id) or real(run, *rest))
    return run_ids


def test_an_unchanged_run_is_not_analyzed_again_until_the_settings_change(analyzed):
    Store().add(priced("It costs £47.25.").spans)
    verdicts()
    Store().add(priced(number=2).spans)
    assert (verdicts(), len(analyzed)) == (["poisoned", "grounded"], 2)
    Path("otel-promises.toml").write_text("ignore = ['47.25']")
    assert (verdicts(), len(analyzed)) == (["undecidable", "grounded"], 4)


@pytest.mark.parametrize("first", [["diagnose", "last"], ["stats"], ["check", "last", "--max", "poisoned=1"]], ids=str)
def test_whichever_command_comes_first_a_stored_run_is_analyzed_once(analyzed, first):
    Store().add(priced("It costs £47.25.").spans)
    for command in (first, ["diagnose", "0001"], ["show", "last"], ["promises", "last"], ["runs"]):
        run(*command)
    assert len(analyzed) == 1


def test_a_diagnosis_from_the_cache_equals_a_fresh_one():
    run("import", captures := ROOT / "tests" / "captures" / "mcp_pydantic_ai_poisoned.jsonl.gz")
    verdicts()
    assert repr(promises.diagnose("last")) == repr(promises.diagnose(captures))


def test_segments_are_compacted_as_they_pile_up(monkeypatch):
    monkeypatch.setattr(compaction, "SEGMENTS_BEFORE_COMPACTION", 3)
    store, spans = Store(), [span for number in range(1, 9) for span in priced(number=number).spans]
    for span in spans:
        store.add([span])
    assert len(data_files(store)) < 8
    assert stored(store) == spans


def test_a_connection_outlives_a_compaction_and_its_files_go_after_it():
    store = Store()
    for span in priced().spans:
        store.add([span])
    connection = promises.connect()
    store.add(priced(number=2).spans)
    compaction.compact(store.table)
    compaction.compact(store.table)
    assert connection.execute("SELECT count(*) FROM spans").fetchall() == [(4,)]
    del connection
    gc.collect()
    compaction.compact(store.table)
    assert (len(data_files(store)), len(stored(store))) == (1, 8)


def test_a_damaged_cache_is_rebuilt():
    Store().add(priced().spans)
    verdicts()
    for path in Path(".otel-promises/cache").rglob("*.parquet"):
        path.write_bytes(b"junk")
    assert verdicts() == ["grounded"]


def test_a_folder_may_have_any_name():
    Store("it's [a] key=value *").add(priced().spans)
    assert verdicts("it's [a] key=value *") == ["grounded"]


def test_a_newer_format_is_refused_and_left_alone():
    Store().add(priced().spans)
    manifest = Path(".otel-promises/MANIFEST.json")
    manifest.write_text(json.dumps({"format": 2}))
    before = sorted(Path().rglob("*"))
    for use in (promises.connect, lambda: Store().add(priced(number=2).spans)):
        with pytest.raises(promises.InputError, match=r"format 2.*upgrade"):
            use()
    assert sorted(Path().rglob("*")) == before


def test_a_store_that_lost_its_manifest_is_not_started_afresh():
    store = Store()
    store.add(priced().spans)
    compaction.compact(store.table)
    Path(".otel-promises/MANIFEST.json").unlink()
    with pytest.raises(promises.InputError, match="lost its MANIFEST"):
        store.add(priced(number=2).spans)
    assert promises.diagnose(".otel-promises/base")[0].verdict == "grounded"


def test_a_store_of_format_1_opens_whole():
    """The fixture is never written again. It has a compacted file, a segment, log records and a transcript."""
    shutil.copytree(ROOT / "tests" / "store" / "format-1", "old")
    counts = (
        "SELECT (SELECT count(*) FROM spans), (SELECT count(*) FROM logs), list(verdict ORDER BY verdict) FROM runs"
    )
    expected = [(18, 9, ["grounded", "poisoned", "poisoned"])]
    # The connection has no other reference, which DuckDB before 1.5 takes as leave to close it.
    assert promises.connect("old").sql(counts).fetchall() == expected
    standing = "SELECT record_id, stored_ns FROM internal.records ORDER BY ALL"
    before = Store("old").open().execute(standing).fetchall()
    Store("old").add(stored(Store("old")))
    assert Store("old").open().execute(standing).fetchall() == before
    assert promises.connect("old").execute(counts).fetchall() == expected
