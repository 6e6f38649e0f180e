"""Scrubbing never turns a run into `poisoned` or `suspect`."""

import json
import re
from dataclasses import replace

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from benchmarks.scrubbing_cases import CREDENTIALS, DAMAGED_ORDINARY, ORDINARY
from otel_promises._instrument.privacy import Privacy
from tests.support.traces import PRICE, Trace, asks, gaps, only

SEVERITY = {"grounded": 0, "undecidable": 0, "suspect": 1, "poisoned": 2}
# Credentials, and texts that look like them, each with the part that an agent may go on to use.
SHOWN = [
    *((template.format(secret), secret) for template, secret in CREDENTIALS if len(secret) < 100),
    *((text, max(re.findall(r"[\w.-]+", text), key=len)) for text in (*ORDINARY, *DAMAGED_ORDINARY)),
    ('{"account_key": "48213377"}', "48213377"),
    ("https://files.example/INV-20417.pdf?token=INV-20417-ab12cd34", "INV-20417"),
    ("Cookie: cart=CT-88213; total=149.90", "CT-88213"),
    ('{"secret": "Order SO-7731 ships on 14 May 2025 for £149.90"}', "SO-7731"),
]
FIELDS = st.tuples(
    st.sampled_from(["password", "secret", "api_key", "token", "access_token", "account_key"]),
    st.from_regex(
        r"[1-9]\d{3,9}|[A-Z]{2}-\d{3,6}|[a-z]{2}\d{2,4}|\d{2,3}\.\d\d|[a-z]{3}\d@example\.org", fullmatch=True
    ),
).map(lambda pair: (json.dumps({"user": "U-5521", pair[0]: pair[1]}), pair[1]))
QUOTINGS = [str, str.upper, lambda used: used[-4:], lambda used: used[:9], lambda used: f"{used[:4]} {used[4:]}"]
ANSWERS = [
    "Done.",
    "Your code is {}.",
    "The account number is {}, and the oak shelf costs £74.75.",
    'The record says "{}".',
    "I used reference {} for user U-5521.",
    "The price is £{}.",
]
ARGUMENTS = [None, "password", "order_id", "code", "amount"]


def play(text, used, comes_from_user, argument, answer):
    trace = Trace(f"Set me up with this: {text}" if comes_from_user else "Set me up.")
    trace.looks_up(PRICE)
    if not comes_from_user:
        trace.looks_up(text, "get_account")
    if argument:
        trace.model(asks("write", "update_account", **{argument: used}))
        trace.tool("write", "update_account", {"status": "updated"}, {argument: used})
    trace.model(answer.format(used))
    return trace.spans


def scrub(spans, redact=True):
    privacy = Privacy(redact=redact)
    ended = sorted(spans, key=lambda span: span.end_ns)
    return [replace(span, attributes=privacy.filter_attributes(1, span.attributes, withhold=False)) for span in ended]


def verdict(spans):
    return only(spans).diagnosis.verdict


@settings(max_examples=300)
@given(
    st.sampled_from(SHOWN) | FIELDS,
    st.sampled_from(QUOTINGS),
    st.booleans(),
    *map(st.sampled_from, (ARGUMENTS, ANSWERS)),
)
@example(('{"account_key": "48213377"}', "48213377"), str, False, None, ANSWERS[2])
@example(('{"password": 4821}', "4821"), str, False, "code", ANSWERS[1])
def test_scrubbing_makes_no_verdict_worse(shown, quote, comes_from_user, argument, answer):
    spans = play(shown[0], quote(shown[1]), comes_from_user, argument, answer)
    assert SEVERITY[verdict(scrub(spans))] <= SEVERITY[verdict(spans)]


def test_nor_does_a_pattern_of_the_users_own():
    spans = play("Staff number EMP-204417", "204417", False, "order_id", ANSWERS[2])
    assert SEVERITY[verdict(scrub(spans, [r"EMP-\d+"]))] <= SEVERITY[verdict(spans)]


def test_a_value_that_scrubbing_may_hide_is_not_passed():
    found = only(scrub(play('{"password": 4821}', "4821", False, None, ANSWERS[2]))).diagnosis
    assert (found.verdict, gaps(found)) == ("undecidable", {"content_scrubbed"})


@pytest.mark.parametrize("result", [PRICE, "Error: item not found"])
def test_a_fault_is_still_found_beside_a_credential(result):
    trace = Trace()
    trace.looks_up({"user": "U-5521", "password": "Xk29-77Qp"}, "get_login")
    trace.looks_up(result)
    trace.model("The oak shelf costs £47.25.")
    assert verdict(scrub(trace.spans)) == "poisoned"
