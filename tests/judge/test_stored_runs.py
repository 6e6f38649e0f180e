"""The `judge` command, and readings in the store."""

import json
import signal
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import pytest

from otel_promises._judge import trial
from otel_promises._model.span import READING, Span
from tests.support import judges
from tests.support.chats import PRICED, call, chat
from tests.support.commands import json_lines, query, run
from tests.support.judges import GAZEBO, OVERNIGHT, gazebo_trace, reply
from tests.support.servers import eventually, running
from tests.support.traces import only, priced, saved

OPEN = chat("Can I return it?", call("get_policy", "Returns: a fortnight."), "You have 336 hours for that.")


def store(**runs):
    for name, messages in runs.items():
        run("import", "-", stdin=json.dumps({"id": name, "messages": messages}))


def test_suspects_go_first_and_no_run_is_paid_for_twice():
    store(open=OPEN, priced=PRICED, gazebo=GAZEBO)
    options = judges.command(reply(OVERNIGHT))
    (estimate,) = json_lines("judge", "--dry-run", *options)
    assert (estimate["runs"], judges.prompts()) == (3, [])
    assert [found["label"] for found in json_lines("judge", "--limit", 1, *options)] == ["open"]
    assert "-> poisoned at step 4 (contradicted)" in run("judge", *options).stdout
    assert sum(len(prompt.encode()) for prompt in judges.prompts()) / 3 == pytest.approx(
        estimate["prompt_tokens"], abs=3
    )
    for cached in Path(".otel-promises/judge").iterdir():
        cached.unlink()
    assert "no run fits" in run("judge", *options).stderr
    assert json_lines("diagnose", "gazebo", *options)[0]["judge"]["cached"] == 1
    assert len(judges.prompts()) == 3
    assert "poisoned (judge)" in run("runs").stdout
    assert "found by the judge; read by the rules and the judge scripted" in run("show", "gazebo").stdout
    assert "The judge scripted has read 3 runs, and found the fault in 1" in run("stats").stdout


def test_a_later_reading_by_the_same_model_replaces_the_earlier():
    store(gazebo=GAZEBO)
    run("diagnose", "gazebo", *judges.command(reply(OVERNIGHT)))
    assert json_lines("diagnose", "gazebo")[0]["verdict"] == "poisoned"
    run("judge", "--again", *judges.command(reply()))
    assert query("SELECT verdict <> 'poisoned' AS clean, read_by FROM runs") == [
        {"clean": True, "read_by": ["scripted"]}
    ]


def test_a_run_that_has_grown_is_read_again():
    trace = priced()
    run("import", saved(trace.spans))
    run("judge", *judges.command(reply()))
    trace.history.append({"role": "user", "parts": [{"type": "text", "content": "Thanks"}]})
    run("import", saved([trace.model("You are welcome.")]))
    assert query("SELECT whole FROM assessments") == [{"whole": False}]
    run("judge", *judges.command(reply()))
    assert query("SELECT whole FROM assessments") == [{"whole": True}]


def test_the_budget_stops_the_command_and_it_resumes():
    store(**{f"run-{number}": chat(f"Say {number}.", "Very well.") for number in range(4)})
    options = judges.command(reply())
    assert "cap of --judge-tokens" in run("judge", *options, "--judge-tokens", 6000).stderr
    assert 0 < len(judges.prompts()) < 4
    run("judge", *options)
    assert len(judges.prompts()) == len(query("FROM assessments")) == 4


def test_ctrl_c_keeps_what_was_read():
    store(**{f"run-{number}": chat(f"Say {number}.", "Very well.") for number in range(8)})
    options = judges.command(reply(), "time.sleep(0.4)")
    command = [sys.executable, "-m", "otel_promises", "judge", "--judge-jobs", 1, *options]
    # A shell starts background jobs with Ctrl-C ignored.
    with running(
        command, stderr=subprocess.PIPE, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    ) as process:
        eventually(lambda: len(judges.prompts()) >= 2)
        process.send_signal(signal.SIGINT)
        assert (process.wait(60), "the same command resumes" in process.stderr.read()) == (130, True)
    assert 2 <= len(query("FROM assessments")) < 8
    run("judge", *judges.command(reply()))
    assert len(judges.prompts()) == len(query("FROM assessments")) == 8


def test_a_judge_that_cannot_be_reached_fails_the_command():
    store(priced=PRICED)
    assert "not signed in" in run("judge", *judges.command("", "sys.exit('not signed in')"), status=2).stderr


def test_a_reading_survives_export_and_makes_no_run_newer():
    store(gazebo=GAZEBO)
    time.sleep(2)
    store(priced=PRICED)
    run("diagnose", "gazebo", *judges.command(reply(OVERNIGHT)))
    run("export", "all.json", "gazebo")
    assert json_lines("diagnose", "all.json")[0]["poisoned_step"]["found_by"] == "judge"
    assert json_lines("diagnose", "last")[0]["label"] == "priced"
    (started,) = query("SELECT start_time::VARCHAR AS at FROM runs WHERE label = 'priced'")
    run("prune", "--older-than", started["at"])
    assert query("SELECT label FROM runs") == [{"label": "priced"}]


@pytest.mark.parametrize("attribute", ["not JSON", 7, '{"role": "judge"}', '{"role": [], "assessments": 3}'])
def test_a_damaged_reading_is_ignored(attribute):
    spans = gazebo_trace().spans
    damaged = Span(spans[0].trace_id, "f" * 16, spans[-1].span_id, "assess run", attributes={READING: attribute})
    assert only([*spans, replace(damaged)]).diagnosis == only(spans).diagnosis


def test_check_fails_on_what_the_judge_finds():
    Path("run.json").write_text(json.dumps(GAZEBO))
    run("check", "run.json")
    assert "found by the judge" in run("check", "run.json", *judges.command(reply(OVERNIGHT)), status=1).stdout
    failing = (*judges.command("No."), "--judge-model", "other")
    assert "the rules' diagnosis stands" in run("check", "run.json", *failing).stderr


def test_the_trial_tells_a_model_that_accuses_everything_from_a_silent_one():
    cases = trial.load_cases()
    assert len(cases) >= 20
    (silent,) = json_lines("judge", "--trial", *judges.command(reply()))
    assert (silent["located"], silent["unread"]) == (silent["located_by_rules"], 0)
    assert silent["located"] < silent["poisoned_runs"] / 2
    assert "no more than the rules" in silent["advice"]

    def accuse(text):
        number, words = text.rpartition("⟦step ")[2].split(":")[0], text.rpartition("final answer⟧\n")[2][:12]
        return reply(judges.fault(int(number), words, "unperformed_action"))

    options = ("judge", "--trial", "--judge-model", "accuser")
    run(*options, "--judge-requests", "requests")
    judges.answer_requests("requests", "replies", accuse)
    assert "Do not use this model" in run(*options, "--judge-replies", "replies").stdout
