"""Other evaluators' `gen_ai.evaluation.result` events."""

from pathlib import Path

import pytest

from otel_promises._model.span import EVALUATION_EVENT, Event, LogRecord
from tests.support.commands import query, run
from tests.support.traces import only, priced, saved


def result(name="Correctness", **values):
    return {f"gen_ai.evaluation.{key.replace('_', '.')}": value for key, value in {"name": name, **values}.items()}


def said(records):
    return [(a.role, a.assessor, a.outcome, a.step.step, a.reason) for a in only(records).diagnosis.assessments]


@pytest.mark.parametrize(
    ("values", "outcome", "reason"),
    [
        (result(score_label="fail", score_value=0.0, explanation="No VAT."), "fault", "fail, 0.0: No VAT."),
        (result(score_label="Pass"), "sound", "Pass"),
        (result(score_value=4), "scored", "4"),
        (result(score_label="fail") | {"error.type": "timeout"}, "scored", "the evaluator failed (timeout), fail"),
    ],
)
def test_a_result_is_an_assessment_in_any_of_its_forms(values, outcome, reason):
    trace, expected = priced(), [("evaluator", "Correctness", outcome, 4, reason)]
    ids = trace.id, trace.root.span_id
    assert said([*trace.spans, LogRecord(*ids, EVALUATION_EVENT, attributes=values)]) == expected
    assert said([*trace.spans, LogRecord(*ids, body=values, attributes={"event.name": EVALUATION_EVENT})]) == expected
    trace.change(trace.root, events=(Event(EVALUATION_EVENT, 1, values),))
    assert said(trace.spans) == expected


def test_it_is_about_the_reply_that_its_span_or_its_response_id_names():
    trace = priced()
    trace.change(trace.spans[1], attributes={"gen_ai.response.id": "r1"})
    by_span = LogRecord(trace.id, trace.spans[1].span_id, EVALUATION_EVENT, 1, attributes=result("A"))
    by_id = LogRecord(trace.id, "f" * 16, EVALUATION_EVENT, 2, attributes=result("B") | {"gen_ai.response.id": "r1"})
    assert [(name, step) for _, name, _, step, _ in said([by_id, by_span, *trace.spans])] == [("A", 2), ("B", 2)]


@pytest.mark.parametrize(
    ("answer", "label", "verdict"), [("It costs £74.75.", "fail", "GROUNDED"), ("It costs £47.25.", "pass", "POISONED")]
)
def test_it_is_shown_everywhere_and_changes_no_verdict(answer, label, verdict):
    trace = priced(answer)
    values = result(score_label=label, explanation="<b>Tone</b>")
    run("import", saved([*trace.spans, LogRecord(trace.id, trace.root.span_id, EVALUATION_EVENT, attributes=values)]))
    screen = run("diagnose", "last", "--html", "run.html").stdout
    assert (screen.startswith(verdict), f"Correctness: {label}: <b>Tone</b>" in screen) == (True, True)
    assert f"{label}: &lt;b&gt;Tone" in Path("run.html").read_text()
    assert query("SELECT role, assessor, step FROM assessments") == [
        {"role": "evaluator", "assessor": "Correctness", "step": 4}
    ]
