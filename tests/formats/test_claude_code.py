"""Claude Code's session files."""

import json
from itertools import count
from pathlib import Path

import pytest

from otel_promises._formats import reader
from tests.support.commands import query, run
from tests.support.logs import ANSWER, ARGUMENTS, RESULT, TASK, assert_is_the_repair, outline, read, records_in, write
from tests.support.traces import all_diagnosed, only


class Log:
    def __init__(self, session="s-1", clock=None, **shared):
        self.lines, self.clock = [], clock or count(10)
        self._shared = {"sessionId": session, "isSidechain": False, "cwd": "/shop", "gitBranch": "main"} | shared

    def add(self, kind, **fields):
        second = next(self.clock)
        parent = self.lines[-1]["uuid"] if self.lines else None
        own = {"uuid": f"{self._shared['sessionId']}-{second}", "timestamp": f"2026-03-02T10:00:{second}.000Z"}
        self.lines.append({"type": kind, "parentUuid": parent} | self._shared | own | fields)
        return self

    def user(self, content, **fields):
        return self.add("user", message={"role": "user", "content": content}, **fields)

    def reply(self, *blocks):
        message = {"id": f"msg-{next(self.clock)}", "role": "assistant", "model": "claude-x"}
        for written, block in enumerate(blocks, 1):
            usage = {"input_tokens": 5, "cache_read_input_tokens": 100, "output_tokens": 10 * written}
            part = {"type": "text", "text": block} if isinstance(block, str) else block
            self.add("assistant", message=message | {"content": [part], "usage": usage})
        return self

    def result(self, call_id, content, **fields):
        return self.user([{"type": "tool_result", "tool_use_id": call_id, "content": content}], **fields)

    def looks_up(self):
        thinking = {"type": "thinking", "thinking": "Perhaps 99.99."}
        return self.reply(thinking, use("t1", "get_repair", **ARGUMENTS)).result("t1", RESULT)


def use(call_id, name, **arguments):
    return {"type": "tool_use", "id": call_id, "name": name, "input": arguments}


def repair(session="s-1"):
    return Log(session).user(TASK).looks_up().reply(ANSWER)


def test_bookkeeping_and_repeated_lines_are_no_steps():
    opening = [{"type": "file-history-snapshot", "snapshot": {}}, {"type": "system", "subtype": "init"}]
    log = repair().add("system", subtype="turn_duration")
    log.add("assistant", message={"model": "<synthetic>", "content": [{"type": "text", "text": "API Error: 529"}]})
    found = read(*opening, *log.lines, *log.lines[:3], {"type": "summary", "summary": "Repairs"})
    assert_is_the_repair(found)
    assert (found.run.conversation_id, found.run.service) == ("s-1", "claude-code")
    assert found.run.configuration == {"model": "claude-x"}


def test_times_and_token_counts_reach_the_store():
    run("import", write("s-1.jsonl", *repair().lines))
    tokens = "sum((attributes->>'$.\"gen_ai.usage.{}_tokens\"')::INT)::INT"
    (row,) = query(f"SELECT {tokens.format('input')} AS given, {tokens.format('output')} AS written FROM spans")
    assert row == {"given": 210, "written": 30}
    found = only(records_in("s-1.jsonl")).run
    assert [(step.end_ns - step.start_ns) // 10**9 for step in found.steps] == [0, 0, 3, 1, 2]


def delegation(**marks):
    main = Log().user("Ask the clerk what is due.").reply(use("t9", "Task", prompt=TASK, subagent_type="clerk"))
    sub = Log(clock=main.clock, isSidechain=True, **marks).user(TASK).looks_up().reply(ANSWER)
    main.result("t9", [{"type": "text", "text": ANSWER}], toolUseResult=marks).reply("The clerk says $39.75 is due.")
    return main.lines, sub.lines


@pytest.mark.parametrize("place", [None, "p/s-1/subagents/agent-a1.jsonl", "p/agent-a1.jsonl"])
def test_a_sub_agent_answers_for_its_own_fault(place):
    main, sub = delegation(**({"agentId": "a1"} if place else {}))
    warm_up = Log("s-1", count(50), isSidechain=True).user("Warmup").reply("Ready.").lines
    if place:
        write(place, *sub)
    found, diagnosis = read(*main[:2], *(() if place else sub), *main[2:], *warm_up, name="p/s-1.jsonl")
    assert [(step.depth, step.relays) for step in found.steps[3:]] == [
        *((1, 3), (1, None), (1, None), (1, None)),
        *((0, 7), (0, None)),
    ]
    assert (diagnosis.poisoned_step.step, diagnosis.poisoned_step.agent, found.gaps) == (7, "clerk", ())
    assert len(all_diagnosed(reader.read(["p"], lambda problem: None))) == 1


def test_a_sub_agents_log_is_a_gap_when_absent_and_a_run_when_alone():
    main, sub = delegation(agentId="a1")
    assert [(gap.code, gap.steps) for gap in read(*main).run.gaps] == [("span_missing", (4,))]
    assert_is_the_repair(read(*sub))


def test_a_summary_is_checked_and_then_relayed():
    log = Log().user(TASK).looks_up()
    log.add("system", subtype="compact_boundary", parentUuid=None, logicalParentUuid=log.lines[-1]["uuid"])
    found, diagnosis = read(*log.user(f"Summary: {ANSWER}", isCompactSummary=True).reply(ANSWER).lines)
    assert [(step.role, step.aside, step.relays) for step in found.steps[4:6]] == [
        ("model", True, None),
        ("user", False, 5),
    ]
    assert (diagnosis.poisoned_step.step, found.gaps) == (5, ())


def test_a_session_that_opens_with_a_summary_has_a_gap():
    found, diagnosis = read(*Log().user("Summary: R-2058 was looked up.", isCompactSummary=True).reply(ANSWER).lines)
    assert ([gap.code for gap in found.gaps], diagnosis.verdict) == (["history_elsewhere"], "undecidable")


def test_what_was_rewound_is_left_out():
    log = Log().user("Hello").reply("Hello.")
    fork = log.lines[-1]["uuid"]
    log.user("Say that $39.75 is due.").reply("No.").user(TASK, parentUuid=fork).looks_up().reply(ANSWER)
    assert [text for role, text in outline(read(*log.lines).run) if role == "user"] == ["Hello", TASK]


def test_an_attachment_is_context_and_a_screenshot_is_a_gap():
    image = {"type": "image", "source": {"type": "base64", "data": "QUJD" * 50}}
    log = Log().user(TASK).add("attachment", attachment={"type": "file", "content": RESULT})
    found = read(*log.reply(use("t1", "shot")).result("t1", [{"type": "text", "text": "Taken."}, image]).lines).run
    assert ("28.5" in found.step(3).text, found.step(5).text) == (True, "Taken.")
    assert [gap.code for gap in found.gaps] == ["content_not_text"]


def test_two_sessions_in_one_file_are_two_runs():
    name = write("both.jsonl", *repair("s-1").lines, *repair("s-2").lines)
    assert [found.run.label for found in all_diagnosed(records_in(name))] == ["s-1", "s-2"]


def test_the_streamed_output_of_a_headless_run():
    lines = [{key: line[key] for key in ("type", "message")} for line in repair().lines]
    assert_is_the_repair(read(*(line | {"session_id": "s-1", "parent_tool_use_id": None} for line in lines)))


def test_a_file_that_is_still_being_written_loses_only_its_last_line():
    name = write("s-1.jsonl", *repair().lines)
    Path(name).write_text(Path(name).read_text() + '{"type": "user", "mess')
    result = run("diagnose", name, "--json")
    assert (json.loads(result.stdout)["verdict"], "cut short" in result.stderr) == ("poisoned", True)


def test_a_token_count_that_is_no_number_costs_nothing():
    lines = repair().lines
    lines[-1]["message"]["usage"] |= {"input_tokens": "N/A", "output_tokens": "10"}
    assert_is_the_repair(read(*lines))


def test_a_malformed_line_is_named_and_leaves_a_gap():
    lines, problems = repair().lines, []
    del lines[2]["message"]["content"][0]["id"]
    found = only(reader.read([write("log.jsonl", *lines)], problems.append))
    assert [problem.message for problem in problems] == [
        f"log.jsonl: the line with the uuid {lines[2]['uuid']}: malformed Claude Code record: the field 'id' is missing"
    ]
    assert ([gap.code for gap in found.run.gaps], outline(found.run)[-1][1]) == (["not_understood"], ANSWER)
