"""Each command of docs/settings.md and docs/complaint.md prints what the page shows."""

import dataclasses
import os
import re
import shutil
import sys
from pathlib import Path

import pytest

import otel_promises as promises
from otel_promises._analysis.switched_off import SWITCHABLE
from tests.support.chats import call, chat
from tests.support.commands import query, run
from tests.support.pages import follow
from tests.support.places import ROOT


@pytest.fixture(autouse=True)
def commands_on_the_path(monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)


def read_page(name):
    return (ROOT / "docs" / name).read_text("utf-8")


def test_a_complaint_becomes_a_regression_test():
    pytest.importorskip("langgraph", reason="install the `examples` extra")
    shutil.copy(ROOT / "examples" / "support_bot" / "bot.py", ".")
    follow(read_page("complaint.md"))
    counts = (
        "SELECT count(*) AS runs, count(DISTINCT user_id) AS users, count(DISTINCT conversation_id) AS chats FROM runs"
    )
    assert query(counts) == [{"runs": 5, "users": 3, "chats": 3}]
    quoted = chat("What if I send it back?", call("quote_return", {"gross": 189.0, "net": 170.1}))
    assert not promises.verify("Your refund will be $189.00.", messages=quoted).ok
    Path("otel-promises.toml").unlink()
    run("eval", "cases", "--strict", status=1)
    run("check", "before")


def test_the_setting_and_the_rule_each_find_what_passed_without_them():
    example, page = ROOT / "examples" / "settings", read_page("settings.md")
    shutil.copy(example / "chat.json", ".")
    assert promises.diagnose("chat.json")[0].verdict == "grounded"
    follow(page)
    assert (example / "rules.py").read_text() in page


def test_every_attribute_of_the_view_is_documented():
    types = (promises.RunView, promises.StepView, promises.CallView, promises.ValueView, promises.Fault)
    page = read_page("settings.md")
    assert [field.name for each in types for field in dataclasses.fields(each) if f"`{field.name}`" not in page] == []


def test_every_reason_that_accuses_can_be_switched_off():
    tables = re.findall(r"^\| (?:Unsupported|Open) \|.*?\n\n", read_page("diagnosis.md"), re.S | re.M)
    reasons = set(re.findall(r"`(\w+)`", "".join(re.findall(r"^\|[^|]*", "".join(tables), re.M))))
    assert len(tables) == 2
    assert reasons - set(SWITCHABLE) == set(), "add an open claim's reason to faults.OPEN_RULES"
