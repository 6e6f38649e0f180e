"""Durable renames and file locks. The system drops a lock when its holder dies, so none is ever left stale."""

import os
import re
import sys
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

# The store may share its folder with the user's files, so only names of this shape are ever read or deleted.
_OUR_NAME = re.compile(r"[0-9a-f]{32}\.\w+")
_REPLACE_PAUSES = (0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1.0)


def make_name(suffix: str) -> str:
    return f"{uuid.uuid4().hex}.{suffix}"


def list_own_files(folder: Path) -> list[Path]:
    try:
        return sorted(path for path in folder.iterdir() if _OUR_NAME.fullmatch(path.name))
    except FileNotFoundError:
        return []


def publish(draft: Path, target: Path) -> None:
    """Move `draft` to `target` atomically and durably."""
    with draft.open("rb+") as file:
        _sync(file.fileno())
    target.parent.mkdir(exist_ok=True)
    _replace(draft, target)
    if sys.platform != "win32":
        folder = os.open(target.parent, os.O_RDONLY)
        try:
            _sync(folder)
        finally:
            os.close(folder)


def _sync(descriptor: int) -> None:
    """On macOS, `fsync` leaves the data in the drive's cache. Some file systems there offer nothing more."""
    if sys.platform == "darwin":
        with suppress(OSError):
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
    os.fsync(descriptor)


def _replace(draft: Path, target: Path) -> None:
    """Windows refuses to replace a file while a reader has it open, which lasts only a moment."""
    for pause in _REPLACE_PAUSES if sys.platform == "win32" else ():
        with suppress(PermissionError):
            os.replace(draft, target)
            return
        time.sleep(pause)
    os.replace(draft, target)


def write_atomically(target: Path, text: str, draft: Path) -> None:
    try:
        draft.write_text(text)
        publish(draft, target)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def lock_exclusive(path: Path, *, wait: bool) -> Iterator[bool]:
    with path.open("ab") as file:
        held = _lock(file, wait=wait)
        try:
            yield held
        finally:
            # Closing is not enough: a child that was forked meanwhile would keep the lock.
            if held and sys.platform != "win32":
                fcntl.flock(file, fcntl.LOCK_UN)


def lock_shared(path: Path) -> IO[bytes] | None:
    """Return the open file with a shared lock on it, or None if it is missing. This needs no write access."""
    try:
        file = path.open("rb")
    except FileNotFoundError:
        return None
    if sys.platform != "win32":
        fcntl.flock(file, fcntl.LOCK_SH)
    return file


def remove_unless_held(path: Path) -> bool:
    # Windows refuses to delete an open file, which does the lock's job there.
    with suppress(PermissionError):
        with lock_exclusive(path, wait=False) as free:
            pass
        if free:
            path.unlink(missing_ok=True)
        return free
    return False


if sys.platform == "win32":
    import msvcrt

    def _lock(file: IO[bytes], *, wait: bool) -> bool:
        try:
            msvcrt.locking(file.fileno(), msvcrt.LK_LOCK if wait else msvcrt.LK_NBLCK, 1)
        except OSError:
            if wait:
                raise
            return False
        return True

else:
    import fcntl

    def _lock(file: IO[bytes], *, wait: bool) -> bool:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        except BlockingIOError:
            return False
        return True
