"""A long chain to an open item, on a diagnosis written by hand so that it does not depend on the rules."""

import re
from dataclasses import replace

import click
import pytest

from otel_promises._formats import transcript
from otel_promises._model.diagnosis import Anchor, Claim, Coverage, Source, StepRef, Suspect
from otel_promises._queries import locate
from otel_promises._report import answer
from otel_promises._report.html import one_file
from otel_promises._review import review
from otel_promises._testing.gate import lenient_verdict
from tests.support.chats import call, chat
from tests.support.traces import only

MESSAGES = chat(
    "Restock the oak shelves.",
    call("get_price", {"unit_price": 74.75}),
    call("place_order", {"order_id": "PO-2041", "quantity": 35}, quantity=35),
    "I ordered 35 at £74.75 each. The total is £2,616.25. Oak sells well in spring.",
)
WHY = "Nothing gives <b>35</b>."


@pytest.fixture
def found():
    run, diagnosis = only(list(transcript.read({"messages": MESSAGES})))

    def claim(id_, step, text, words, status, *sources, call=None, **fields):
        place = "answer" if call is None else "action"
        anchor = Anchor(words, call=call)
        where = StepRef(*locate(run.step(step)))
        return Claim(id_, where, text, words.replace(",", ""), status, sources, place, _anchor=anchor, **fields)

    echo = Source(*locate(run.step(5)), "relayed", "$.quantity", "quantity = 35", "c1")
    price = Source(*locate(run.step(3)), "used", "$.unit_price", "unit_price = 74.75")
    operands = replace(echo, relation="derived"), replace(price, relation="derived")
    resting = {"reason": "rests_on_open", "explanation": "It rests on the 35."}
    claims = (
        claim("c1", 4, "place_order(quantity=35)", "35", "unchecked", call=0, open="value", reason="no_source"),
        claim("c2", 6, "I ordered 35 at £74.75 each.", "74.75", "supported", price, reason="copied"),
        claim("c3", 6, "The total is £2,616.25.", "2,616.25", "unchecked", *operands, formula="35 * 74.75", **resting),
    )
    return run, replace(
        diagnosis,
        verdict="suspect",
        poisoned_step=None,
        other_poisoned_steps=(),
        contaminated_steps=(),
        findings=(),
        gaps=(),
        claims=claims,
        coverage=Coverage(1, 3, 2),
        suspects=(Suspect(*locate(run.step(4)), WHY, "value", "c1", fix="Have the agent ask how many."),),
    )


def render_page(run, diagnosis):
    return one_file.render([], run, diagnosis, review(run, diagnosis), "")


def test_the_terminal_walks_from_the_answer_to_the_open_step_and_calls_it_a_lead(found):
    screen = click.unstyle(answer.render(*found, 80))
    parts = [
        "SUSPECT at step 4: the agent gave a value that is not accounted for",
        "a lead, not a finding of fault",
        "The total is £2,616.25.",
        "step 5   place_order returned quantity = 35",
        "> step 4   called place_order(quantity=35)",
        WHY,
        "Actions based on it\n  step 5   place_order(quantity=35)",
        "Have the agent ask how many.",
    ]
    positions = [screen.index(part) for part in parts]
    assert positions == sorted(positions)
    assert not re.search("(?i)wrong|poison", screen)


def test_the_page_marks_the_chain_and_gives_reason_and_formula(found):
    page = render_page(*found)
    assert 'data-opening="c3"' in page
    marks = re.findall(r'<a class="claim (\w+)[^>]*href="#(\w+)"', page)
    assert set(marks) == {("suspect", "c1"), ("supported", "c2"), ("doubtful", "c3")}
    assert re.search(r'class="step tool [^"]*doubtful action" id="step-5"', page)
    assert "2616.25 = 35 * 74.75" in page
    assert re.search(r"It rests on the 35\.</p>.{0,200}rule <code[^>]*>rests_on_open<", page, re.DOTALL)
    assert "Nothing gives &lt;b&gt;35" in page
    assert WHY not in page


def test_only_sentences_with_a_checked_claim_escape_the_grey(found):
    said = re.search(r'id="answer">(.*?)</div>', render_page(*found), re.S)[1]
    unread = "".join(re.findall(r'<span class="unread">(.*?)</span>', said))
    assert unread == "The total is £. Oak sells well in spring."


@pytest.mark.parametrize(
    ("traced", "open_values", "termination", "expected"),
    [
        (1, 1, "completed", "grounded"),
        (1, 2, "completed", "undecidable"),
        (0, 0, "completed", "undecidable"),
        (1, 1, "error", "undecidable"),
    ],
)
def test_what_an_allowed_suspect_run_counts_as(found, traced, open_values, termination, expected):
    diagnosis = found[1]
    claims = diagnosis.claims[:1] * open_values
    changed = replace(diagnosis, coverage=Coverage(traced, 3), claims=claims, termination=termination)
    assert lenient_verdict(changed) == expected
