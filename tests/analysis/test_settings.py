from pathlib import Path

import pytest

import otel_promises as promises
from tests.support.chats import PRICED, call, diagnose

PRICE = call("get_price", {"unit_price": 74.75}, item="lamp")
# The settings, a run, and its verdict without them and with them.
CASES = {
    "failure": (
        "[tools.get_stock]\nfailure = ['^E42']",
        ["Stock?", call("get_stock", "E42 0", item="lamp"), "There are 0 in stock."],
        ("undecidable", "poisoned"),
    ),
    "not_failure": (
        "[tools.'read_*']\nnot_failure = ['.']",
        ["Cost?", call("read_note", "Failure: pump 3, repair $41.20"), "That came to $41.20."],
        ("poisoned", "grounded"),
    ),
    "writes": (
        "[tools.find_and_refund]\nwrites = true",
        ["Refund it.", call("find_and_refund", {"ok": True}, order="SO-1"), "I have refunded it."],
        ("poisoned", "grounded"),
    ),
    "computes": (
        "[tools.get_gross]\ncomputes = true",
        ["Gross?", PRICE, call("get_gross", {"gross": 76.14}, price=63.45), "The gross is $76.14."],
        ("grounded", "poisoned"),
    ),
    "ignore": (
        "ignore = ['help@acme.test']",
        ["Price?", PRICE, "It is $74.75. Questions go to help@acme.test."],
        ("poisoned", "grounded"),
    ),
    "ignore_patterns": (
        "ignore_patterns = ['REQ-\\d+']",
        ["Price?", PRICE, "It is $74.75. Reference REQ-88123."],
        ("poisoned", "grounded"),
    ),
}


@pytest.mark.parametrize(("toml", "run", "verdicts"), CASES.values(), ids=CASES)
def test_each_setting_changes_the_verdict(toml, run, verdicts):
    before = diagnose(*run).verdict
    Path("otel-promises.toml").write_text(toml)
    assert (before, diagnose(*run).verdict) == verdicts


def test_settings_are_found_in_a_pyproject_above(monkeypatch):
    Path("pyproject.toml").write_text("[tool.otel-promises]\nignore = ['help@acme.test']")
    Path("src").mkdir()
    monkeypatch.chdir("src")
    assert diagnose(*CASES["ignore"][1]).verdict == "grounded"


@pytest.mark.parametrize(
    ("toml", "cause"),
    [
        ("ignor = []", "did you mean `ignore`"),
        ("[tools.a]\nwrites = 'yes'", "must be true or false"),
        ("[tools.a]\nfailure = ['(']", "bad regular expression"),
        ("tools = 3", "must be a table"),
        ("= =", "not valid TOML"),
    ],
)
def test_bad_settings_name_the_file_and_the_cause(toml, cause):
    Path("mine.toml").write_text(toml)
    with pytest.raises(promises.InputError, match=f"^mine.toml: .*{cause}"):
        promises.diagnose(PRICED, settings="mine.toml")


def field(entry):
    return f"[tools.look_up.fields]\n{entry}"


def looked_up(result):
    return ["Tell me.", call("look_up", result)]


def reason_for(diagnosis):
    """The verdict, or the reason of the poisoned claim."""
    fault = diagnosis.poisoned_step
    return (
        next(claim.reason for claim in diagnosis.claims if claim.id == fault.claim_id) if fault else diagnosis.verdict
    )


BALANCE = looked_up({"account": "AC-1001", "balance": 19709})
REVENUE = looked_up({"rows": [{"quarter": "Q3", "revenue": 7910}, {"quarter": "Q4", "revenue": 8640}]})
BAYS = looked_up([{"zone": "north", "bay": 3, "pallets": 412}, {"zone": "north", "bay": 4, "pallets": 377}])
RATES = looked_up([{"label": "express", "days": 12, "cost": 41.25}, {"label": "post", "days": 15, "cost": 37.75}])
ORDER = ["Refund it.", call("get_order", {"order_id": "SO-7731", "total": "$197.09"})]
QUOTE = looked_up({"order_id": "SO-7731", "gross": 189.00, "fee": 18.90, "net": 170.10})
CENTS, THOUSANDS = field("balance.unit = 'cents'"), field("'rows.revenue'.scale = 'thousands'")
NET = field("net.stated_as = ['refund', 'get back']")
IN_CENTS = "[tools.refund.fields]\namount.unit = 'cents'"


def refund(**arguments):
    return call("refund", {"ok": True}, **arguments)


@pytest.mark.parametrize(
    ("toml", "run", "before", "after"),
    [
        (CENTS, [*BALANCE, "Your balance is $19,709."], "grounded", "wrong_unit"),
        (CENTS, [*BALANCE, "Your balance is $197.09."], "other_value", "grounded"),
        (field("'bal*' = { unit = 'EUR', scale = 0.01 }"), [*BALANCE, "It is €197.09."], "suspect", "grounded"),
        (field("balance.unit = 'EUR'"), [*BALANCE, "Your balance is $19,709."], "grounded", "wrong_unit"),
        (field("weight.unit = 'lb'"), [*looked_up({"weight": 154}), "It weighs 154 kg."], "grounded", "wrong_unit"),
        (field("size_m.unit = 'none'"), [*looked_up({"size_m": 140}), "It is 0.14 km."], "grounded", "suspect"),
        (IN_CENTS, [*ORDER, refund(amount=197.09), "I refunded $197.09."], "grounded", "wrong_unit"),
        (IN_CENTS, [*ORDER, refund(amount=19709), "I refunded $197.09."], "suspect", "grounded"),
        (THOUSANDS, [*REVENUE, "Q4 revenue was $8,640."], "grounded", "wrong_unit"),
        (THOUSANDS, [*REVENUE, "Q4 revenue was $8.64 million."], "other_value", "grounded"),
        (THOUSANDS, [*REVENUE, "In thousands, Q4 revenue was $8,640."], "grounded", "grounded"),
        (THOUSANDS, [*REVENUE, "Revenue grew by $730,000."], "suspect", "grounded"),
        (field("bay.names_record = true"), [*BAYS, "Bay 3 holds 377 pallets."], "grounded", "other_entity"),
        (field("bay.names_record = true"), [*BAYS, "Bay 3 holds 412 pallets."], "grounded", "grounded"),
        (field("label.names_record = false"), [*RATES, "For express, the cost is $37.75."], "other_entity", "grounded"),
        (NET, [*QUOTE, "Your refund will be $189.00."], "grounded", "must_equal"),
        (NET, [*QUOTE, "You will get back $189.00."], "grounded", "must_equal"),
        (NET, [*QUOTE, "A $189.00 refund is due."], "grounded", "must_equal"),
        (NET, [*QUOTE, "| Item | Refund |\n|---|---|\n| lamp | $189.00 |"], "grounded", "must_equal"),
        (NET, [*QUOTE, refund(amount=189), "Done."], "grounded", "must_equal"),
        (NET, [*ORDER, "Your refund will be $197.09."], "grounded", "suspect"),
        (NET, [*QUOTE, "The refund is reduced by a fee of $18.90."], "grounded", "suspect"),
    ],
)
def test_what_is_declared_of_a_field_decides_the_claims_on_it(toml, run, before, after):
    without = reason_for(diagnose(*run))
    Path("otel-promises.toml").write_text(toml)
    assert (without, reason_for(diagnose(*run))) == (before, after)


@pytest.mark.parametrize(
    "ending",
    [
        ["Your refund will be $170.10."],
        ["Your refund is about $170."],
        ["The refund for the $189.00 lamp is $170.10."],
        ["The lamp was $189.00. Your refund is $170.10."],
        ["I cannot refund $189.00."],
        ["- Refund fee: $18.90\n- Refund: $170.10"],
        [refund(order_id="SO-7731", quantity=1), "Your refund is $170.10."],
    ],
)
def test_an_amount_that_is_right_or_is_about_something_else_passes(ending):
    Path("otel-promises.toml").write_text(NET)
    assert diagnose(*QUOTE, *ending).verdict == "grounded"


def test_a_wrong_amount_that_is_written_and_then_told_is_one_fault():
    Path("otel-promises.toml").write_text(NET)
    found = diagnose(*QUOTE, refund(amount=189.0), "I refunded $189.00.")
    assert (found.poisoned_step.step, found.poisoned_step.observation.step, found.other_poisoned_steps) == (4, 3, ())
    assert [step.step for step in found.contaminated_steps] == [5, 6]


def test_fields_add_up_over_entries_and_hide_no_other_setting():
    toml = "[tools.'*']\nfailure = ['E42']\nfields.balance.unit = 'cents'\n[tools.look_up.fields]\nweight.unit = 'lb'"
    Path("otel-promises.toml").write_text(toml)
    assert reason_for(diagnose(*BALANCE, "Your balance is $19,709.")) == "wrong_unit"
    assert diagnose(*looked_up("E42 0"), "There are 0 in stock.").poisoned_step.kind == "error_as_data"


MISREAD = ["Stock?", call("get_stock", "Error: item not found", item="lamp"), PRICE, "There are 0 in stock, at $74.75."]


@pytest.mark.parametrize(
    ("toml", "verdict"),
    [
        ("off = ['error_as_data']", "grounded"),
        ("off = ['failure_as_data']", "grounded"),
        ("[tools.'get_s*']\noff = ['failure_as_data']", "grounded"),
        ("[tools.get_price]\noff = ['failure_as_data']", "poisoned"),
        ("off = ['stale_value']", "poisoned"),
    ],
)
def test_a_rule_or_kind_is_switched_off_for_a_tool_or_everywhere(toml, verdict):
    Path("otel-promises.toml").write_text(toml)
    assert diagnose(*MISREAD).verdict == verdict


def test_an_open_item_can_be_switched_off():
    run = ["Price?", PRICE, "It is $74.75. Delivery takes 12 days."]
    before = diagnose(*run).verdict
    Path("otel-promises.toml").write_text("off = ['no_source']")
    assert (before, diagnose(*run).verdict) == ("suspect", "grounded")


def test_what_a_switched_off_rule_would_refute_is_not_supported_nor_is_what_follows_from_it():
    Path("otel-promises.toml").write_text("[tools.calculator]\noff = ['fabricated']")
    found = diagnose(
        "Cost of 20?", PRICE, call("calculator", "951.0", expression="20 * 47.55"), "The total is $951.00."
    )
    claims = {claim.value: (claim.status, claim.reason) for claim in found.claims}
    assert (claims["47.55"], claims["951.00"]) == (("unchecked", "switched_off"), ("unchecked", "rests_on_open"))
    assert found.verdict == "undecidable"


@pytest.mark.parametrize(
    ("toml", "cause"),
    [
        ("\noff = ['other_feild']", "line 2: unknown rule or kind `other_feild` .* did you mean `other_field`"),
        ("[tools.a]\noff = ['fabricted']", r"line 2: .* of \[tools.a\]; did you mean `fabricated`"),
        ("off = ['copied']", "unknown rule or kind `copied`"),
        (field("net.unit = 'cnets'"), "line 2: unknown unit `cnets` in the field `net` .* did you mean `cents`"),
        (field("net.unit = 3"), "must be a string"),
        (field("net.scale = 'thousnds'"), "did you mean `thousands`"),
        (field("net.scale = 0"), "`scale` of the field `net` .* must be a number"),
        (field("net.scale = nan"), "must be a number"),
        (field("net.stated = ['refund']"), "line 2: unknown key `stated` .* did you mean `stated_as`"),
        (field("net.stated_as = ['$']"), "must hold a word"),
        (field("net.names_record = 'yes'"), "must be true or false"),
        (field("net = 'cents'"), "must be a table, as in"),
        (field("rows.net.unit = 'cents'"), 'in quotes, as in "rows.net"'),
        ("[tools.a]\nfields = 3", "must be a table"),
    ],
)
def test_a_misspelt_setting_names_its_place_and_the_nearest_word(toml, cause):
    Path("mine.toml").write_text(toml)
    with pytest.raises(promises.InputError, match=f"^mine.toml: .*{cause}"):
        promises.diagnose(PRICED, settings="mine.toml")
