"""The files of the cache: a table of diagnoses for each combination of analyzer source and settings."""

import errno
import hashlib
import json
import logging
import shutil
import tempfile
import threading
import time
import weakref
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import duckdb

from otel_promises._model.errors import InputError
from otel_promises._model.settings import Settings
from otel_promises._store import compaction, damage, disk, engine, manifest
from otel_promises._store.cache import run_rows
from otel_promises._store.engine import Connection
from otel_promises._store.store import Store
from otel_promises._store.table import Layout, Snapshot, Table

FOLDER, LOCK, COVERED = "cache", "refresh.lock", "covered.json"
# One row a trace. A run's own columns are on the row of its first trace.
LAYOUT = Layout(
    {
        "trace_id": "VARCHAR",
        # Null for a trace that has left the store.
        "fingerprint": "VARCHAR",
        "start_ns": "BIGINT",
        "run_id": "VARCHAR",
        # For a fragment of a loop with no root span: its ties, and a hash of the fragments that it was joined with.
        "gives": "VARCHAR[]",
        "takes": "VARCHAR[]",
        "joined": "VARCHAR",
        # For a later turn of a conversation: the traces of each turn before it, and a hash of them.
        "earlier": "VARCHAR[][]",
        # The other traces with acts on its promises. The hash covers them too.
        "act_traces": "VARCHAR[]",
        "earlier_state": "VARCHAR",
        "stored_ns": "BIGINT",
        **run_rows.COLUMNS,
    },
    key=("trace_id",),
    rank=("stored_ns",),
)

_SEGMENT_ROWS = 2000
_SEGMENT_BYTES = 16 * 2**20
# Every query pays for the rows that are not yet merged, and these segments are large.
_SEGMENTS_BEFORE_COMPACTION = 12
_UNUSED_SECONDS = 7 * 24 * 3600
_PATIENCE_SECONDS = 5

_log = logging.getLogger("otel_promises")


@dataclass(frozen=True, slots=True)
class Checkpoint:
    """A state of the store for which the cache had a current row of every trace."""

    version: int
    removed_at: int
    files: list[str]


class Cache:
    """The cached diagnoses of one store under one set of settings."""

    def __init__(self, store: Store, settings: Settings) -> None:
        self.table = Table(store.table.folder / FOLDER / _make_key(settings), LAYOUT)
        self._covered_path = self.table.folder / COVERED

    @contextmanager
    def lock(self, *, wait: bool = True) -> Iterator[bool]:
        """Take the cache's write lock, and yield whether it is held.

        It is not held if the store is read-only, or if it is taken and `wait` is false. Writers take the store's
        snapshot under this lock, so that no row replaces a newer one.
        """
        with ExitStack() as stack:
            held = False
            notice = threading.Timer(_PATIENCE_SECONDS, _log.warning, ["waiting while another process diagnoses runs"])
            with suppress(OSError):
                self.table.folder.mkdir(parents=True, exist_ok=True)
                path = self.table.folder / LOCK
                held = stack.enter_context(disk.lock_exclusive(path, wait=False))
                if wait and not held:
                    notice.start()
                    try:
                        held = stack.enter_context(disk.lock_exclusive(path, wait=True))
                    finally:
                        notice.cancel()
            yield held

    def take_snapshot(self) -> Snapshot:
        with suppress(OSError):
            if not self.table.exists:
                self._covered_path.unlink(missing_ok=True)
                _drop_unused(self.table.folder.parent)
                self.table.create()
            self.table.lock_path.touch()
        return self.table.take_snapshot() if self.table.exists else Snapshot(LAYOUT)

    def is_damaged(self) -> bool:
        """Whether any file of the cache is unreadable. This reads all of them."""
        try:
            return self.table.exists and bool(damage.find_unreadable(self.table))
        except InputError:
            return True

    def clear(self) -> None:
        """Delete everything but the lock, which the caller holds."""
        with suppress(OSError):
            self._covered_path.unlink(missing_ok=True)
            (self.table.folder / manifest.NAME).unlink(missing_ok=True)
        for folder in ("base", "seg"):
            shutil.rmtree(self.table.folder / folder, ignore_errors=True)

    def read_checkpoint(self) -> Checkpoint | None:
        try:
            return Checkpoint(**json.loads(self._covered_path.read_bytes()))
        except (OSError, ValueError, TypeError):
            return None

    def write_checkpoint(self, stored: Snapshot) -> None:
        names = [path.name for path in stored.files]
        content = {"version": stored.version, "removed_at": stored.removed_at, "files": names}
        with suppress(OSError):
            disk.write_atomically(self._covered_path, json.dumps(content), self.table.make_draft_path())

    def append(self, rows: list[bytes]) -> None:
        self.table.append(lambda draft: engine.write_nested(rows, LAYOUT.columns, draft))

    def save(self, given: Iterable[bytes | Path], owner: Connection, *, is_locked: bool) -> list[Path]:
        """Add rows and finished files to the cache.

        Where it cannot be written, return temporary files that last as long as `owner`.
        """
        elsewhere: list[Path] = []

        def iter_rows() -> Iterator[bytes]:
            for item in given:
                if isinstance(item, bytes):
                    yield item
                elif is_locked:
                    disk.publish(item, self.table.folder / "seg" / item.name)
                else:
                    raise PermissionError(errno.EACCES, "its cache cannot be written")

        for batch in split_segments(iter_rows()):
            with suppress(OSError):
                if is_locked and not elsewhere:
                    self.append(batch)
                    continue
            folder = elsewhere[0].parent if elsewhere else Path(tempfile.mkdtemp(prefix="otel-promises-"))
            weakref.finalize(owner, shutil.rmtree, folder, ignore_errors=True)
            elsewhere.append(folder / disk.make_name("parquet"))
            engine.write_nested(batch, LAYOUT.columns, elsewhere[-1])
        return elsewhere

    def compact_if_due(self) -> None:
        with suppress(OSError, duckdb.IOException):
            if compaction.is_due(self.table, _SEGMENTS_BEFORE_COMPACTION):
                compaction.compact(self.table)


def hash_strings(*parts: str) -> str:
    return hashlib.blake2b("\0".join(parts).encode(), digest_size=8).hexdigest()


@cache
def hash_analyzer_source() -> str:
    """Hash the code that diagnoses depend on. Two installs can differ and still have one version number."""
    package = Path(__file__).parents[2]
    parts = ("_model", "_text", "_dialects", "_review", "_analysis", "_store")
    found = (file for part in parts for suffix in ("py", "toml") for file in (package / part).rglob(f"*.{suffix}"))
    files = sorted((*package.glob("*.py"), *found))
    return hash_strings(*(file.read_text("utf-8") for file in files))


def split_segments(rows: Iterable[bytes]) -> Iterator[list[bytes]]:
    batch, size = [], 0
    for row in rows:
        batch.append(row)
        size += len(row)
        if len(batch) >= _SEGMENT_ROWS or size >= _SEGMENT_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _drop_unused(folder: Path) -> None:
    for lock in folder.glob("*/compaction.lock"):
        if time.time() - lock.stat().st_mtime > _UNUSED_SECONDS:
            shutil.rmtree(lock.parent, ignore_errors=True)


def _make_key(settings: Settings) -> str:
    patterns = [p.pattern for t in settings.tools for p in (*t.failure, *t.not_failure)]
    # A pattern's repr is cut at 200 characters.
    patterns += [pattern.pattern for pattern in settings.ignore_patterns]
    rules = [rule.fingerprint for rule in settings.rules]
    return hash_strings(
        hash_analyzer_source(), repr(replace(settings, ignore_patterns=(), rules=())), *patterns, *rules
    )
