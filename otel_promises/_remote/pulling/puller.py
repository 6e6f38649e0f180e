"""Copies traces from a back end into the store."""

import sys
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator

from otel_promises._formats import rows
from otel_promises._formats.problems import Problem
from otel_promises._model.span import Record, Span
from otel_promises._remote.http_client import UnexpectedReplyError
from otel_promises._remote.pulling.source import Hits, Source
from otel_promises._service import assemble_run
from otel_promises._store.store import Store

PAGE = 100
# A window that is one second wide cannot be split, so its limit grows instead.
_LARGEST_PAGE = 100_000
_REMEMBERED_TRACES = 200_000
_LOSSES = ("content_truncated", "trace_truncated")


class Puller:
    """Fetches traces and stores them.

    Neither back end pages or says when a result was cut, so a full window is split.
    """

    def __init__(self, source: Source, store: Store, report: Callable[[Problem], None]) -> None:
        self._source = source
        self._store = store
        self._report = report
        # How many records each trace had when we last stored it.
        self._sizes: dict[str, int] = {}

    def pull_by_id(self, trace_ids: Iterable[str]) -> tuple[int, int]:
        return self._store_new(self._fetch_trace(trace_id, must_exist=True) for trace_id in dict.fromkeys(trace_ids))

    def pull_between(self, start: int, end: int) -> tuple[int, int]:
        """Pull a window of time, and return how many traces and spans were new or had grown."""

        def fetch_all() -> Iterator[list[Record]]:
            seen: set[str] = set()
            for opening in range(start, end, self._source.widest_seconds):
                closing = min(opening + self._source.widest_seconds, end)
                # A search that may not start so late starts earlier, and its older traces are left out here.
                widened = min(opening, self._get_latest_start())
                for hits in self._search(widened, closing, PAGE):
                    found = (records or self._fetch_trace(t) for t, records in hits.items() if t not in seen)
                    yield from (records for records in found if widened == opening or _has_span_after(records, opening))
                    seen.update(hits)

        return self._store_new(fetch_all())

    def _get_latest_start(self) -> int:
        return int(time.time()) - self._source.shortest_seconds if self._source.shortest_seconds else sys.maxsize

    def _fetch_trace(self, trace_id: str, *, must_exist: bool = False) -> list[Record]:
        """Fetch one trace. A failure is reported, and does not stop the rest."""
        try:
            records = self._source.fetch_trace(trace_id)
        except UnexpectedReplyError as error:
            self._report(Problem(f"trace {trace_id}: {error}"))
            return []
        if must_exist and not records:
            self._report(Problem(f"{trace_id}: the back end has no such trace"))
        return records

    def _search(self, start: int, end: int, limit: int) -> Iterator[Hits]:
        yield (hits := self._source.search(start, end, limit))
        if len(hits) < limit:
            return
        if start < (middle := min((start + end) // 2, self._get_latest_start())):
            for half in ((start, middle), (middle, end)):
                yield from self._search(*half, limit)
        elif limit < _LARGEST_PAGE:
            yield from self._search(start, end, limit * 10)
        else:
            cause = f"more than {limit:,} traces in a window that cannot be split"
            self._report(Problem(f"{cause}, so some may be missing; narrow the search"))

    def _store_new(self, traces: Iterator[list[Record]]) -> tuple[int, int]:
        kept = spans = 0
        losses: Counter[str] = Counter()

        def select_new() -> Iterator[Record]:
            nonlocal kept, spans
            for records in map(rows.deduplicate, filter(None, traces)):
                if self._sizes.pop(records[0].trace_id, None) != len(records):
                    kept, spans = kept + 1, spans + sum(isinstance(record, Span) for record in records)
                    run = assemble_run(records)
                    losses.update({gap.fix for gap in run.gaps if gap.code in _LOSSES} if run else ())
                    yield from records
                self._sizes[records[0].trace_id] = len(records)
                if len(self._sizes) > _REMEMBERED_TRACES:
                    del self._sizes[next(iter(self._sizes))]

        try:
            self._store.add(select_new())
        except BaseException:
            # Which of them reached the disk is not known, and storing one again does no harm.
            self._sizes.clear()
            raise
        for fix, count in losses.items():
            self._report(Problem(f"{count} of these traces arrived cut short; {fix}", fatal=False))
        return kept, spans


def _has_span_after(records: list[Record], seconds: int) -> bool:
    return any(isinstance(record, Span) and record.end_ns >= seconds * 10**9 for record in records)
