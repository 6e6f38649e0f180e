"""A rule of the user's own works wherever a run is diagnosed, and only where the user asked for it."""

import json
import os
import textwrap
from pathlib import Path

import jsonschema
import pytest

import otel_promises as promises
from otel_promises import _workers
from otel_promises._store.store import Store
from tests.support.chats import PRICE, call, chat, user
from tests.support.commands import json_lines, python, query, run
from tests.support.places import ROOT
from tests.support.rules import BROKEN_CAP, PRICE_CAP, TOO_DEAR, save_rules
from tests.support.servers import as_protobuf, serving
from tests.support.traces import priced

pytest_plugins = ["pytester"]

FINDER = "rule:price_cap"
FINDERS = "SELECT DISTINCT found_by FROM runs"


@pytest.fixture
def stored():
    Path("chat.json").write_text(json.dumps(TOO_DEAR))
    run("import", "chat.json")


def test_in_the_command_line(stored, monkeypatch):
    rules = ("--rules", save_rules())
    (found,) = json_lines("diagnose", "chat.json", *rules)
    jsonschema.validate(found, json.loads((ROOT / "otel_promises" / "diagnosis.schema.json").read_text()))
    assert found["poisoned_step"]["found_by"] == FINDER
    for command in ("diagnose", "show"):
        assert "found by the rule price_cap" in run(command, "last", *rules).stdout
    assert FINDER in run("runs", *rules).stdout
    assert query("SELECT role, assessor FROM assessments", *rules) == [{"role": "rule", "assessor": "price_cap"}]
    run("check", "last")
    monkeypatch.setenv("OTEL_PROMISES_RULES", "rules.py")
    run("check", "last", status=1)
    assert len(json_lines("diagnose", "last", *rules)[0]["assessments"]) == 1


def test_in_serve(stored):
    with serving("--rules", save_rules()) as server:
        assert "found by the rule price_cap" in server.get("/").text
        page = server.get(f"/runs/{json_lines('runs')[0]['run_id']}").text
    assert ("found by the rule price_cap" in page, "No price over 50" in page) == (True, True)


def test_serve_prints_a_rules_fault_and_its_failure_as_runs_arrive():
    fails_on_47 = PRICE_CAP.replace("value.number > CAP", "1 / (value.number - 47.25) > 0")
    with serving("--rules", save_rules(fails_on_47), "--settle", 0.1, "--no-web") as server:
        server.post(as_protobuf(priced().spans))
        assert "found by the rule price_cap" in server.process.stderr.readline()
        server.post(as_protobuf(priced("It is not £47.25.", number=2).spans))
        assert "The rule price_cap failed on this run: ZeroDivisionError" in server.process.stderr.readline()


def test_in_eval(stored):
    run("label", "last", "wrong", "--step", 4)
    run("eval", "--strict", status=1)
    assert FINDER in run("eval", "--strict", "--rules", save_rules()).stdout


def test_a_rule_that_raises_is_shown_and_fails_the_gates(stored):
    rules = ("--rules", save_rules(BROKEN_CAP))
    run("label", "last", "sound")
    assert "NameError" in run("diagnose", "last", *rules).stdout
    for command in (["runs"], ["stats"], ["sql", FINDERS]):
        assert "warning: in 1 of the runs: The rule price_cap failed" in run(*command, *rules).stderr
    assert "grounded, with rule_failed" in run("check", "last", *rules, status=1).stderr
    assert "The rule price_cap failed" in run("eval", "--strict", *rules, status=1).stderr


@pytest.fixture
def many_runs_and_workers(monkeypatch):
    monkeypatch.setattr(_workers, "ALONE_SECONDS", 0)
    monkeypatch.setenv(_workers.WORKERS_VARIABLE, "2")
    Store().add([span for number in range(1, 4) for span in priced(number=number).spans])


def tell_process(run):
    print("a rule may print")
    return promises.Fault(run.answer, str(os.getpid()))


TELLS_PROCESS = """
    import os
    import otel_promises as promises

    @promises.rule
    def tell_process(run):
        print("a rule may print", flush=True)
        return promises.Fault(run.answer, str(os.getpid()))
"""


def test_a_file_of_rules_runs_in_the_workers_and_a_function_in_the_caller(many_runs_and_workers):
    def processes(rules):
        return {int(pid) for (pid,) in promises.connect(rules=rules).sql("SELECT reason FROM assessments").fetchall()}

    in_workers = processes(save_rules(TELLS_PROCESS))
    assert (bool(in_workers), os.getpid() in in_workers) == (True, False)
    assert processes(tell_process) == {os.getpid()}


def test_in_the_guard(handle):
    @promises.tool
    def get_price(item):
        return {"item": item, "unit_price": 74.75}

    rules = save_rules()
    with promises.record("shop", task="What does the oak shelf cost?"):
        get_price("oak shelf")
        assert promises.verify("It costs $74.75.").ok
        refused = promises.verify("It costs $74.75.", rules=rules)
        assert promises.verify("Please ask our sales desk.", rules=rules).ok
    assert "'It costs $74.75' is not right. No price over 50 may be quoted." in refused.correction


def test_the_guard_stops_a_call_before_it_is_made():
    def at_most_ten(run):
        orders = (call for call in run.calls if call.tool == "place_order" and call.arguments["quantity"] > 10)
        return [promises.Fault(call, "At most 10 may be ordered.") for call in orders]

    def verify(quantity):
        messages = chat(f"Order {quantity} shelves.", PRICE)
        return promises.verify_call("place_order", {"quantity": quantity}, messages=messages, rules=at_most_ten)

    assert verify(10).ok
    correction = verify(20).correction
    assert "At most 10 may be ordered." in correction
    retried = ["Order 20 shelves, or else 10.", call("place_order", correction, quantity=20)]
    assert promises.verify_call("place_order", {"quantity": 10}, messages=chat(*retried), rules=at_most_ten).ok
    retried.append(call("place_order", {"order_id": "PO-2041"}, quantity=10))
    assert promises.verify("I ordered 10 shelves.", messages=chat(*retried), rules=at_most_ten).ok


@pytest.mark.parametrize(
    "rule",
    [
        lambda run: [promises.Fault(value, "No prices.") for value in run.values],
        lambda run: [
            promises.Fault(step, "No prices.") for step in run.steps if step.role == "model" and "$" in step.text
        ],
    ],
)
def test_a_draft_that_the_guard_sent_back_is_not_held_against_the_next(rule):
    asked = ["What does the oak shelf cost?", PRICE]
    correction = promises.verify("It costs $74.75.", messages=chat(*asked), rules=rule).correction
    assert "No prices." in correction
    messages = chat(*asked, "It costs $74.75.", user(correction))
    assert promises.verify("Please ask our sales desk.", messages=messages, rules=rule).ok
    assert not promises.verify("It costs $74.75.", messages=messages, rules=rule).ok


def test_the_guard_says_that_a_rule_raised_and_may_fail_closed():
    options = {"messages": TOO_DEAR[:-1], "rules": save_rules(BROKEN_CAP)}
    check = promises.verify("It costs $74.75.", **options)
    assert (check.ok, "The rule price_cap failed" in check.error) == (True, True)
    assert not promises.verify("It costs $74.75.", fail_closed=True, **options).ok


def test_in_the_pytest_fixture(pytester):
    save_rules(), save_rules(BROKEN_CAP, "broken.py")
    pytester.makepyfile("""
        import pytest
        import otel_promises as promises

        @pytest.mark.parametrize("rules", [[], ["rules.py"], ["broken.py"]])
        def test_price(agent_runs, rules):
            agent_runs.rules = rules
            with promises.record("shop", task="Is $74.75 the price?") as run:
                run.answer("The price is $74.75.")
    """)
    result = pytester.runpytest_subprocess("-p", "no:xdist")
    result.assert_outcomes(passed=1, failed=2)
    result.stdout.fnmatch_lines(["*found by the rule price_cap*", "*The rule price_cap failed*"])


def install(monkeypatch, entry_points):
    """A package as pip leaves it."""
    (info := Path("site/shop_rules-1.0.dist-info")).mkdir(parents=True)
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: shop-rules\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text(f"[otel_promises.rules]\n{entry_points}\n")
    monkeypatch.setenv("PYTHONPATH", os.path.abspath("site"))


def test_an_installed_packages_rules_need_no_option_and_a_broken_one_stops_nothing(many_runs_and_workers, monkeypatch):
    install(monkeypatch, "shop = shop_rules\none = one_rule:tell_process\ngone = no_such_module")
    save_rules(name="site/shop_rules.py"), save_rules(TELLS_PROCESS, "site/one_rule.py")
    code = """
        import os, otel_promises as promises, otel_promises._workers as workers
        workers.ALONE_SECONDS = 0
        ask = promises.connect().sql
        said = dict(ask("SELECT assessor, reason FROM assessments").fetchall())
        assert said.keys() == {"price_cap", "tell_process"} and said["tell_process"] != str(os.getpid()), said
        print(ask("SELECT DISTINCT message FROM findings").fetchall())
    """
    assert "The rule gone failed on this run: ImportError: no_such_module cannot be loaded" in python(code).stdout


def test_nothing_that_was_merely_found_is_run(stored):
    save_rules("open('ran', 'w').close()\n" + textwrap.dedent(PRICE_CAP))
    assert json_lines("diagnose", "last")[0]["verdict"] == "grounded"
    Path("otel-promises.toml").write_text("rules = ['rules.py']")
    assert "use --rules" in run("diagnose", "last", status=2).stderr
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (None, "rules.py: no such file"),
        ("def f(:", "rules.py: line 1: not valid Python"),
        ("\nimport no_such_module", "rules.py: line 2: ModuleNotFoundError"),
        ("def f(run): pass", "rules.py: it holds no rule; put @otel_promises.rule"),
    ],
)
def test_a_file_that_cannot_be_loaded_is_an_error(stored, source, cause):
    if source:
        save_rules(source)
    assert cause in run("diagnose", "last", "--rules", "rules.py", status=2).stderr


def test_a_file_with_a_bom_and_crlf_loads():
    Path("rules.py").write_text(textwrap.dedent(PRICE_CAP), "utf-8-sig", newline="\r\n")
    assert promises.diagnose(TOO_DEAR, rules="rules.py")[0].poisoned_step.found_by == FINDER


def test_editing_a_rule_diagnoses_the_stored_runs_again(stored):
    def finder(*options):
        (row,) = query(FINDERS, *options)
        (found,) = json_lines("diagnose", "last", *options)
        assert row["found_by"] == (found["poisoned_step"] or {}).get("found_by")
        return row["found_by"]

    assert (finder(), finder("--rules", save_rules())) == (None, FINDER)
    assert finder("--rules", save_rules(PRICE_CAP.replace("50", "80"))) is None
    assert finder() is None


def test_a_function_is_known_to_the_cache_by_its_closure(stored):
    def cap_at(cap):
        return lambda run: [promises.Fault(value, "Too dear.") for value in run.values if value.number > cap]

    found = [promises.connect(rules=cap_at(cap)).sql("SELECT verdict FROM runs").fetchall() for cap in (50, 80, 50)]
    assert found == [[("poisoned",)], [("grounded",)], [("poisoned",)]]
    assert len(list(Path(".otel-promises/cache").glob("*/MANIFEST.json"))) == 2


USES_HELPERS = """
    import json, logging, re
    from dataclasses import dataclass
    from pathlib import Path
    import otel_promises as promises
    import policy

    @dataclass
    class Limits:
        cap: float
        words: frozenset

    LIMITS = Limits(json.loads(Path("cap.json").read_text()), frozenset({"costs", "price", "total"}))
    LOG, MONEY = logging.getLogger("shop"), re.compile("money")

    @promises.rule
    def price_cap(run):
        LOG.debug("checking")
        for value in run.values:
            if MONEY.match(value.unit) and policy.is_over(value.number, LIMITS.cap):
                yield promises.Fault(value, "Too dear.")
"""


def test_the_key_is_the_same_in_each_process_and_covers_imported_helpers_and_loaded_data(monkeypatch):
    def key():
        return python(
            "from otel_promises._config.rule_loading import load; print(load('rules.py')[0].fingerprint)"
        ).stdout

    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    save_rules(USES_HELPERS), save_rules("def is_over(a, b): return a > b", "policy.py"), save_rules("50", "cap.json")
    keys = [key(), key()]
    save_rules("80", "cap.json")
    keys.append(key())
    save_rules("def is_over(a, b): return a >= b", "policy.py")
    keys.append(key())
    assert (keys[0] == keys[1], len(set(keys))) == (True, 3)
