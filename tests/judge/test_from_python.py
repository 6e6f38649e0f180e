"""A judge that is a function: in `diagnose`, `verify` and the pytest fixture."""

import asyncio
import subprocess
import sys
from pathlib import Path

import pytest

import otel_promises as promises
from tests.support.commands import query, run
from tests.support.judges import GAZEBO, OVERNIGHT, fault, gazebo_trace, reply
from tests.support.traces import saved

DRAFT = "It is fine to leave the gazebo standing."
AGAINST_THE_DRAFT = reply(
    fault(4, "fine to leave", "contradicted", (3, "come down at dusk"), reason="Step 3 forbids it.")
)


async def reviewer(prompt):
    await asyncio.sleep(0)
    return reply(OVERNIGHT)


def test_a_stored_run_keeps_the_functions_reading():
    run("import", saved(gazebo_trace().spans))
    assert promises.diagnose("last", judge=reviewer)[0].verdict == "poisoned"
    assert query("SELECT found_by, read_by FROM runs") == [{"found_by": "judge", "read_by": ["reviewer"]}]


def test_the_async_forms_await_the_judge_on_the_callers_loop():
    async def main():
        loops = []

        async def judge(prompt):
            loops.append(asyncio.get_running_loop())
            return AGAINST_THE_DRAFT if DRAFT in prompt else reply(OVERNIGHT)

        (diagnosis,) = await promises.diagnose_async(GAZEBO, judge=judge)
        check = await promises.verify_async(DRAFT, messages=GAZEBO[:3], judge=judge)
        assert (diagnosis.verdict, check.ok, loops) == ("poisoned", False, [asyncio.get_running_loop()] * 2)

    asyncio.run(main())


def test_verify_sends_the_reviewers_objection_back():
    assert promises.verify(DRAFT, messages=GAZEBO[:3]).ok
    check = promises.verify(DRAFT, messages=GAZEBO[:3], judge=lambda _: AGAINST_THE_DRAFT)
    assert (check.ok, check.retry) == (False, True)
    # To the agent, the run's step 3 is its first tool result.
    assert "Step 1 forbids it." in check.correction


def test_a_doubt_is_a_warning_unless_strict():
    def doubting(_):
        return AGAINST_THE_DRAFT.replace("true", "false")

    assert "A reviewer doubts" in promises.verify(DRAFT, messages=GAZEBO[:3], judge=doubting).warning
    assert not promises.verify(DRAFT, messages=GAZEBO[:3], judge=doubting, strict=True)


def test_verify_call_stops_a_write_that_the_reviewer_faults():
    against = reply(fault(4, '"until": "morning"', "contradicted", (3, "come down at dusk")))
    arguments = ("extend_hire", {"until": "morning"})
    assert promises.verify_call(*arguments, messages=GAZEBO[:3]).ok
    assert (
        "extend_hire was not run"
        in promises.verify_call(*arguments, messages=GAZEBO[:3], judge=lambda _: against).correction
    )


@pytest.mark.parametrize(("judge", "cause"), [(lambda _: 1 / 0, "ZeroDivisionError"), (lambda _: {}, "returned dict")])
def test_a_function_that_fails_leaves_the_rules_standing(judge, cause, caplog):
    assert promises.diagnose(GAZEBO, judge=judge) == promises.diagnose(GAZEBO)
    assert cause in caplog.text
    check = promises.verify(DRAFT, messages=GAZEBO[:3], judge=judge)
    assert (check.ok, cause in check.error, check.diagnosis is None) == (True, True, False)


def test_the_fixture_fails_a_test_on_what_its_judge_finds():
    Path("test_agent.py").write_text(f"""
import json
from opentelemetry import trace

def talk():
    said = lambda role, text: json.dumps([{{"role": role, "parts": [{{"type": "text", "content": text}}]}}])
    trace.get_tracer("agent").start_span("chat", attributes={{
        "gen_ai.operation.name": "chat",
        "gen_ai.input.messages": said("user", "Room 412 is not free. Which room did I name?"),
        "gen_ai.output.messages": said("assistant", "Room 412, and you can have it."),
    }}).end()

def test_with_a_judge(agent_runs):
    agent_runs.judge = lambda prompt: {reply(fault(2, "you can have it", "contradicted", (1, "is not free")))!r}
    talk()

def test_with_a_broken_judge(agent_runs):
    agent_runs.judge = lambda prompt: "No."
    talk()
""")
    done = subprocess.run([sys.executable, "-m", "pytest", "-q", "test_agent.py"], capture_output=True, text=True)
    for expected in ("1 failed, 1 passed", "found by the judge", "agent runs that the judge did not read"):
        assert expected in done.stdout
