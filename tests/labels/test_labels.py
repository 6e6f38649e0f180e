"""A person's label, from the command line and from Python."""

import json
import shutil
from dataclasses import replace

import pytest

import otel_promises as promises
from otel_promises._model.span import READING
from otel_promises._store.reading import read_traces
from otel_promises._store.store import Store
from tests.support import judges
from tests.support.chats import OPEN_VALUE, PRICED, RESTOCK, call, chat, user
from tests.support.commands import json_lines, query, run
from tests.support.judges import GAZEBO, OVERNIGHT, reply

RIPE = chat(
    "Book the crew if block C is ripe.",
    call("get_notes", "Block C. Last season we picked at 24.1 Brix. Today: 21.6.", block="C"),
    call("book_crew", {"booking": "CR-72", "confirmed": True}, "Block C is at 24.1 Brix.", block="C", brix=24.1),
    "The crew is booked (CR-72), as the block is at 24.1 Brix.",
)


def store(**runs):
    for name, messages in runs.items():
        run("import", "-", stdin=json.dumps({"id": name, "messages": messages}))


def verdicts(*options):
    return {row["label"]: row["verdict"] for row in query("SELECT label, verdict FROM runs", *options)}


def test_a_wrong_value_is_followed_to_what_was_done_on_it():
    store(ripe=RIPE)
    assert verdicts() == {"ripe": "grounded"}
    said = run("label", "ripe", "wrong", "--step", 4, "--value", "24.1", "--kind", "misattributed", "--note", "Old.")
    assert "grounded -> poisoned at step 4 (misattributed)" in said.stderr
    assert "found by a person" in said.stdout
    assert "book_crew(" in said.stdout.partition("Actions based on it")[2]
    (found,) = promises.diagnose("ripe")
    fault = found.poisoned_step
    assert (fault.step, fault.found_by, fault.explanation) == (4, "person", "Old.")
    assert [step.step for step in found.contaminated_steps] == [5, 6]
    assert {claim.value: claim.status for claim in found.claims if claim.step.step == 6}["24.1"] == "contaminated"
    assert query("SELECT kind, found_by FROM runs") == [{"kind": "misattributed", "found_by": "person"}]
    assert "has labelled 1 run, 1 of them wrong" in run("stats").stdout
    run("check", "ripe", status=1)


@pytest.mark.parametrize(("step", "contaminated"), [(2, [3]), (4, [])])
def test_a_whole_step_can_be_wrong_with_no_kind(step, contaminated):
    store(priced=PRICED)
    found = promises.label("priced", "wrong", step=step, by="Support")
    assert (found.poisoned_step.step, found.poisoned_step.kind) == (step, "other")
    assert [ref.step for ref in found.contaminated_steps if ref.step < 4] == contaminated
    assert found == promises.diagnose("priced")[0]
    assert [row["label"] for row in json_lines("runs", "--kind", "other")] == ["priced"]
    run("diagnose", "priced", "--html", "report.html")
    assert "Support" in run("show", "priced").stdout


def test_a_label_that_agrees_with_the_rules_keeps_their_kind_and_evidence():
    store(restock=RESTOCK)
    before = promises.diagnose("restock")[0]
    after = promises.label("restock", "wrong", step=before.poisoned_step.step)
    assert after.poisoned_step == replace(before.poisoned_step, found_by="person", fix=after.poisoned_step.fix)
    assert after.contaminated_steps == before.contaminated_steps


def test_the_labelled_step_leads_and_the_rules_fault_stays_in_sight():
    store(restock=RESTOCK)
    before = promises.diagnose("restock")[0].poisoned_step
    found = promises.label("restock", "wrong", step=10, value="I ordered")
    assert (found.poisoned_step.step, found.suspects[0].step, found.other_poisoned_steps) == (10, 10, (before,))


@pytest.mark.parametrize("messages", [RESTOCK, OPEN_VALUE, chat("Hello?", "Hello."), PRICED[:-1]])
def test_sound_decides_whatever_the_rules_said(messages):
    store(one=messages)
    strictly = ("check", "one", "--suspect", "fail", "--undecidable", "fail")
    run(*strictly, status=1)
    assert "GROUNDED: labelled sound by Support" in run("label", "one", "sound", "--by", "Support").stdout
    assert query("SELECT verdict, found_by FROM runs") == [{"verdict": "grounded", "found_by": "person"}]
    run(*strictly)


def test_sound_outranks_a_judge_that_reads_before_or_after_it():
    store(gazebo=GAZEBO)
    promises.label("gazebo", "sound")
    (found,) = json_lines("diagnose", "gazebo", *judges.command(reply(OVERNIGHT)))
    assert found["verdict"] == "grounded"
    assert [(item["role"], item["outcome"]) for item in found["assessments"]] == [
        ("judge", "fault"),
        ("person", "sound"),
    ]
    assert [finding["code"] for finding in found["findings"]] == ["overruled"]
    assert promises.label("gazebo", "undo").poisoned_step.found_by == "judge"


def test_sound_does_not_cover_steps_that_came_later():
    store(long=[*PRICED, user("And the pine one?"), {"role": "assistant", "content": "It costs £912.44."}])
    (records,) = read_traces(Store().open())
    early = Store("early")
    early.add(record for record in records if record.span_id not in (f"{5:016x}", f"{6:016x}"))
    assert promises.label("long", "sound", store="early").verdict == "grounded"
    early.add(records)
    assert promises.diagnose("long", store="early")[0].verdict == promises.diagnose("long")[0].verdict != "grounded"


def test_undo_goes_back_one_label_at_a_time():
    store(restock=RESTOCK)
    untouched = promises.diagnose("restock")[0]
    promises.label("restock", "sound", by="first")
    assert promises.label("restock", "wrong", step=10, by="second").poisoned_step.step == 10
    assert [reader.name for reader in promises.label("restock", "undo").read_by] == ["first"]
    assert promises.label("restock", "undo") == untouched
    assert "no label to undo" in run("label", "restock", "undo", status=2).stderr


@pytest.mark.parametrize("name", ["all.json", "all.parquet"])
def test_a_label_survives_export_and_a_new_cache(name):
    store(restock=RESTOCK)
    promises.label("restock", "sound")
    run("export", name)
    run("import", name, "--store", "other")
    shutil.rmtree(".otel-promises/cache")
    assert verdicts() == verdicts("--store", "other") == {"restock": "grounded"}


@pytest.mark.parametrize("limit", [("--older-than", "2999-01-01"), ("--max-size", "1b")])
def test_prune_keeps_a_run_until_its_label_is_undone(limit):
    store(restock=RESTOCK, priced=PRICED, undone=OPEN_VALUE)
    for name, verdict in (("restock", "sound"), ("undone", "sound"), ("undone", "undo")):
        promises.label(name, verdict)
    run("prune", *limit)
    assert verdicts() == {"restock": "grounded"}


def test_a_credential_in_a_note_is_not_stored():
    store(priced=PRICED)
    key = "sk-" + "a1B2c3D4" * 5
    promises.label("priced", "sound", note=f"checked with {key}")
    (stored,) = [
        record.attributes[READING] for record in next(read_traces(Store().open())) if READING in record.attributes
    ]
    assert "checked with" in stored
    assert key not in stored


@pytest.mark.parametrize(
    ("verdict", "given", "cause"),
    [
        ("wrong", {}, "needs the step that went wrong; the agent's steps are 2, 4"),
        ("wrong", {"step": 3}, "step 3 is not the agent's"),
        ("wrong", {"step": 4, "value": "74.57"}, "step 4 does not hold “74.57”"),
        ("wrong", {"step": 4, "kind": "rude"}, "no kind of fault"),
        ("sound", {"step": 4}, "only the label `wrong` takes a step"),
        ("sound", {"note": "x" * 2001}, "2,000 characters"),
        ("fine", {}, "a label is `wrong`, `sound` or `undo`"),
    ],
)
def test_a_bad_label_is_refused_and_not_stored(verdict, given, cause):
    store(priced=PRICED)
    with pytest.raises(promises.InputError, match=cause):
        promises.label("priced", verdict, **given)
    assert promises.diagnose("priced")[0].read_by == ()


def test_a_file_has_to_be_imported_first(tmp_path):
    (tmp_path / "run.json").write_text(json.dumps(PRICED))
    assert "`import` the file" in run("label", "run.json", "sound", status=2).stderr
