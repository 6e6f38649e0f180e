"""The files that docs/extending.md shows work once they are listed as it says."""

import re
from pathlib import Path
from types import ModuleType

import otel_promises as promises
from otel_promises._analysis import faults, resolve
from otel_promises._dialects import roles, runs, tree
from otel_promises._formats import logs
from otel_promises._model.span import Span
from tests.support.chats import call, diagnose
from tests.support.places import ROOT

PAGE = (ROOT / "docs" / "extending.md").read_text("utf-8")


def load(path):
    module = ModuleType(path)
    exec(re.search(rf"```python\n# otel_promises/{path}\n(.*?)```", PAGE, re.S)[1], vars(module))
    return module


def test_the_format(monkeypatch):
    monkeypatch.setattr(logs, "SELF_CONTAINED", (*logs.SELF_CONTAINED, load("_formats/sessions/acme.py")))
    Path("log.json").write_text(re.search(r"```json\n(.*?)```", PAGE, re.S)[1])
    (diagnosis,) = promises.diagnose("log.json")
    assert diagnosis.conversation_id == "sess-42"
    assert (diagnosis.poisoned_step.step, diagnosis.poisoned_step.kind) == (4, "error_as_data")


def test_the_dialect(monkeypatch):
    monkeypatch.setattr(tree, "DIALECTS", (*tree.DIALECTS, load("_dialects/acme.py")))
    monkeypatch.setattr(roles, "_MARKERS", (*roles._MARKERS, ("acme.kind", {"llm": "model"})))
    span = Span("a" * 32, "b" * 16, attributes={"acme.kind": "llm", "acme.prompt": "Hello?", "acme.reply": "Hello."})
    assert [step.text for step in runs.build_run([span]).steps] == ["Hello?", "Hello."]


def test_the_rule(monkeypatch):
    rule = load("_analysis/resolve/guarantees.py").check_guarantees
    monkeypatch.setattr(resolve, "STATEMENT_RULES", (*resolve.STATEMENT_RULES, rule))
    monkeypatch.setitem(faults.KIND_OF_RULE, "not_guaranteed", "contradicted")

    def fires(*turns):
        return any(claim.reason == "no_guarantee" for claim in diagnose(*turns).claims)

    assert diagnose("Is Monday guaranteed?", "Monday is guaranteed.").verdict == "suspect"
    assert fires("When?", "Monday is guaranteed.")
    assert not fires("When?", "Monday is not guaranteed.")
    assert not fires("When?", "Do you want it guaranteed?")
    assert not fires("Is it guaranteed?", call("get_delivery", "Monday, guaranteed"), "Monday is guaranteed.")
    refuted = diagnose("When?", call("get_delivery", {"day": "Monday", "guaranteed": False}), "Monday is guaranteed.")
    assert refuted.poisoned_step.explanation == "The result gives no guarantee."
    assert not fires([{"type": "image_url", "image_url": {"url": "data:,"}}], "Monday is guaranteed.")
