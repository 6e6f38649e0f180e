"""Asking a model about a run, within a budget, and diagnosing the run again with what it said."""

import hashlib
import json
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from otel_promises._dialects import assessment_spans
from otel_promises._judge.budget import Budget
from otel_promises._judge.models import Batch, Model, UnreachableError
from otel_promises._judge.replies import NoReplyError, parse_reply, read_assessments
from otel_promises._judge.requests import Request, SizeLimits, build_requests, estimate_tokens
from otel_promises._judge.scrubbing import Scrubber
from otel_promises._model.assessment import Assessment, Reading
from otel_promises._model.errors import InputError
from otel_promises._model.run import Run
from otel_promises._model.settings import Settings
from otel_promises._service import DiagnosedRun, diagnose_run
from otel_promises._text.quoting import has_read_to_the_end, quote_step, write_quotable_text

if TYPE_CHECKING:
    from otel_promises._store.store import Store

CACHE_FOLDER = "judge"
# Reasoning counts towards the limit, and can take thousands of tokens before the first word.
MAX_REPLY_TOKENS = 16_000
MIN_REPLY_TOKENS = 1000
OVER_BUDGET = "the cap of --judge-tokens was reached"

_MAX_FAILURES_IN_A_ROW = 3
_PAUSE_AFTER_FAILURES_SECONDS = 600


@dataclass
class JudgeUsage:
    """What judging one run cost. The field names are the keys of `judge` in `diagnose --json`."""

    model: str
    # Requests that were answered now, and those answered by the cache or a stored reading.
    asked: int = 0
    cached: int = 0
    # Assessments that failed a check, and replies that were malformed.
    discarded: int = 0
    # Requests with no usable reply.
    unasked: int = 0
    tokens: int = 0
    error: str | None = None
    # Assessments that passed the checks.
    kept: int = 0
    condensed: bool = False


class JudgedRun(NamedTuple):
    """A run diagnosed with the judge's reading, and what that cost."""

    found: DiagnosedRun
    usage: JudgeUsage


def make_reading(
    run: Run, name: str, assessments: list[Assessment], complaint: str | None, *, is_whole: bool, tokens: int = 0
) -> Reading:
    complaint = _scrub_complaint(run, complaint)
    # Later than the readings that it replaces, even if the clock has been set back.
    now = max([time.time_ns(), *(reading.time_ns + 1 for reading in run.readings)])
    return Reading("judge", name, tuple(assessments), quote_step(run, len(run.steps)), is_whole, complaint, tokens, now)


def _scrub_complaint(run: Run, complaint: str | None) -> str | None:
    return Scrubber([*map(write_quotable_text, run.steps), complaint]).scrub(complaint) if complaint else None


class Judge:
    """Asks a model about runs. It is thread-safe. Replies are cached in `store`, if one is given."""

    def __init__(
        self,
        model: Model,
        settings: Settings,
        store: "Store | None" = None,
        budget: Budget | None = None,
        size: SizeLimits | None = None,
    ) -> None:
        self.model = model
        self.budget = budget or Budget()
        self._settings = settings
        self._store = store
        self._size = size or SizeLimits()
        # Consecutive failures to reach the model.
        self.failures = 0
        self._last_failure = ""
        self._failed_at = 0.0

    @property
    def has_given_up(self) -> bool:
        is_recent = time.monotonic() - self._failed_at < _PAUSE_AFTER_FAILURES_SECONDS
        return self.failures >= _MAX_FAILURES_IN_A_ROW and is_recent

    def find_reading(self, run: Run, complaint: str | None = None) -> Reading | None:
        """This model's standing reading, if it covers the run's last step and the complaint."""
        own = [r for r in run.readings if (r.role, r.assessor) == ("judge", self.model.name)]
        is_current = (
            own
            and has_read_to_the_end(run, own[-1].last)
            and _scrub_complaint(run, complaint) in (None, own[-1].complaint)
        )
        return own[-1] if is_current else None

    def plan(self, found: DiagnosedRun, complaint: str | None = None, focus: str | None = None) -> list[Request]:
        """The requests for a run, diagnosed with that focus. There are none if no agent step has any content."""
        run, by_rules = found
        if not any(step.role == "model" and (step.text or step.calls) for step in run.steps):
            return []
        if run.readings or focus is not None:
            by_rules = diagnose_run(replace(run, readings=()), self._settings).diagnosis
        return build_requests(run, by_rules, self.model.name, self._size, complaint)

    def assess(
        self,
        found: DiagnosedRun,
        complaint: str | None = None,
        focus: str | None = None,
        *,
        is_stored: bool = False,
        again: bool = False,
    ) -> JudgedRun:
        """The run diagnosed with this model's reading. If no reading can be had, `found` and the reason."""
        run, usage = found.run, JudgeUsage(self.model.name)
        if not again and (reading := self.find_reading(run, complaint)):
            usage.cached = 1
        elif reading := self._read(run, self.plan(found, complaint, focus), complaint, usage, again=again):
            if is_stored and self._store:
                self._store.add([assessment_spans.write_span(run, reading)])
            found = diagnose_run(replace(run, readings=(*run.readings, reading)), self._settings, focus)
        if reading:
            own = [checked for checked in found.diagnosis.assessments if checked.assessor == self.model.name]
            usage.kept = sum(checked.dropped is None for checked in own)
            usage.discarded += len(own) - usage.kept
            usage.condensed = not reading.whole
        return JudgedRun(found, usage)

    def _read(
        self, run: Run, requests: list[Request], complaint: str | None, usage: JudgeUsage, *, again: bool
    ) -> Reading | None:
        assessments: list[Assessment] = []
        for request in requests:
            try:
                assessments += read_assessments(run, self._get_reply(request, usage, again=again))
            except NoReplyError as error:
                usage.unasked += 1
                usage.error = str(error)
        if usage.unasked or not requests:
            usage.error = usage.error or "the run has no text to read"
            return None
        is_whole = all(request.whole for request in requests)
        return make_reading(run, self.model.name, assessments, complaint, is_whole=is_whole, tokens=usage.tokens)

    def _get_reply(self, request: Request, usage: JudgeUsage, *, again: bool) -> Mapping[str, Any]:
        path = self._get_cache_path(request)
        if path and not again:
            with suppress(OSError, ValueError, NoReplyError):
                cached = parse_reply(path.read_text("utf-8"))
                usage.cached += 1
                return cached
        text = self._ask(request, usage)
        try:
            reply = parse_reply(text)
        except NoReplyError:
            usage.discarded += 1
            if isinstance(self.model, Batch):
                self.model.write(request)
            raise
        usage.asked += 1
        if path and self._store:
            with suppress(OSError, InputError):  # without the cache, the next time only costs more
                self._store.create()
                path.parent.mkdir(exist_ok=True)
                path.write_text(json.dumps(reply), "utf-8")
        return reply

    def _ask(self, request: Request, usage: JudgeUsage) -> str:
        if self.has_given_up:
            raise NoReplyError(self._last_failure)
        size = request.tokens
        if not (reserved := self.budget.reserve(size + MIN_REPLY_TOKENS, size + MAX_REPLY_TOKENS)):
            raise NoReplyError(OVER_BUDGET)
        spent = 0
        try:
            reply = self.model.ask(request, reserved - size)
            spent, self.failures = reply.tokens or size + estimate_tokens(reply.text), 0
            return reply.text
        except NoReplyError as error:
            spent = error.tokens
            if isinstance(error, UnreachableError):
                self.failures, self._last_failure, self._failed_at = self.failures + 1, str(error), time.monotonic()
            # A request that is written to a file now is paid for later.
            elif isinstance(self.model, Batch) and request.id in self.model.written:
                self.budget.settle(0, size)
            raise
        finally:
            usage.tokens += spent
            self.budget.settle(reserved, spent)

    def _get_cache_path(self, request: Request) -> Path | None:
        if not (self._store and self.model.address):
            return None
        key = hashlib.sha256(f"{self.model.address}\0{request.id}".encode(errors="replace")).hexdigest()[:32]
        return self._store.table.folder / CACHE_FOLDER / f"{key}.json"
