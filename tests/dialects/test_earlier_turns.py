"""A conversation whose history the provider keeps, with each turn in a trace of its own."""

from dataclasses import replace

import pytest

import otel_promises as promises
from otel_promises._dialects import turns
from tests.support.commands import query, run
from tests.support.traces import Trace, all_diagnosed, gaps, priced, saved

CONVERSATION = {"gen_ai.conversation.id": "conv_1", "openai.api.type": "responses"}


def first_turn(marks=None):
    trace = priced()
    trace.change(trace.spans[1], attributes=marks)
    trace.change(trace.spans[3], attributes={"gen_ai.response.id": "resp_1"} | (marks or {}))
    return trace


def later_turn(number, answer="The oak shelf costs £74.75.", marks=None):
    trace = Trace("What was the price again?", number)
    marks = marks or {"gen_ai.request.previous_response.id": f"resp_{number - 1}"}
    trace.change(trace.model(answer), attributes={"gen_ai.response.id": f"resp_{number}"} | marks)
    return trace


def diagnose_last(*traces):
    return all_diagnosed([span for trace in traces for span in trace.spans])[-1]


def test_a_later_turn_rests_on_the_results_of_earlier_ones():
    last = later_turn(3)
    found, diagnosis = diagnose_last(first_turn(), later_turn(2), last)
    assert (diagnosis.verdict, diagnosis.gaps, found.trace_ids) == ("grounded", (), (last.id,))
    assert [step.role for step in found.steps] == ["user", "model", "tool", "model", "user", "model", "user", "model"]
    assert (found.task, found.step(3).inherited, found.step(3).caller) == ("What was the price again?", True, 2)


def test_with_every_turn_at_hand_a_wrong_value_is_a_fault():
    found, diagnosis = diagnose_last(first_turn(), later_turn(2, "The oak shelf costs £47.25."))
    assert diagnosis.poisoned_step.step == found.answer


@pytest.mark.parametrize("numbers", [[2, 3], [1, 3]], ids=["the first", "one between"])
def test_a_turn_that_is_missing_leaves_the_gap(numbers):
    traces = {1: first_turn(), 2: later_turn(2, "Let me think."), 3: later_turn(3, "It costs £47.25.")}
    diagnosis = diagnose_last(*(traces[number] for number in numbers)).diagnosis
    assert (diagnosis.verdict, "history_elsewhere" in gaps(diagnosis)) == ("undecidable", True)


def test_turns_past_the_limit_leave_the_gap(monkeypatch):
    monkeypatch.setattr(turns, "MAX_EARLIER_TURNS", 1)
    assert "history_elsewhere" in gaps(diagnose_last(first_turn(), later_turn(2), later_turn(3)).diagnosis)


@pytest.mark.parametrize(("price", "verdict"), [("74.75", "grounded"), ("47.25", "undecidable")])
def test_a_conversations_id_gives_evidence_and_no_proof_that_it_is_all(price, verdict):
    diagnosis = diagnose_last(first_turn(CONVERSATION), later_turn(2, f"It costs £{price}.", CONVERSATION)).diagnosis
    assert (diagnosis.verdict, "history_elsewhere" in gaps(diagnosis)) == (verdict, True)


def test_a_turn_may_use_an_earlier_turns_call_id_again():
    trace = Trace("And the pine shelf?", 2)
    trace.looks_up({"item": "pine shelf", "unit_price": 31.5})
    trace.change(trace.spans[1], attributes={"gen_ai.request.previous_response.id": "resp_1"})
    trace.model("The pine shelf costs £31.50, and the oak shelf £74.75.")
    found, diagnosis = diagnose_last(first_turn(), trace)
    assert ([step.caller for step in found.steps if step.role == "tool"], diagnosis.gaps) == ([2, 6], ())


@pytest.mark.parametrize("has_root", [True, False])
def test_the_store_diagnoses_a_turn_again_when_an_earlier_one_comes_or_goes(has_root):
    def verdict():
        (diagnosis,) = promises.diagnose(second.id)
        assert query(f"SELECT verdict FROM runs WHERE run_id = '{second.id}'") == [{"verdict": diagnosis.verdict}]
        return diagnosis

    first, second = first_turn(), later_turn(2, "The oak shelf costs £47.25.")
    spans = second.spans if has_root else [replace(second.spans[1], parent_span_id=None)]
    run("import", saved(spans))
    assert verdict().verdict == "undecidable"
    run("import", saved(first.spans))
    assert verdict() == promises.diagnose(saved([*first.spans, *spans]))[-1]
    assert verdict().verdict == "poisoned"
    assert "74.75" in run("show", second.id).stdout
    assert query("FROM logs") == []
    run("prune", "--older-than", "2025-06-15T15:06:55")
    assert verdict().verdict == "undecidable"
