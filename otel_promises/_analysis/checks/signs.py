"""The right digits with the wrong sign. Only for levels, since a change or a payment is often told without one."""

import re

from otel_promises._analysis.checks.inquiry import Inquiry
from otel_promises._analysis.claims import Fault
from otel_promises._analysis.records import Fact

_LEVEL = re.compile(r"(?i)(?:^|[._ ])(?:balance|temp|temperature)(?:_?[a-z]{1,3})?$")
_SIGN_IN_WORDS = re.compile(
    r"(?i)\b(?:ow(?:e|es|ed|ing)|due|outstanding|over\w+|negative|minus|below|under|debt|debit|credit|deficit|short\w*|"
    r"arrears|red|favou?r|refund\w*|pay|top.up|add|deposit|frost|freezing)\b|[(–—]\s?\W?\d"
)


def check(inquiry: Inquiry, fact: Fact) -> Fault | None:
    claim, value = inquiry.claim, inquiry.claim.value
    if value.negative == fact.value.negative or claim.layout is None or value.kind != "number" or not value.number:
        return None
    agrees_elsewhere = any(other.value.negative == claim.value.negative for other in inquiry.matches)
    if agrees_elsewhere or not _LEVEL.search(fact.field) or _SIGN_IN_WORDS.search(claim.spot.sentence):
        return None
    if not re.search(r"(?i)\b(?:is|was|at|of|it[’']s) \W{0,4}$", claim.spot.before):
        return None
    explanation = f"The agent has the sign wrong: step {fact.step} has {fact.excerpt}."
    return Fault("contradicted", explanation, fact.step, fact.excerpt)
