"""`eval`, and labelled runs as cases."""

import json
from pathlib import Path

import pytest

import otel_promises as promises
from tests.labels.test_labels import RIPE, store
from tests.support import judges
from tests.support.chats import OPEN_VALUE, PRICED, RESTOCK, call, chat
from tests.support.commands import json_lines, query, run
from tests.support.judges import GAZEBO, OVERNIGHT, reply
from tests.support.places import ROOT


def write_cases(*cases, path="cases.jsonl"):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text("".join(json.dumps(case) + "\n" for case in cases))
    return path


def outcomes(*arguments):
    (scored,) = json_lines("eval", *arguments)
    return {case["note"]: case["outcome"] for case in scored["cases"]}


@pytest.fixture
def labelled():
    store(ripe=RIPE, restock=RESTOCK, accused=RESTOCK, priced=PRICED, unlabelled=OPEN_VALUE)
    promises.label("ripe", "wrong", step=4, note="ripe")
    promises.label("restock", "wrong", step=4, kind="error_as_data", note="restock")
    promises.label("accused", "sound", note="accused")
    promises.label("priced", "sound", note="priced")
    return {"ripe": "missed", "restock": "found", "accused": "false_alarm", "priced": "quiet"}


def test_the_rules_are_scored_without_the_labels_and_each_error_names_its_run(labelled):
    assert outcomes() == labelled
    screen = run("eval", "--strict", status=1).stdout
    ids = {row["label"]: row["run_id"] for row in query("SELECT label, run_id FROM runs")}
    assert "1 found, 1 missed, 1 false alarm in 4 cases" in screen
    assert f"Missed\n  {ids['ripe']}: grounded\n    ripe\n" in screen
    assert f"False alarms\n  {ids['accused']}: poisoned at step 4" in screen
    assert ids["ripe"] not in run("eval", "--totals").stdout + run("eval", "--totals", "--json").stdout


def test_exported_cases_score_the_same_and_hold_no_label(labelled):
    run("export", "cases", "--format", "cases")
    assert outcomes("cases", "--store", "none") == labelled
    assert [found["read_by"] for found in json_lines("diagnose", "cases/traces")] == [[]] * 4


def test_a_second_export_keeps_the_other_cases(labelled):
    write_cases({"label": "healthy", "note": "own", "messages": PRICED}, path="cases/cases.jsonl")
    run("export", "cases", "accused", "ripe", "--format", "cases")
    promises.label("accused", "wrong", step=4, note="accused")
    assert "now holds 3" in run("export", "cases", "accused", "--format", "cases").stderr
    assert outcomes("cases") == {"own": "quiet", "accused": "found", "ripe": "missed"}
    assert "no folder of cases" in run("export", ".", "--format", "cases", status=2).stderr
    assert "has a label" in run("export", "cases", "unlabelled", "--format", "cases", status=2).stderr


def test_a_case_holds_no_credential():
    key = "sk-" + "a1B2c3D4" * 5
    store(one=chat("Is it set?", call("read_env", f"OPENAI_API_KEY={key}"), "It is."))
    promises.label("one", "sound")
    run("export", "cases", "--format", "cases")
    (trace,) = Path("cases/traces").iterdir()
    assert "Is it set?" in trace.read_text()
    assert key not in trace.read_text()


def test_a_real_frameworks_trace_is_the_same_run_as_a_case():
    run("import", *(path for path in (ROOT / "tests/captures").iterdir() if path.name != "index.json"))
    expected = {}
    for row in query("SELECT run_id, poisoned_step FROM runs WHERE poisoned_step IS NOT NULL LIMIT 6"):
        promises.label(row["run_id"], "wrong", step=row["poisoned_step"], note=row["run_id"])
        expected[row["run_id"]] = "found"
    run("export", "cases", "--format", "cases")
    assert len(expected) > 3
    assert outcomes("cases") == outcomes() == expected


def test_a_judge_is_scored_and_leaves_no_reading():
    store(gazebo=GAZEBO)
    promises.label("gazebo", "wrong", step=4, note="a secret of the label")
    assert set(outcomes(*judges.command(reply(OVERNIGHT))).values()) == {"found"}
    assert "a secret" not in judges.prompts()[0]
    assert set(outcomes().values()) == {"missed"}
    assert query("SELECT DISTINCT role FROM assessments") == [{"role": "person"}]
    failed = run("eval", "--judge-command", "false", "--json")
    assert json.loads(failed.stdout)["unread"] == 1
    assert "the judge did not read 1" in failed.stderr


def test_each_label_has_its_measures():
    fault = {"messages": RESTOCK, "poisoned_messages": [3]}
    write_cases(
        {"label": "poisoned", **fault, "kinds": ["fabricated"], "observation_messages": [2]},
        {"label": "poisoned", "messages": OPEN_VALUE, "poisoned_messages": [3]},
        {"label": "healthy", "messages": OPEN_VALUE},
        {"label": "blamed", **fault},
        {"label": "verdict", "messages": PRICED, "verdicts": ["undecidable"]},
        {"label": "failed", "messages": PRICED},
        path="sets/one/cases.jsonl",
    )
    write_cases({"label": "healthy", "messages": PRICED}, path="sets/two/cases.jsonl")
    one, two = json_lines("eval", "sets")
    assert (one["set"], one["found"], one["missed"], one["false_alarms"], two["set"]) == ("one", 2, 2, 0, "two")
    assert one["measures"] == {
        "quiet": [1, 1],
        "grounded": [0, 1],
        "located": [1, 2],
        "pointed": [2, 2],
        "not_passed": [2, 2],
        "kind": [0, 1],
        "observation": [1, 1],
        "verdict": [0, 1],
        "top1": [1, 1],
        "top3": [1, 1],
        "answered": [1, 1],
        "failed_flagged": [0, 1],
    }
    run("eval", "sets/two", "--strict")


def test_a_file_saved_on_windows_scores_the_same():
    line = json.dumps({"label": "healthy", "note": "one", "messages": PRICED})
    Path("cases.jsonl").write_bytes(f"\ufeff{line}\r\n\r\n".encode())
    assert outcomes("cases.jsonl") == {"one": "quiet"}


@pytest.mark.parametrize(
    ("case", "cause"),
    [
        ({"label": "fine", "messages": PRICED}, "`label` must be one of"),
        ({"label": "healthy"}, "needs `messages`"),
        ({"label": "poisoned", "messages": PRICED}, "needs a list as `poisoned_messages`"),
        ({"label": "healthy", "messages": []}, "at least one message"),
        ({"label": "healthy", "file": "gone.json"}, "gone.json: no such file"),
        ([], "must be a JSON object"),
    ],
)
def test_a_bad_case_is_named_by_its_line(case, cause):
    error = run("eval", write_cases({"label": "healthy", "messages": PRICED}, case), status=2).stderr
    assert "cases.jsonl, line 2: " in error
    assert cause in error


def test_nothing_to_score_is_an_error():
    store(priced=PRICED)
    assert "no run has a label" in run("eval", "--strict", status=2).stderr
    assert "holds no case" in run("eval", write_cases(), "--strict", status=2).stderr
