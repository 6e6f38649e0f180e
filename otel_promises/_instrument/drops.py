"""Counts the data that was dropped so that the agent could go on."""

import logging
from collections import Counter

log = logging.getLogger("otel_promises")


class DropCounter:
    """Counts by cause, and logs a warning the first time for each."""

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()

    def add(self, cause: str, count: int = 1, error: BaseException | None = None) -> None:
        if cause not in self.counts:
            detail = f": {type(error).__name__}: {error}" if error else ""
            log.warning("otel-promises dropped data (%s)%s. Later drops are only counted.", cause, detail)
        self.counts[cause] += count
