"""Converts a diagnosed run to one nested row of the cache. The SQL views unnest it."""

from collections.abc import Iterable, Iterator
from typing import Any

from otel_promises import semconv
from otel_promises._model.diagnosis import Diagnosis, StepRef
from otel_promises._model.run import Run, Step
from otel_promises._model.span import Record, Span
from otel_promises._queries import find_label, list_open_items
from otel_promises._store.cache import call_rows, packing
from otel_promises._text import loose_json
from otel_promises._text.quoting import has_read_to_the_end

# The view `internal.turns` goes by the same length.
_GREETING_BYTES = 12
_STEP = (
    "step INTEGER, role VARCHAR, agent VARCHAR, depth INTEGER, trace_id VARCHAR, span_id VARCHAR, "
    "message_index INTEGER, tool VARCHAR, arguments VARCHAR, caller INTEGER, text VARCHAR, error VARCHAR, "
    "poisoned BOOLEAN, contaminated BOOLEAN, failed BOOLEAN, recovered BOOLEAN, suspect BOOLEAN, "
    f"inherited BOOLEAN, {call_rows.RESULT_FIELDS}"
)
_SOURCE = "step INTEGER, claim_id VARCHAR, relation VARCHAR, path VARCHAR, excerpt VARCHAR"
_CLAIM = (
    "claim_id VARCHAR, step INTEGER, place VARCHAR, text VARCHAR, value VARCHAR, status VARCHAR, kind VARCHAR, "
    "reason VARCHAR, explanation VARCHAR, formula VARCHAR, open VARCHAR, found_by VARCHAR, "
    f"sources STRUCT({_SOURCE})[]"
)
_READER = "role VARCHAR, name VARCHAR, whole BOOLEAN, complaint VARCHAR, tokens INTEGER"
_CHECKED = (
    "role VARCHAR, assessor VARCHAR, outcome VARCHAR, step INTEGER, quote VARCHAR, kind VARCHAR, source_step INTEGER, "
    "source_quote VARCHAR, expression VARCHAR, reason VARCHAR, sure BOOLEAN, dropped VARCHAR"
)
_ASSESSED = ("name", "promiser", "version", "assessor", "outcome", "criterion", "reason", "inferred")
_ASSESSMENT = ", ".join(f"{name} VARCHAR" for name in _ASSESSED)
COLUMNS = {
    "trace_ids": "VARCHAR[]",
    "continues": "VARCHAR",
    "continued_by": "VARCHAR[]",
    **dict.fromkeys(("label", "conversation_id", "service", "agent", "task", "answer"), "VARCHAR"),
    **dict.fromkeys(("verdict", "termination", "kind", "tool", "explanation"), "VARCHAR"),
    **dict.fromkeys(("stop_reason", "model", "version"), "VARCHAR"),
    **dict.fromkeys(("step_count", "poisoned_step", "observation_step"), "INTEGER"),
    **dict.fromkeys(("open", "suspect_claim_id", "suspect_why", "suspect_tool"), "VARCHAR"),
    **dict.fromkeys(("suspect_step", "suspect_observation_step", "traced_claims", "unread_sentences"), "INTEGER"),
    **dict.fromkeys(("user_id", "opening"), "VARCHAR"),
    **call_rows.COLUMNS,
    "observed": "STRUCT(role VARCHAR, promiser VARCHAR, step INTEGER, outcome VARCHAR, reason VARCHAR)[]",
    "duration_ms": "DOUBLE",
    "coverage": "DOUBLE",
    "gaps": "VARCHAR[]",
    "steps": f"STRUCT({_STEP})[]",
    "claims": f"STRUCT({_CLAIM})[]",
    "findings": "STRUCT(code VARCHAR, severity VARCHAR, steps INTEGER[], message VARCHAR, fix VARCHAR)[]",
    # Counted ahead, so that `stats` need not read the steps and the claims of every run.
    **dict.fromkeys(("delivered_claims", "supported_claims", "substitutions"), "INTEGER"),
    **dict.fromkeys(("failed_calls", "recovered_calls", "model_steps", "steps_at_risk"), "INTEGER"),
    **dict.fromkeys(("finding_codes", "warning_codes"), "VARCHAR[]"),
    "diagnosis": "VARCHAR",
    "found_by": "VARCHAR",
    "readers": f"STRUCT({_READER})[]",
    "checked": f"STRUCT({_CHECKED})[]",
    # The judges that have read the run to its present end.
    "judged_by": "VARCHAR[]",
    # For every trace, run or not, so that the ledger need not scan all spans.
    "offers": "STRUCT(promise_id VARCHAR, name VARCHAR, promiser VARCHAR)[]",
    "assessments": f"STRUCT(span_id VARCHAR, start_ns BIGINT, promise_id VARCHAR, {_ASSESSMENT})[]",
    **dict.fromkeys(("declared_ids", "defined_ids"), "VARCHAR[]"),
    "versions": "VARCHAR[][]",
}


def describe_acts(records: Iterable[Record]) -> dict[str, Any]:
    """Return the columns about one trace's promises."""
    from otel_promises._dialects import shared_acts

    spans = [record for record in records if isinstance(record, Span) and semconv.PROMISE_ACT in record.attributes]

    def read_attributes(span: Span, *names: str) -> dict[str, str | None]:
        given = {name: span.attributes.get(f"promise.{name.removeprefix('promise_')}") for name in names}
        return {name: None if value is None else loose_json.format_text(value) for name, value in given.items()}

    def select_spans(act: str) -> Iterator[Span]:
        return (span for span in spans if span.attributes[semconv.PROMISE_ACT] == act)

    return {
        "offers": [read_attributes(span, "promise_id", "name", "promiser") for span in select_spans("offer")],
        "assessments": [
            _get_fields(span, "span_id start_ns") | read_attributes(span, "promise_id", *_ASSESSED)
            for span in select_spans("assess")
        ],
        **dict(zip(("declared_ids", "defined_ids", "versions"), shared_acts.list_mentions(spans), strict=True)),
    }


def describe_run(run: Run, diagnosis: Diagnosis) -> dict[str, Any]:
    """Return the columns about a run and its diagnosis."""
    # Loaded only now: a query of a current cache needs this module's columns, and not the analyzer.
    from otel_promises._review.observed import assess_parties

    fault = diagnosis.poisoned_step
    misread = fault.observation if fault else None
    items = list_open_items(diagnosis)
    lead = next(iter(items), None)
    undelivered = lead.observation if lead else None
    suspect = {item.step for item in items}
    poisoned = {step.step for step in (fault, *diagnosis.other_poisoned_steps) if step}
    contaminated = {step.step for step in diagnosis.contaminated_steps}
    recovered = {step.step: step.recovered for step in diagnosis.failed_steps}
    history = run.history
    return {
        "trace_ids": run.trace_ids,
        "continues": run.continues,
        "continued_by": run.continued_by,
        "label": run.label,
        "conversation_id": run.conversation_id,
        "user_id": run.user_id,
        "opening": _find_opening(run),
        **call_rows.describe_calls(run),
        "observed": [assessed._asdict() for assessed in assess_parties(run, diagnosis)],
        "service": run.service,
        "agent": run.agent,
        "task": run.task,
        "answer": run.step(run.answer).text if run.answer else None,
        "verdict": diagnosis.verdict,
        "termination": diagnosis.termination,
        "stop_reason": diagnosis.stop_reason,
        "coverage": diagnosis.coverage.checked / diagnosis.coverage.claims if diagnosis.coverage.claims else None,
        "model": run.configuration.get("model"),
        "version": run.configuration.get("version"),
        "kind": fault and fault.kind,
        "tool": _find_tool(run, misread),
        "explanation": fault and fault.explanation,
        "step_count": len(run.steps),
        "poisoned_step": fault and fault.step,
        "observation_step": misread and misread.step,
        "open": lead and lead.open,
        "suspect_step": lead and lead.step,
        "suspect_claim_id": lead and lead.claim_id,
        "suspect_why": lead and lead.why,
        "suspect_observation_step": undelivered and undelivered.step,
        "suspect_tool": _find_tool(run, undelivered),
        "traced_claims": diagnosis.coverage.checked,
        "unread_sentences": diagnosis.coverage.unread_sentences,
        "duration_ms": (run.end_ns - run.start_ns) / 1e6 if run.start_ns else None,
        "gaps": [gap.code for gap in diagnosis.gaps],
        "steps": [
            _describe_step(step)
            | {"poisoned": step.number in poisoned, "contaminated": step.number in contaminated}
            | {"failed": step.number in recovered, "recovered": recovered.get(step.number)}
            | {"suspect": step.number in suspect, "inherited": step.number in history}
            for step in run.steps
        ],
        "claims": [
            _get_fields(claim, "place text value status kind reason explanation formula open found_by")
            | {"claim_id": claim.id, "step": claim.step.step}
            | {"sources": [_get_fields(source, "step claim_id relation path excerpt") for source in claim.sources]}
            for claim in diagnosis.claims
        ],
        "findings": [
            _get_fields(finding, "code severity message fix") | {"steps": [step.step for step in finding.steps]}
            for finding in diagnosis.findings
        ],
        "diagnosis": packing.pack(diagnosis),
        "found_by": start.found_by if (start := fault or lead) else "person" if find_label(run.readings) else None,
        **_count_totals(run, diagnosis),
        **_describe_readings(run, diagnosis),
    }


def _describe_readings(run: Run, diagnosis: Diagnosis) -> dict[str, Any]:
    return {
        "readers": [_get_fields(reader, "role name whole complaint tokens") for reader in diagnosis.read_by],
        "checked": [
            _get_fields(item, "role assessor outcome quote kind source_quote expression reason sure dropped")
            | {"step": item.step and item.step.step, "source_step": item.source and item.source.step}
            for item in diagnosis.assessments
        ],
        "judged_by": [r.assessor for r in run.readings if r.role == "judge" and has_read_to_the_end(run, r.last)],
    }


def _find_tool(run: Run, result: StepRef | None) -> str | None:
    call = run.step(result.step).call if result else None
    return call.tool if call else None


def _count_totals(run: Run, diagnosis: Diagnosis) -> dict[str, Any]:
    delivered = [claim.status for claim in diagnosis.claims if claim.place in ("answer", "message", "action")]
    model_steps = [step.number for step in run.steps if step.role == "model"]
    fault = diagnosis.poisoned_step
    return {
        "delivered_claims": len(delivered),
        "supported_claims": delivered.count("supported"),
        "substitutions": sum(claim.kind == "substitution" for claim in diagnosis.claims),
        "failed_calls": len(diagnosis.failed_steps),
        "recovered_calls": sum(step.recovered for step in diagnosis.failed_steps),
        "model_steps": len(model_steps),
        # What comes after the first fault says nothing about how often one begins.
        "steps_at_risk": sum(not fault or number <= fault.step for number in model_steps),
        "finding_codes": sorted({finding.code for finding in diagnosis.findings}),
        "warning_codes": sorted({finding.code for finding in diagnosis.findings if finding.severity != "info"}),
    }


def _describe_step(step: Step) -> dict[str, Any]:
    row = _get_fields(step, "role agent depth trace_id span_id message_index caller text error") | {"step": step.number}
    return row | call_rows.describe_result(step, step.call) if step.call else row


def _find_opening(run: Run) -> str | None:
    """The first of the user's messages that is longer than a greeting, else the first."""
    said = [step.text for step in run.steps if step.role == "user" and not step.depth and step.text.strip()]
    said = said[: said.index(run.task) + 1] if run.task in said else said
    longer = (text for text in said if len(text.encode(errors="replace")) > _GREETING_BYTES)
    return next((text[:300] for text in (*longer, *said)), None)


def _get_fields(item: object, names: str) -> dict[str, Any]:
    return {name: getattr(item, name) for name in names.split()}
