"""What people who trace agents have reported, where it turns on the shape of a trace."""

import json
from dataclasses import replace

import pytest

from otel_promises._model.span import Event, Origin
from tests.support.traces import PRICE, Trace, all_diagnosed, asks, gaps, message, only, priced

INPUT, RESULT = "gen_ai.input.messages", "gen_ai.tool.call.result"


def roles(run):
    return [step.role for step in run.steps]


def test_a_pause_for_approval_then_a_resume_is_no_finding():
    trace = Trace("Refund order SO-7731.")
    trace.model(asks("c1", "refund_order", order_id="SO-7731"))
    attributes = {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": "refund_order",
        "gen_ai.tool.call.id": "c1",
    }
    trace.add(
        "execute_tool",
        attributes,
        status="error",
        events=(Event("exception", 0, {"exception.type": "GraphInterrupt"}),),
    )
    paused = only(trace.spans[1:]).diagnosis
    trace.tool("c1", "refund_order", {"order_id": "SO-7731", "refunded": 118.4})
    trace.model("I have refunded $118.40.")

    diagnosis = only(trace.spans).diagnosis
    assert (diagnosis.verdict, diagnosis.findings, diagnosis.gaps) == ("grounded", (), ())
    assert paused.termination == "paused"


def test_evidence_in_dropped_attributes_is_a_gap_and_never_fabricated():
    trace = priced()
    trace.change(trace.spans[2], without=[RESULT], dropped_attributes=3)
    trace.change(trace.spans[3], without=[INPUT], dropped_attributes=9)
    diagnosis = only(trace.spans).diagnosis
    assert diagnosis.verdict == "undecidable"
    assert "OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT" in next(g.fix for g in diagnosis.gaps if g.code == "attributes_dropped")


@pytest.mark.parametrize("limit", [1028, 2048])
@pytest.mark.parametrize(
    ("answer", "verdict"), [("It costs £74.75.", "grounded"), ("Delivery is £12.95.", "undecidable")]
)
def test_json_cut_in_mid_string_is_used_as_far_as_it_goes(limit, answer, verdict):
    trace = Trace()
    trace.looks_up({**PRICE, "description": "solid oak " * 400, "delivery": 12.95})
    trace.model(answer)
    cut = [
        replace(span, attributes={key: value[:limit] for key, value in span.attributes.items()}) for span in trace.spans
    ]
    diagnosis = only(cut).diagnosis
    assert (diagnosis.verdict, gaps(diagnosis)) == (verdict, {"content_truncated"})


def test_a_missing_middle_span_leaves_one_run():
    trace = Trace()
    middle = trace.add("step", {}, lasts_ns=10**8)
    trace.model(asks("c1", "get_price", item="oak shelf"), parent=middle)
    trace.tool("c1", "get_price", PRICE, parent=middle)
    trace.model("It costs £47.25.")
    diagnosis = only([span for span in trace.spans if span is not middle]).diagnosis
    assert (diagnosis.verdict, gaps(diagnosis)) == ("poisoned", {"span_missing"})


def test_a_root_removed_by_a_filter_leaves_one_run_with_its_answer():
    run, diagnosis = only(priced().spans[1:])
    assert run.step(run.answer).text == "It costs £74.75."
    assert (diagnosis.verdict, gaps(diagnosis)) == ("grounded", {"span_missing"})


def test_a_process_that_stopped_before_its_last_batch_is_incomplete():
    diagnosis = only(priced().spans[1:-1]).diagnosis
    assert (diagnosis.verdict, diagnosis.termination) == ("undecidable", "incomplete")


def test_two_instrumentors_that_record_one_call_make_one_step():
    trace = priced()
    last = trace.spans[-1]
    beside = replace(last, span_id="b" * 16, origin=Origin(scope_name="another"))
    inside = replace(last, span_id="c" * 16, parent_span_id=last.span_id)
    assert roles(only([*trace.spans, beside, inside]).run) == ["user", "model", "tool", "model"]


def test_a_batch_sent_twice_changes_nothing():
    assert only(priced().spans * 2) == only(priced().spans)


@pytest.mark.parametrize("paired_by", ["id", "arguments", "order of starting"])
def test_parallel_calls_that_finish_in_reverse_are_paired(paired_by):
    trace = Trace("Prices of the lamp and the desk?")
    trace.model(asks("c1", "get_price", item="lamp"), asks("c2", "get_price", item="desk"))
    made = [("c1", "lamp", 34.5, 5 * 10**6), ("c2", "desk", 219.0, 10**5)]
    for call_id, item, price, lasts_ns in made if paired_by == "order of starting" else reversed(made):
        arguments = {"item": item} if paired_by == "arguments" else None
        trace.tool(call_id if paired_by == "id" else None, "get_price", {"price": price}, arguments, lasts_ns=lasts_ns)
    for _ in range(6):
        trace.add("idle", {})
    trace.model("The lamp is $34.50 and the desk is $219.")
    results = {step.call.arguments["item"]: step.text for step in only(trace.spans).run.steps if step.role == "tool"}
    assert results == {"lamp": '{"price": 34.5}', "desk": '{"price": 219.0}'}


def test_a_title_written_last_is_not_the_answer():
    trace = priced("It costs £47.25.")
    answer = trace.spans[-1]
    trace.model("Oak shelf pricing", history=[message("user", "Write a short title for this conversation: shelves")])
    run, diagnosis = only(trace.spans)
    assert run.step(run.answer).span_id == diagnosis.poisoned_step.span_id == answer.span_id


def test_a_loop_with_no_root_span_is_joined_by_its_history():
    models = [span for span in priced().spans if span.name == "chat"]
    apart = [replace(span, trace_id=str(n) * 32, parent_span_id=None) for n, span in enumerate(models, 1)]
    run, diagnosis = only(apart)
    assert (run.trace_ids, diagnosis.verdict) == (("1" * 32, "2" * 32), "grounded")


def test_a_trace_with_no_agent_step_is_not_a_run():
    trace = Trace()
    trace.change(trace.root, without=["gen_ai.operation.name"], attributes={"http.request.method": "GET"})
    assert all_diagnosed(trace.spans) == []


def test_evidence_from_an_earlier_turn_counts():
    second = Trace(number=2)
    second.history = [*priced().history, message("user", "And two of them?")]
    second.model("Two cost £149.50.")
    assert only(second.spans).diagnosis.verdict == "grounded"


def test_withheld_content_is_undecidable():
    trace = priced()
    for span in trace.spans[1:]:
        trace.change(span, without=[INPUT, RESULT, "gen_ai.output.messages"])
    diagnosis = only(trace.spans).diagnosis
    assert diagnosis.verdict == "undecidable"
    assert "content_missing" in gaps(diagnosis)


def test_attributes_of_the_wrong_shape_do_not_stop_analysis():
    for garbage in (7, ["a"], "{", json.dumps([1, {"role": 2, "parts": 3}, {"role": "user", "parts": [None, {}]}])):
        trace = priced()
        trace.change(trace.spans[1], attributes={INPUT: garbage})
        assert only(trace.spans).diagnosis.verdict == "grounded"
