"""From a back end into the store. Neither back end pages, and neither says when a result was cut."""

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
    def __init__(self, source: Source, store: Store, report: Callable[[Problem], None]) -> None:
        self._source = source
        self._store = store
        self._report = report
        # How many records each trace had when we last stored it.
        self._sizes: dict[str, int] = {}

    def by_id(self, trace_ids: Iterable[str]) -> tuple[int, int]:
        return self._keep(self._trace(trace_id, must_exist=True) for trace_id in dict.fromkeys(trace_ids))

    def between(self, start: int, end: int) -> tuple[int, int]:
        """The traces and the spans that were new or had grown."""

        def fetched() -> Iterator[list[Record]]:
            seen: set[str] = set()
            for opening in range(start, end, self._source.widest_seconds):
                closing = min(opening + self._source.widest_seconds, end)
                # A search that may not start so late starts earlier, and its older traces are left out here.
                widened = min(opening, self._latest_start())
                for hits in self._searches(widened, closing, PAGE):
                    found = (records or self._trace(t) for t, records in hits.items() if t not in seen)
                    yield from (records for records in found if widened == opening or _reaches(records, opening))
                    seen.update(hits)

        return self._keep(fetched())

    def _latest_start(self) -> int:
        return int(time.time()) - self._source.shortest_seconds if self._source.shortest_seconds else sys.maxsize

    def _trace(self, trace_id: str, *, must_exist: bool = False) -> list[Record]:
        """One that cannot be fetched does not hold up the rest."""
        try:
            records = self._source.trace(trace_id)
        except UnexpectedReplyError as error:
            self._report(Problem(f"trace {trace_id}: {error}"))
            return []
        if must_exist and not records:
            self._report(Problem(f"{trace_id}: the back end has no such trace"))
        return records

    def _searches(self, start: int, end: int, limit: int) -> Iterator[Hits]:
        yield (hits := self._source.search(start, end, limit))
        if len(hits) < limit:
            return
        if start < (middle := min((start + end) // 2, self._latest_start())):
            for half in ((start, middle), (middle, end)):
                yield from self._searches(*half, limit)
        elif limit < _LARGEST_PAGE:
            yield from self._searches(start, end, limit * 10)
        else:
            cause = f"more than {limit:,} traces in a window that cannot be split"
            self._report(Problem(f"{cause}, so some may be missing; narrow the search"))

    def _keep(self, traces: Iterator[list[Record]]) -> tuple[int, int]:
        kept = spans = 0
        losses: Counter[str] = Counter()

        def new_records() -> Iterator[Record]:
            nonlocal kept, spans
            for records in map(rows.deduplicate, filter(None, traces)):
                if self._sizes.pop(records[0].trace_id, None) != len(records):
                    kept, spans = kept + 1, spans + sum(isinstance(record, Span) for record in records)
                    run = assemble_run(records)
                    losses.update({blank.fix for blank in run.gaps if blank.code in _LOSSES} if run else ())
                    yield from records
                self._sizes[records[0].trace_id] = len(records)
                if len(self._sizes) > _REMEMBERED_TRACES:
                    del self._sizes[next(iter(self._sizes))]

        try:
            self._store.add(new_records())
        except BaseException:
            # Which of them reached the disk is not known, and storing one again does no harm.
            self._sizes.clear()
            raise
        for fix, count in losses.items():
            self._report(Problem(f"{count} of these traces arrived cut short; {fix}", fatal=False))
        return kept, spans


def _reaches(records: list[Record], seconds: int) -> bool:
    return any(isinstance(record, Span) and record.end_ns >= seconds * 10**9 for record in records)
