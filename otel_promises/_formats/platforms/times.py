"""The times of exported spans, which can be missing or impossible."""

from dataclasses import replace
from typing import Any

from otel_promises._formats import fields
from otel_promises._formats.problems import Problem, Report
from otel_promises._model.span import Span


class Clock:
    """Gives the spans of one export their times, and guesses those that are missing."""

    def __init__(self, report: Report) -> None:
        self._report = report
        self._latest = 0

    def add_times(self, span: Span, start: Any, end: Any) -> Span:
        """The span with its times. One that cannot be read is taken from its other end, or from the span before."""
        start_ns, end_ns = fields.guess_time(start), fields.guess_time(end)
        for given, read in ((start, start_ns), (end, end_ns)):
            if given and not read:
                message = f"span {span.span_id}: {str(given)[:40]!r} is not a possible time, so its place is a guess"
                self._report(Problem(message, fatal=False))
        start_ns = start_ns or end_ns or self._latest
        self._latest = max(start_ns, end_ns)
        return replace(span, start_ns=start_ns, end_ns=self._latest)
