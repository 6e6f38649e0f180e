"""Compaction goes by unpacked size, and the systems that need more than a plain rename and sync get it."""

import os
import sys
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest

from otel_promises._model.span import Span
from otel_promises._store import compaction, disk
from otel_promises._store.store import Store


def repetitive(number):
    return Span("1" * 32, f"{number + 1:016x}", attributes={"history": "x" * 50_000})


def sizes_of_files(store):
    query = "SELECT sum(size) FROM internal.copies GROUP BY filename"
    return [size for (size,) in store.open().execute(query).fetchall()]


@pytest.fixture
def small_files(monkeypatch):
    monkeypatch.setattr(compaction, "FILE_BYTES", 500_000)
    monkeypatch.setattr(compaction, "_SMALL_FILE_BYTES", 125_000)


def test_text_that_packs_well_is_merged_by_its_unpacked_size(small_files):
    store = Store("store")
    for number in range(20):
        store.add([repetitive(number)])
        compaction.compact(store.table)
    assert len(sizes := sizes_of_files(store)) < 8
    assert (max(sizes) <= 500_000, sum(sizes) // 50_000) == (True, 20)


def test_a_large_file_that_has_to_be_rewritten_is_split(request):
    store = Store("store")
    store.add(map(repetitive, range(100)))
    compaction.compact(store.table)
    request.getfixturevalue("small_files")
    store.add([replace(repetitive(0), attributes={"history": "y" * 60_000})])
    compaction.compact(store.table)
    sizes = sizes_of_files(store)
    assert (max(sizes) < 1_000_000, sum(sizes) // 10_000) == (True, 501)


def test_where_a_reader_blocks_a_rename_it_is_tried_again(monkeypatch):
    """Windows is only imitated here."""
    refusals, rename = [PermissionError(), PermissionError()], os.replace

    def reluctant(source, target):
        if refusals:
            raise refusals.pop()
        rename(source, target)

    monkeypatch.setattr(disk, "sys", SimpleNamespace(platform="win32"))
    monkeypatch.setattr(os, "replace", reluctant)
    disk.write_atomically(Path("manifest"), "new", Path("draft"))
    assert (Path("manifest").read_text(), refusals) == ("new", [])


@pytest.mark.skipif(sys.platform == "win32", reason="there is no fcntl")
def test_on_macos_the_drives_cache_is_flushed_too(monkeypatch):
    """macOS is only imitated here."""
    asked = []
    monkeypatch.setattr(disk, "sys", SimpleNamespace(platform="darwin"))
    monkeypatch.setattr(disk, "fcntl", SimpleNamespace(F_FULLFSYNC=51, fcntl=lambda _, command: asked.append(command)))
    disk.write_atomically(Path("manifest"), "new", Path("draft"))
    assert asked == [51, 51]
