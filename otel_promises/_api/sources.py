"""What the user names as a RUN, turned into each run's records."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, partial
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, cast

from otel_promises import _workers
from otel_promises._dialects import joining
from otel_promises._formats import reader, rows
from otel_promises._formats.problems import Problem, Report
from otel_promises._model.errors import InputError
from otel_promises._model.run import CONVERSATION_PREFIX
from otel_promises._model.settings import Settings
from otel_promises._model.span import Record
from otel_promises._service import DiagnosedRun, diagnose_records, link_acts, link_turns
from otel_promises._text.text_pool import TextPool

if TYPE_CHECKING:
    from otel_promises._store.lookup import Lookup, StoredRun

Advance = Callable[[int], None]
_LOOKS_LIKE_A_FILE = (".json", ".jsonl", ".gz", ".pb", ".zst", ".parquet", ".ndjson", ".txt", ".log")


class Sources:
    """The store, and DuckDB with it, is loaded only if something has to be looked up there."""

    def __init__(self, store: str | os.PathLike[str] | None, settings: Settings, report: Report) -> None:
        self._store = store
        self._settings = settings
        self._report = report

    def runs(self, names: Sequence[str], advance: Advance | None = None) -> Iterator[list[Record]]:
        """Files are read together, since one trace may be spread over several."""
        paths = [name for name in names if is_path(name)]
        yield from self.grouped(self.records(paths, advance))
        for name in dict.fromkeys(name for name in names if name not in paths):
            try:
                yield from self._lookup.find_all(name)
            except InputError as error:
                self._report(Problem(str(error)))

    def diagnosed(self, groups: Iterable[list[Record]], focus: str | None = None) -> Iterator[DiagnosedRun | None]:
        """One for each group. A stored run's comes from the cache, and a long batch of others uses all cores."""
        for is_cached, some in groupby(groups, lambda group: focus is None and hasattr(group, "diagnose")):
            if is_cached:
                yield from (cast("StoredRun", group).diagnose() for group in some)
            else:
                yield from _workers.parallel_map(
                    partial(diagnose_records, settings=self._settings, focus=focus), map(list, some)
                )

    def stored_acts(self, names: Sequence[str]) -> list[Record]:
        """Only a run that was looked up in the store can have acts in its other traces."""
        if all(map(is_path, names)):
            return []
        from otel_promises._store.cache.stored_runs import read_declared_acts
        from otel_promises._store.store import Store

        store = Store(self._store)
        return store.read_with_repair(lambda: read_declared_acts(store.open()))

    def records(self, paths: Iterable[str], advance: Advance | None = None) -> Iterator[Record]:
        for path in paths:
            if os.path.isfile(os.path.join(path, "compaction.lock")) and os.path.isfile(f"{path}/MANIFEST.json"):
                yield from self._whole_store(path)
            else:
                yield from reader.read([path], self._report, advance)

    @staticmethod
    def grouped(records: Iterable[Record]) -> list[list[Record]]:
        return link_acts(link_turns(joining.group(rows.deduplicate(map(TextPool().share_record_if_long, records)))))

    @cached_property
    def _lookup(self) -> "Lookup":
        from otel_promises._store.lookup import Lookup
        from otel_promises._store.store import Store

        return Lookup(Store(self._store), self._settings)

    def _whole_store(self, path: str) -> Iterator[Record]:
        from otel_promises._store.loaded_runs import read_all
        from otel_promises._store.store import Store

        try:
            with (store := Store(path)).translate_errors():
                yield from read_all(store.open())
        except InputError as error:
            self._report(Problem(str(error)))


def stored_trace_ids(groups: Iterable[list[Record]]) -> set[str]:
    """The traces of those groups that were looked up in the store."""
    return {trace_id for group in groups for trace_id in getattr(group, "trace_ids", ())}


def is_path(name: str) -> bool:
    is_spelled_as_one = os.sep in name or name.lower().endswith(_LOOKS_LIKE_A_FILE)
    return (
        name == reader.STDIN
        or os.path.lexists(name)
        or (is_spelled_as_one and not name.startswith(CONVERSATION_PREFIX))
    )


def size_of(names: Iterable[str]) -> int | None:
    """The bytes to be read, where that can be known."""
    try:
        return sum(file.stat().st_size for name in names if is_path(name) for file in reader.list_files(Path(name)))
    except OSError:
        return None
