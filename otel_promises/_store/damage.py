"""Finds unreadable data files and moves them aside, so that the rest of the store stays readable."""

import errno
import logging
import os
import shutil
from collections.abc import Iterable
from pathlib import Path

import duckdb

from otel_promises._model.errors import InputError
from otel_promises._store import compaction, disk, engine, manifest
from otel_promises._store.reading import UnreadableRowError
from otel_promises._store.table import Table

FOLDER = "damaged"

_MAGIC = b"PAR1"
_JSON_COLUMNS = ("attributes", "events", "links", "body", "origin", "details")
# These say something about the query or the machine, and nothing about a file.
_UNRELATED_ERRORS = (
    duckdb.ParserException,
    duckdb.CatalogException,
    duckdb.BinderException,
    duckdb.ConversionException,
    duckdb.OutOfMemoryException,
    duckdb.InterruptException,
    duckdb.PermissionException,
)

_log = logging.getLogger("otel_promises")


def find_truncated(files: Iterable[Path]) -> list[Path]:
    """Return the files that lack Parquet's magic bytes at either end. This is cheap enough for every opening."""
    return [path for path in files if not _has_both_ends(path)]


def repair(table: Table, error: Exception) -> bool:
    """Quarantine the damaged files behind this error, and return whether there were any."""
    quarantine(table, damaged := [] if is_unrelated(error) else find_unreadable(table, str(error)))
    return bool(damaged)


def is_unrelated(error: Exception) -> bool:
    """Whether the error is caused by the query or the machine, and not by a damaged file."""
    if isinstance(error, _UNRELATED_ERRORS) or not isinstance(error, duckdb.Error | UnreadableRowError | UnicodeError):
        return True
    # The system failed to open or read it, for want of handles, say. That may pass, and the file may be sound.
    return any(os.strerror(number) in str(error) for number in errno.errorcode)


def find_unreadable(table: Table, hint: str = "") -> list[Path]:
    """Read the files that `hint` names, or else all files, and return those that fail."""
    snapshot = table.take_snapshot()
    try:
        named = [path for path in snapshot.files if path.name in hint]
        return [path for path in named or snapshot.files if not _is_readable(path, table)]
    finally:
        snapshot.release()


def quarantine(table: Table, files: list[Path]) -> None:
    for path in files:
        try:
            kept = _move(table, path)
            fate = f"it was moved to {kept}"
        except OSError:
            table.passed_over.add(path)
            fate = "the store cannot be written, so it stays where it is"
        _log.warning("%s is damaged, and its spans are left out; %s", path, fate)


def _move(table: Table, path: Path) -> Path:
    kept = table.folder / FOLDER / path.name
    with disk.lock_exclusive(table.lock_path, wait=True):
        current = manifest.read(table.folder)
        if path in table.list_files(current):
            kept.parent.mkdir(exist_ok=True)
            try:
                os.link(path, kept)  # needs no room on a disk that is full
            except FileExistsError:
                pass
            except OSError:
                shutil.copyfile(path, kept)
            compaction.sweep(table, compaction.commit(table, current, [path], [], removes_rows=True))
    return kept


def _has_both_ends(path: Path) -> bool:
    try:
        with path.open("rb", buffering=0) as file:
            head = file.read(4)
            file.seek(max(os.fstat(file.fileno()).st_size - 4, 4))
            return head == file.read(4) == _MAGIC
    except FileNotFoundError:
        raise InputError(
            f"{path}: this file of the store is missing; put it back, or an empty file in its place to go on without it"
        ) from None
    except OSError as error:
        raise InputError(f"{path}: {(error.strerror or 'unreadable').lower()}") from None


def _is_readable(path: Path, table: Table) -> bool:
    if not _has_both_ends(path):
        return False
    everything = f"max(hash({', '.join(table.layout.columns)}))"
    texts = [column for column in _JSON_COLUMNS if column in table.layout.columns]
    is_json = " AND ".join(f"coalesce(json_valid({column}), true)" for column in texts) or "true"
    source = engine.scan([path], table.layout.columns)
    with engine.open_database(threads=1) as connection:
        try:
            ((_, is_sound),) = connection.execute(f"SELECT {everything}, bool_and({is_json}) FROM {source}").fetchall()
        except (duckdb.Error, UnicodeError) as error:
            return is_unrelated(error)
    return is_sound is not False
