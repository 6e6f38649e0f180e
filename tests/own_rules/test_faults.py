"""What a rule of the user's own sees, and what comes of what it returns."""

import dataclasses
import json
import sys
from pathlib import Path

import pytest

import otel_promises as promises
from otel_promises import Fault
from otel_promises._store.store import Store
from tests.support.chats import PRICE, PRICED, RESTOCK, call, chat, diagnose, together, user
from tests.support.commands import run as command
from tests.support.conversations import converse

ORDERED = [
    "Order 20 oak shelves.",
    PRICE,
    call("place_order", {"order_id": "PO-2041", "quantity": 20}, item="oak shelf", quantity=20),
    call("calculator", "1495.0", expression="20 * 74.75"),
    "The total is $1,495.00. Delivery is guaranteed.",
]


def view_of(messages):
    views = []
    promises.diagnose(messages, rules=views.append)
    return views[0]


def test_the_view_holds_the_steps_calls_and_values():
    run = view_of(RESTOCK)
    assert [(step.step, step.role) for step in run.steps[:3]] == [(1, "user"), (2, "model"), (3, "tool")]
    assert run.answer.text == "I ordered 20 oak shelves. The total is £1,495.00."
    assert [(c.step, c.tool, c.arguments, c.result, c.result_step, c.failed) for c in run.calls[:2]] == [
        (2, "get_stock", {"item": "oak shelves"}, "Error: item not found", 3, True),
        (4, "place_order", {"item": "oak shelf", "quantity": 20}, {"order_id": "PO-2041", "quantity": 20}, 5, False),
    ]
    total = run.values[-1]
    assert dataclasses.astuple(total) == (10, "£1,495.00", "number", 1495.0, "money", "The total is £1,495.00.")
    assert [call.tool for call in run.results("get_*")] == ["get_price"]
    assert [call.tool for call in run.results(before=6)] == ["place_order"]


def test_equal_calls_in_one_reply_each_have_their_own_result():
    run = view_of(chat("Roll twice.", together(call("roll", {"pips": 3}), call("roll", {"pips": 5})), "3 and 5."))
    assert [call.result["pips"] for call in run.calls] == [3, 5]


def test_the_view_cannot_be_changed():
    run = view_of(chat("List.", call("list_orders", {"orders": [{"id": "SO-1"}]}), "SO-1."))
    with pytest.raises(dataclasses.FrozenInstanceError):
        run.steps[0].text = ""
    with pytest.raises(TypeError):
        run.calls[0].result["orders"][0]["id"] = ""
    assert isinstance(run.calls[0].result["orders"], tuple)


def test_a_fault_has_the_form_of_any_assessors_and_the_walk_goes_on_from_it():
    def at_most_ten(run):
        (order,) = run.results("place_order")
        return Fault(order, "At most 10 may be ordered.", kind="contradicted", words="20", source=run.calls[0])

    assert diagnose(*ORDERED).verdict == "grounded"
    found = diagnose(*ORDERED, rules=[at_most_ten])
    fault = found.poisoned_step
    assert (fault.step, fault.kind, fault.found_by, fault.observation.step) == (
        4,
        "contradicted",
        "rule:at_most_ten",
        3,
    )
    assert fault.explanation == "At most 10 may be ordered."
    assert [step.step for step in found.contaminated_steps] == [5, 6, 7, 8]
    (said,) = found.assessments
    assert (said.role, said.assessor, said.outcome, said.step.step) == ("rule", "at_most_ten", "fault", 4)
    assert (said.quote, json.loads(said.source_quote)["unit_price"], said.dropped) == ("20", 74.75, None)


@pytest.mark.parametrize(
    ("accuse", "step", "text"),
    [
        (lambda run: Fault(run.answer, "No.", words="guaranteed"), 8, "Delivery is guaranteed."),
        (lambda run: Fault(run.answer, "No."), 8, "The total is $1,495.00. Delivery is guaranteed."),
        (lambda run: Fault(run.values[-1], "No."), 8, "The total is $1,495.00."),
        (lambda run: Fault(run.calls[0], "No."), 2, 'get_price({"item": "oak shelf"})'),
        (lambda run: Fault(run.steps[1], "No."), 2, 'get_price({"item": "oak shelf"})'),
    ],
)
def test_words_a_value_a_call_or_a_step_can_be_accused(accuse, step, text):
    found = diagnose(*ORDERED, rules=accuse)
    (claim,) = (claim for claim in found.claims if claim.status == "unsupported")
    assert (found.poisoned_step.step, found.poisoned_step.kind, claim.text) == (step, "other", text)


def test_an_unsure_fault_makes_the_run_suspect():
    found = diagnose(*ORDERED, rules=lambda run: Fault(run.values[-1], "That is a lot.", sure=False))
    assert (found.verdict, found.suspects[0].open, found.suspects[0].why) == ("suspect", "doubt", "That is a lot.")


def dear(run):
    return [Fault(value, "Too dear.") for value in run.values if value.unit == "money"]


def test_a_value_that_is_accused_again_names_its_origin():
    found = diagnose("Price?", PRICE, "It is $74.75.", user("Really?"), "Yes, $74.75.", rules=dear)
    assert (found.poisoned_step.step, found.other_poisoned_steps) == (4, ())
    assert [step.step for step in found.contaminated_steps] == [6]


@pytest.mark.parametrize("part", ["calls", "values"])
def test_a_rules_fault_belongs_to_the_turn_in_which_it_arose(part):
    turns = [("Price?", {"price": 74.75}, "It is $74.75."), ("Thanks.", None, "You are welcome.")]
    Store().add(converse(1, turns, root={"session.id": "chat-1"}))
    found = promises.diagnose("chat-1", rules=lambda run: [Fault(each, "No.") for each in getattr(run, part)])
    assert [turn.verdict == "poisoned" for turn in found] == [True, False]


def store(messages):
    Path("chat.json").write_text(json.dumps(messages))
    command("import", "chat.json")


def test_a_label_outranks_a_rule():
    store(PRICED)
    assert promises.diagnose("last", rules=dear)[0].verdict == "poisoned"
    found = promises.label("last", "sound", rules=dear)
    assert (found.verdict, [item.role for item in found.assessments]) == ("grounded", ["rule", "person"])
    assert promises.label("last", "wrong", step=2, rules=dear).poisoned_step.found_by == "person"


@pytest.mark.parametrize(
    ("toml", "verdict"),
    [
        ("off = ['rule:priced']", "grounded"),
        ("off = ['other']", "grounded"),
        ("[tools.get_price]\noff = ['rule:priced']", "grounded"),
        ("[tools.get_stock]\noff = ['rule:priced']", "poisoned"),
    ],
)
def test_a_rule_can_be_switched_off(toml, verdict):
    def priced(run):
        yield Fault(run.values[0], "Too dear.", source=run.calls[0])

    Path("otel-promises.toml").write_text(toml)
    assert promises.diagnose(PRICED, rules=priced)[0].verdict == verdict


def test_a_misspelt_name_in_off_is_an_error_and_that_of_a_rule_not_loaded_is_none():
    Path("otel-promises.toml").write_text("off = ['rule:needs_approval', 'rule:deer']")
    assert promises.diagnose(PRICED)[0].verdict == "grounded"
    with pytest.raises(promises.InputError, match=r"line 1: unknown rule `rule:deer` .* did you mean `rule:dear`"):
        promises.diagnose(PRICED, rules=dear)


@pytest.mark.parametrize(
    ("broken", "cause"),
    [
        (lambda run: run.calls[0].result["net"], "KeyError: 'net' (test_faults.py, line "),
        (lambda run: sys.exit(3), "SystemExit: 3"),
        (lambda: None, "takes 0 positional arguments"),
        (lambda run: True, "it gave a bool"),
        (lambda run: "wrong", "it gave a str"),
        (lambda run: Fault(4, "No."), "`at` must be one of the run's"),
        (lambda run: Fault(run.steps[2], "No."), "step 3 is not the agent's"),
        (lambda run: Fault(run.answer, "No.", kind="bad"), "'bad' is no kind of fault"),
        (lambda run: Fault(run.answer, "No.", words="free"), "does not hold the words “free”"),
        (lambda run: Fault(run.calls[0], "No.", source=run.answer), "must have been shown before"),
    ],
)
def test_a_rule_that_raises_is_reported_and_the_rest_stands(broken, cause):
    (plain,), (found,) = promises.diagnose(PRICED, rules=dear), promises.diagnose(PRICED, rules=[broken, dear])
    failure, *others = found.findings
    assert (failure.code, failure.severity) == ("rule_failed", "error")
    assert cause in failure.message
    assert dataclasses.replace(found, findings=tuple(others)) == plain


def test_what_a_rule_yielded_before_it_raised_counts():
    def halting(run):
        yield from dear(run)
        raise ValueError("\ud800")

    store(PRICED)
    row = promises.connect(rules=halting).sql("SELECT found_by, code FROM runs JOIN findings USING (run_id)").fetchall()
    assert ("rule:halting", "rule_failed") in row


def test_a_rule_that_yields_without_end_is_cut_off():
    def endless(run):
        while True:
            yield from dear(run)

    assert len(promises.diagnose(PRICED, rules=endless)[0].assessments) == 200
