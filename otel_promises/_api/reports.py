"""A run's records with every credential gone, for a report that will be passed on."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from otel_promises._api.reviews import StoredActs, review_of
from otel_promises._instrument.redaction import Redactor
from otel_promises._model.span import Record, Span
from otel_promises._report.fault_summary import describe_outcome
from otel_promises._report.html import one_file
from otel_promises._service import DiagnosedRun

_MAX_REMEMBERED_SECRETS = 2000


def one_file_report(
    records: Sequence[Record],
    found: DiagnosedRun,
    stored: StoredActs,
    diagnose: Callable[[list[Record], str | None], DiagnosedRun | None],
    focus: str | None = None,
) -> str:
    """Scrubbing comes before analysis, since an excerpt can hold a part of a key that no pattern would know."""
    redactor, notices = Redactor(remembers=_MAX_REMEMBERED_SECRETS), []
    clean = _scrubbed(records, redactor)
    if clean_focus := focus and redactor.scrub_text(focus):
        notices.append(f"Only the claims that hold “{clean_focus}” were followed. The verdict is on those alone.")
    if clean != list(records) or clean_focus != focus:
        # Again, for a password that was said in a sentence before a field showed it to be one.
        clean, original = _scrubbed(clean, redactor), found.diagnosis
        found = diagnose(clean, clean_focus) or found
        if describe_outcome(found.diagnosis) != describe_outcome(original):
            before = f"Before that, the run was {describe_outcome(original)}."
            notices.append(f"This is the diagnosis with credentials scrubbed. {before}")
    review = review_of(found, lambda ids: _scrubbed(stored(ids), redactor))
    return one_file.render(clean, *found, review, " ".join(notices))


def scrub_records(records: Sequence[Record]) -> list[Record]:
    """Twice, for a password that was said in a sentence before a field showed it to be one."""
    redactor = Redactor(remembers=_MAX_REMEMBERED_SECRETS)
    return _scrubbed(_scrubbed(records, redactor), redactor)


def _scrubbed(records: Sequence[Record], redactor: Redactor) -> list[Record]:
    def clean(item: Any, *names: str) -> Any:
        return replace(item, **{name: _listed(redactor.scrub_value(getattr(item, name))) for name in names})

    def whole(record: Record) -> Record:
        record = replace(record, origin=clean(record.origin, "resource", "scope_name", "scope_attributes"))
        if isinstance(record, Span):
            events = tuple(clean(event, "name", "attributes") for event in record.events)
            record = replace(record, events=events, links=tuple(clean(link, "attributes") for link in record.links))
        cleaned: Record = clean(record, "name", "attributes", "status_message" if isinstance(record, Span) else "body")
        return cleaned

    return list(map(whole, records))


def _listed(value: Any) -> Any:
    """The redactor gives tuples, as the SDK wants them, and records hold lists."""
    if isinstance(value, dict):
        return {key: _listed(item) for key, item in value.items()}
    return [_listed(item) for item in value] if isinstance(value, list | tuple) else value
