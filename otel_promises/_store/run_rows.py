"""A diagnosed run as one nested row, from which the SQL views are cut."""

from typing import Any

from otel_promises._model import loose_json
from otel_promises._model.diagnosis import Diagnosis
from otel_promises._model.run import Run, Step

_STEP = (
    "step INTEGER, role VARCHAR, agent VARCHAR, depth INTEGER, trace_id VARCHAR, span_id VARCHAR, "
    "message_index INTEGER, tool VARCHAR, arguments VARCHAR, caller INTEGER, text VARCHAR, error VARCHAR, "
    "poisoned BOOLEAN, contaminated BOOLEAN, failed BOOLEAN, recovered BOOLEAN"
)
_SOURCE = "step INTEGER, claim_id VARCHAR, relation VARCHAR, path VARCHAR, excerpt VARCHAR"
_CLAIM = (
    "claim_id VARCHAR, step INTEGER, place VARCHAR, text VARCHAR, value VARCHAR, status VARCHAR, kind VARCHAR, "
    f"sources STRUCT({_SOURCE})[]"
)
COLUMNS = {
    "trace_ids": "VARCHAR[]",
    **dict.fromkeys(("label", "conversation_id", "service", "agent", "task", "answer"), "VARCHAR"),
    **dict.fromkeys(("verdict", "termination", "kind", "tool", "explanation"), "VARCHAR"),
    **dict.fromkeys(("stop_reason", "model", "version"), "VARCHAR"),
    **dict.fromkeys(("step_count", "poisoned_step", "observation_step"), "INTEGER"),
    "duration_ms": "DOUBLE",
    "coverage": "DOUBLE",
    "gaps": "VARCHAR[]",
    "steps": f"STRUCT({_STEP})[]",
    "claims": f"STRUCT({_CLAIM})[]",
    "findings": "STRUCT(code VARCHAR, severity VARCHAR, steps INTEGER[], message VARCHAR, fix VARCHAR)[]",
}


def to_row(run: Run, diagnosis: Diagnosis) -> dict[str, Any]:
    fault = diagnosis.poisoned_step
    misread = run.step(fault.observation.step) if fault and fault.observation else None
    poisoned = {step.step for step in (fault, *diagnosis.other_poisoned_steps) if step}
    contaminated = {step.step for step in diagnosis.contaminated_steps}
    recovered = {step.step: step.recovered for step in diagnosis.failed_steps}
    return {
        "trace_ids": run.trace_ids,
        "label": run.label,
        "conversation_id": run.conversation_id,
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
        "tool": misread.call.tool if misread and misread.call else None,
        "explanation": fault and fault.explanation,
        "step_count": len(run.steps),
        "poisoned_step": fault and fault.step,
        "observation_step": misread and misread.number,
        "duration_ms": (run.end_ns - run.start_ns) / 1e6 if run.start_ns else None,
        "gaps": [gap.code for gap in diagnosis.gaps],
        "steps": [
            _step(step)
            | {"poisoned": step.number in poisoned, "contaminated": step.number in contaminated}
            | {"failed": step.number in recovered, "recovered": recovered.get(step.number)}
            for step in run.steps
        ],
        "claims": [
            _fields(claim, "place text value status kind")
            | {"claim_id": claim.id, "step": claim.step.step}
            | {"sources": [_fields(source, "step claim_id relation path excerpt") for source in claim.sources]}
            for claim in diagnosis.claims
        ],
        "findings": [
            _fields(finding, "code severity message fix") | {"steps": [step.step for step in finding.steps]}
            for finding in diagnosis.findings
        ],
    }


def _step(step: Step) -> dict[str, Any]:
    row = _fields(step, "role agent depth trace_id span_id message_index caller text error") | {"step": step.number}
    if step.call:
        arguments = step.call.arguments
        row.update(tool=step.call.tool, arguments=None if arguments is None else loose_json.as_text(arguments))
    return row


def _fields(item: object, names: str) -> dict[str, Any]:
    return {name: getattr(item, name) for name in names.split()}
