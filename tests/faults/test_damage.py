from pathlib import Path

import pytest

import otel_promises as promises
from otel_promises._store import compaction
from otel_promises._store.store import Store
from tests.support.commands import python, query, run
from tests.support.traces import priced

HARMS = {
    "empty": lambda content: b"",
    "cut short": lambda content: content[: len(content) // 2],
    "zeroed pages": lambda content: content[:4] + bytes(len(content) // 3) + content[4 + len(content) // 3 :],
    "garbled footer": lambda content: content[:-200] + b"\xff" * 190 + content[-10:],
}


def damaged_store(harm, folder="seg", *, was_diagnosed=False):
    store = Store()
    store.add(priced(number=1).spans)
    if folder == "base":
        compaction.compact(store.table)
    (victim,) = (store.table.folder / folder).iterdir()
    store.add(priced(number=2).spans)
    if was_diagnosed:
        promises.connect()
    victim.write_bytes(HARMS[harm](victim.read_bytes()))
    return victim


@pytest.mark.parametrize("folder", ["seg", "base"])
@pytest.mark.parametrize("harm", HARMS)
def test_a_damaged_file_is_named_and_set_aside_and_the_rest_is_read(harm, folder):
    victim = damaged_store(harm, folder)
    content, listed = victim.read_bytes(), run("runs")
    assert listed.stderr.startswith(f"warning: {victim} is damaged")
    assert ("0002" in listed.stdout, "0001" in listed.stdout) == (True, False)
    assert Path(".otel-promises/damaged", victim.name).read_bytes() == content
    assert run("runs").stderr == ""
    assert victim.name in run("doctor").stderr

    Store().add(priced(number=1).spans)
    assert query("SELECT count(*) AS n FROM runs") == [{"n": 2}]


@pytest.mark.parametrize(
    "command",
    [["diagnose", "last"], ["sql", "FROM spans"], ["export", "all.json"], ["doctor"], ["prune", "--max-size", "1GB"]],
    ids=lambda command: command[0],
)
def test_damage_that_comes_after_diagnosis_stops_no_command(command):
    victim = damaged_store("zeroed pages", was_diagnosed=True)
    assert f"{victim.name} is damaged" in run(*command).stderr
    assert query("SELECT run_id[:4] AS id FROM runs") == [{"id": "0002"}]


def test_a_damaged_segment_does_not_stop_compaction(monkeypatch):
    damaged_store("zeroed pages")
    monkeypatch.setattr(compaction, "SEGMENTS_BEFORE_COMPACTION", 2)
    Store().add(priced(number=3).spans)
    assert [len(list(Path(".otel-promises", name).iterdir())) for name in ("seg", "base", "damaged")] == [0, 1, 1]


def test_a_query_that_fails_by_itself_sets_nothing_aside():
    Store().add(priced().spans)
    assert "the query failed" in run("sql", "SELECT name::INT FROM spans", status=2).stderr
    assert not Path(".otel-promises/damaged").exists()


def test_an_error_that_is_not_the_caches_leaves_the_cache(monkeypatch):
    Store().add(priced().spans)
    run("runs")
    cached = set(Path(".otel-promises/cache").rglob("*.parquet"))
    Store().add(priced(number=2).spans)
    monkeypatch.setenv("OTEL_PROMISES_WORKERS", "many")
    assert "OTEL_PROMISES_WORKERS" in run("runs", status=2).stderr
    assert set(Path(".otel-promises/cache").rglob("*.parquet")) == cached != set()


def test_a_sound_file_that_the_system_cannot_open_just_now_is_not_set_aside():
    for number in range(1, 31):
        Store().add(priced(number=number).spans)
    code = """
        import os, resource
        from contextlib import suppress
        from otel_promises import InputError
        from otel_promises._store.store import Store

        Store().read_latest(99)
        resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
        taken = []
        with suppress(OSError):
            while True:
                taken.append(os.open(os.devnull, os.O_RDONLY))
        for _ in range(8):
            os.close(taken.pop())
            with suppress(InputError):
                assert len(Store().read_latest(99)) == 120
    """
    python(code)
    assert not Path(".otel-promises/damaged").exists()


def test_a_missing_file_is_named_and_not_forgotten():
    victim = damaged_store("empty", "base")
    victim.unlink()
    assert f"{victim.name}: this file of the store is missing" in run("runs", status=2).stderr
    victim.touch()
    assert "0002" in run("runs").stdout


@pytest.mark.parametrize("harm", HARMS)
@pytest.mark.parametrize("command", [["runs"], ["stats"], ["diagnose", "last"], ["sql", "FROM steps"]], ids=str)
def test_a_damaged_cache_changes_no_answer(harm, command):
    Store().add(priced().spans)
    run("runs")
    before = run(*command).stdout
    for path in Path(".otel-promises/cache").rglob("*.parquet"):
        path.write_bytes(HARMS[harm](path.read_bytes()))
    assert run(*command).stdout == before
