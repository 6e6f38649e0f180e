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
