"""For each rule that refutes a claim, the kind of fault and its fix. For each kind of open item, what to do."""

from otel_promises._model.diagnosis import FAULT_KINDS, FaultKind, OpenItem

# An assessor's fault has this and its kind as its rule.
ASSESSED = "assessed_"
DOUBTED = "assessed_doubt"

KIND_OF_RULE: dict[str, FaultKind] = {
    "failure_as_data": "error_as_data",
    "invented": "fabricated",
    "miscopied": "fabricated",
    "other_value": "fabricated",
    "replaced": "stale_value",
    "outdated": "stale_value",
    "substituted": "substitution",
    "other_period": "substitution",
    "other_entity": "misattributed",
    "other_field": "misattributed",
    "other_amount": "misattributed",
    "must_equal": "misattributed",
    "wrong_unit": "miscalculated",
    "wrong_result": "miscalculated",
    "wrong_equation": "miscalculated",
    "wrong_count": "miscalculated",
    "lost_sign": "contradicted",
    "wrong_direction": "contradicted",
    "wrong_comparison": "contradicted",
    "other_state": "contradicted",
    "tests_failed": "contradicted",
    "action_denied": "contradicted",
    "action_failed": "unperformed_action",
    "no_call": "unperformed_action",
    **{f"{ASSESSED}{kind}": kind for kind in FAULT_KINDS},
}
# The rules that only leave a claim open. The settings can switch these off too.
OPEN_RULES = """
    no_source call_not_delivered action_unbacked substitute_unmentioned near_match other_period inactive_record
    other_line not_the_extreme change_not_used read_again read_before_write zone_not_converted flag_not_set
    status_passed_over fewer_tests wrong_weekday
""".split()
_FIX_OF_KIND: dict[FaultKind, str] = {
    "error_as_data": "Make the tool fail in a way that cannot pass for data, and have the agent retry or say that the "
    "lookup failed.",
    "fabricated": "Give the agent a tool that supplies this value, and have it say so when none does.",
    "stale_value": "Have the write return the new value, and have the agent read again after any change.",
    "substitution": "Have the lookup say when a match is not exact, and the agent ask before it uses another.",
    "misattributed": "Return fewer records at a time, and have the agent give each value with its record's id.",
    "miscalculated": "Have a calculator or a query do the arithmetic and the counting.",
    "contradicted": "Have the agent quote the field that it reports, and return only the fields that it needs.",
    "unperformed_action": "Let the agent report an action only from the result of a call that succeeded.",
    "other": "Tell the agent what it should have done, and keep this run as a case for `otel-promises eval`.",
}
_COPY_IT = "Have the agent copy the value as the result gives it, and check the answer before it goes out."
_FIX_OF_RULE = dict.fromkeys(("miscopied", "other_value", "other_amount", "must_equal", "wrong_unit"), _COPY_IT)
_FIX_OF_RULE["tests_failed"] = "Have the agent run the tests after its last change, and quote that run's summary line."
COMPARE_IT = "Compare what the agent says with the result that is quoted, and have it quote the field that it reports."
FIX_OF_OPEN_ITEM: dict[OpenItem, str] = {
    "value": "Check the value. If it is right, have a tool supply it, or list it under `ignore` in the settings.",
    "call": "Have the agent retry the call, or tell the user what it could not get or do.",
    "action": "Check that it was done. If a tool does it under another name, set `writes = true` for that tool.",
    "doubt": "Compare the quoted steps. The judge or rule that found this was not sure of it.",
}


def get_fix(rule: str) -> str:
    return _FIX_OF_RULE.get(rule) or _FIX_OF_KIND[KIND_OF_RULE[rule]]
