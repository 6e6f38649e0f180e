"""The logs of Codex, Gemini CLI, SWE-agent, ATIF, Inspect and ADK."""

import json
import struct
import zipfile
from pathlib import Path

import pytest
import zstandard

import otel_promises as promises
from tests.support.chats import PRICED
from tests.support.commands import run
from tests.support.logs import ANSWER, ARGUMENTS, RESULT, TASK, assert_is_the_repair, outline, read, records_in, write
from tests.support.traces import all_diagnosed, only

NOON = "2026-03-02T12:00:00Z"


def tokens(name="log.jsonl"):
    return [n for record in records_in(name) if (n := record.attributes.get("gen_ai.usage.output_tokens"))]


def said(role, text):
    return {"type": "message", "role": role, "content": [{"type": "input_text", "text": text}]}


def codex(kind, **payload):
    return {"timestamp": NOON, "type": kind, "payload": payload}


CODEX_ITEMS = [
    said("user", "<environment_context><cwd>/shop</cwd></environment_context>"),
    said("user", TASK),
    {"type": "reasoning", "encrypted_content": "x"},
    {"type": "function_call", "name": "get_repair", "arguments": json.dumps(ARGUMENTS), "call_id": "c1"},
    {"type": "function_call_output", "call_id": "c1", "output": RESULT},
    said("assistant", ANSWER),
]


def rollout(*items):
    return [codex("session_meta", id="r-1"), *(codex("response_item", **item) for item in items)]


def test_codex():
    usage = {"input_tokens": 40, "output_tokens": 7}
    counted = codex("event_msg", type="token_count", info={"total_token_usage": usage, "last_token_usage": usage})
    undone = [*rollout(said("user", "More?"), said("assistant", "No."))[1:]]
    undone.append(codex("event_msg", type="thread_rolled_back", num_turns=1))
    echo = codex("event_msg", type="agent_message", message=ANSWER)
    assert_is_the_repair(read(*rollout(*CODEX_ITEMS), echo, counted, counted, *undone))
    assert tokens() == [7]


def test_codex_before_its_lines_had_an_envelope():
    assert_is_the_repair(read({"id": "r-1", "timestamp": NOON}, {"record_type": "state"}, *CODEX_ITEMS))


@pytest.mark.parametrize(
    ("item", "gap"),
    [
        ({"type": "web_search_call", "status": "completed", "action": {"query": "R-2058"}}, "result_missing"),
        ({"type": "telepathy", "thought": "39.75"}, "not_understood"),
    ],
)
def test_what_codex_does_not_show_is_a_gap(item, gap):
    found, diagnosis = read(*rollout(*CODEX_ITEMS[:2], item, CODEX_ITEMS[-1]))
    assert ([gap.code for gap in found.gaps], diagnosis.poisoned_step) == ([gap], None)


GEMINI = {"sessionId": "g-1", "projectHash": "abc"}
RESPONSE = {"functionResponse": {"id": "c1", "name": "get_repair", "response": {"output": RESULT}}}
CALL = {"id": "get_repair__c1", "name": "get_repair", "args": ARGUMENTS, "status": "success", "result": [RESPONSE]}
GEMINI_MESSAGES = [
    {"id": "1", "type": "user", "content": [{"text": TASK}]},
    {"id": "2", "type": "gemini", "content": "", "model": "g", "toolCalls": [CALL], "tokens": {"output": 7}},
    {"id": "3", "type": "user", "content": [RESPONSE]},
    {"id": "4", "type": "info", "content": "Update available: 39.75"},
    {"id": "5", "type": "gemini", "content": ANSWER, "model": "g"},
]


def test_gemini_cli_as_one_document():
    assert_is_the_repair(read(GEMINI | {"messages": GEMINI_MESSAGES}))
    assert tokens() == [7]


def test_gemini_cli_as_a_line_for_each_change():
    first, second, *rest = GEMINI_MESSAGES
    undone = [{"id": "6", "type": "user", "content": "More?"}, {"$rewindTo": "6"}]
    assert_is_the_repair(
        read(GEMINI, first, second | {"toolCalls": []}, second, {"$set": {"kind": "main"}}, *rest, *undone)
    )


def test_gemini_cli_writes_its_history_again_after_a_compression():
    again = [
        {"id": "a", "type": "user", "content": [{"text": "<state_snapshot>Looking up R-2058.</state_snapshot>"}]},
        {"id": "b", "type": "gemini", "content": [{"text": "Got it."}]},
        {"id": "c", "type": "user", "content": [{"text": TASK}]},
        {"id": "d", "type": "gemini", "content": [{"functionCall": {"id": "c1", "name": "get_repair"}}]},
        {"id": "e", "type": "user", "content": [RESPONSE]},
    ]
    found = read(GEMINI, *GEMINI_MESSAGES[:3], {"$set": {"messages": again}}, GEMINI_MESSAGES[4]).run
    assert [(step.role, step.aside) for step in found.steps] == [
        *(("user", False), ("model", False), ("tool", False)),
        *(("model", True), ("user", False), ("model", False)),
    ]


def test_gemini_cli_reads_a_sub_agents_file():
    write("chats/g-1/a1.jsonl", GEMINI | {"sessionId": "a1", "kind": "subagent"}, *GEMINI_MESSAGES)
    call = {"id": "c0", "name": "invoke_agent", "args": {"agent_name": "clerk"}, "agentId": "a1", "result": ANSWER}
    main = [GEMINI_MESSAGES[0], {"id": "2", "type": "gemini", "toolCalls": [call]}, GEMINI_MESSAGES[4]]
    _, diagnosis = read(GEMINI, *main, name="chats/session-1.jsonl")
    assert (diagnosis.poisoned_step.step, diagnosis.poisoned_step.agent) == (6, "clerk")


def mini(last):
    return [
        {"role": "user", "content": "Make the tests pass."},
        {"role": "assistant", "content": "First a look.\n\n```bash\npytest -q\n```"},
        {"role": "user", "content": "<returncode>1</returncode>\n<output>\n2 failed\n</output>"},
        {
            "role": "assistant",
            "content": "Done.\n\n```mswea_bash_command\necho COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT\n```",
        },
        last,
    ]


@pytest.mark.parametrize(
    "trajectory",
    [
        mini({"role": "user", "content": "diff"}),
        {"messages": mini({"role": "exit", "content": "diff"}), "trajectory_format": "mini-swe-agent-1.1"},
    ],
)
def test_mini_swe_agents_output_is_a_result_and_no_users_message(trajectory):
    found = read(trajectory).run
    assert [step.role for step in found.steps] == ["user", "model", "tool", "model", "tool"]
    assert (found.step(2).text, found.step(3).call.arguments) == ("First a look.", {"command": "pytest -q"})
    assert (found.answer, found.termination) == (4, "completed")


def test_a_trajectory_among_transcripts_changes_only_itself():
    chat = [*PRICED, {"role": "assistant", "content": "```bash\nls\n```"}, {"role": "user", "content": "Thanks."}]
    documents = [{"messages": mini({"role": "user", "content": "diff"})}, {"messages": chat}]
    for name in (write("lines.jsonl", *documents), write("list.json", documents)):
        assert [found.run.steps[-1].role for found in all_diagnosed(records_in(name))] == ["tool", "user"]


def swe_agent(status, *more):
    history = [
        {"role": "user", "content": "A demonstration: $39.75.", "is_demo": True},
        {"role": "user", "content": TASK},
        {"role": "assistant", "content": "Look.\n```\ncat R-2058\n```", "thought": "Look.", "action": "cat R-2058\n"},
        {"role": "user", "content": RESULT},
    ]
    return {"trajectory": [], "history": [*history, *more], "info": {"exit_status": status}}


def test_swe_agent():
    found = read(swe_agent("submitted", {"role": "assistant", "content": ANSWER}))
    assert_is_the_repair(found, "bash", {"command": "cat R-2058"})
    stopped = read(swe_agent("submitted (exit_cost)", {"role": "assistant", "content": "Exit due to cost limit"})).run
    assert (stopped.termination, stopped.answer) == ("budget", None)


def atif(*steps, **more):
    return {"schema_version": "ATIF-v1.7", "agent": {"name": "desk"}, "steps": list(steps)} | more


def acts(tool, result, call_id="c1"):
    call = {"tool_call_id": call_id, "function_name": tool, "arguments": ARGUMENTS}
    return {"source": "agent", "message": "", "tool_calls": [call], "observation": {"results": [result]}}


ATIF_STEPS = [
    {"source": "user", "message": [{"type": "text", "text": TASK}]},
    acts("get_repair", {"source_call_id": "c1", "content": RESULT}) | {"metrics": {"completion_tokens": 7}},
    {"source": "agent", "message": ANSWER},
]


def test_atif():
    assert_is_the_repair(read(atif(*ATIF_STEPS)))
    assert tokens() == [7]


def test_atif_with_an_embedded_sub_agent():
    sub = atif(*ATIF_STEPS, trajectory_id="t2", agent={"name": "clerk"})
    asks = acts("ask", {"content": ANSWER, "subagent_trajectory_ref": [{"trajectory_id": "t2"}]}, "c0")
    _, diagnosis = read(atif(ATIF_STEPS[0], asks, ATIF_STEPS[2], subagent_trajectories=[sub]))
    assert (diagnosis.poisoned_step.step, diagnosis.poisoned_step.agent) == (6, "clerk")


INSPECT = {"version": 2, "eval": {"task": "desk", "eval_id": "e1"}}
SAMPLE = {
    "id": 1,
    "messages": [
        {"role": "user", "content": TASK},
        {
            "role": "assistant",
            "content": "",
            "tool_calls": [{"id": "c1", "function": "get_repair", "arguments": ARGUMENTS}],
        },
        {"role": "tool", "tool_call_id": "c1", "function": "get_repair", "content": "attachment://a"},
        {"role": "assistant", "content": [{"type": "reasoning", "reasoning": "Hm."}, {"type": "text", "text": ANSWER}]},
    ],
    "attachments": {"a": RESULT},
}


def test_inspect_as_json():
    assert_is_the_repair(read(INSPECT | {"samples": [SAMPLE]}))
    failed = SAMPLE["messages"][2] | {"content": "", "error": {"type": "timeout", "message": "Timed out."}}
    sample = SAMPLE | {"messages": [*SAMPLE["messages"][:2], failed], "limit": {"type": "message"}}
    found = read(INSPECT | {"samples": [sample]}).run
    assert (found.step(3).text, found.step(3).error, found.termination) == ("Timed out.", "error", "budget")


@pytest.mark.parametrize("method", ["deflate", "zstd"])
def test_inspect_as_an_archive(method):
    with zipfile.ZipFile("log.eval", "w", zipfile.ZIP_DEFLATED * (method == "deflate")) as archive:
        for name, document in (("samples/1_epoch_1.json", SAMPLE), ("header.json", INSPECT)):
            content = json.dumps(document).encode()
            archive.writestr(name, zstandard.compress(content) if method == "zstd" else content)
    if method == "zstd":  # which this Python may not write, so the directory is made to say so
        content = bytearray(Path("log.eval").read_bytes())
        for at in (content.index(b"PK\x01\x02"), content.rindex(b"PK\x01\x02")):
            struct.pack_into("<H", content, at + 10, 93)
        Path("log.eval").write_bytes(content)
    assert_is_the_repair(only(records_in("log.eval")))


@pytest.mark.parametrize("spell", [str, lambda key: key[0] + key.title().replace("_", "")[1:]], ids=["snake", "camel"])
def test_adk(spell):
    def event(author, part, **more):
        own = {"invocation_id": "i1", "author": author, "timestamp": 1772452800.25, **more}
        parts = [{spell(key): value for key, value in ({"text": None, "inline_data": None} | part).items()}]
        return {spell(key): value for key, value in own.items()} | {"content": {"parts": parts}}

    events = [
        event("user", {"text": TASK}),
        event("desk", {"function_call": {"name": "get_repair", "args": ARGUMENTS}}),
        event("desk", {"function_response": {"name": "get_repair", "response": {"result": RESULT}}}),
        event("desk", {"text": "$39"}, partial=True),
        event("desk", {"text": ANSWER}, usage_metadata={spell("candidates_token_count"): 7}),
    ]
    found = read({"id": "s-1", spell("user_id"): "u-7", "events": events})
    assert_is_the_repair(found)
    assert (found.run.agent, round(found.run.start_ns / 1e6), tokens()) == ("desk", 1772452800250, [7])
    assert records_in("log.jsonl")[0].attributes["user.id"] == "u-7"


@pytest.mark.parametrize(
    ("message", "named"),
    [
        ({"role": "oracle", "content": "Hm."}, "the role 'oracle'"),
        ({"type": "gemini", "content": "Hm."}, "the type 'gemini'"),
        ({"role": "user", "content": [{"type": "hologram", "data": "x"}]}, "a part of type 'hologram'"),
    ],
)
def test_a_role_or_part_that_is_not_known_is_a_gap(message, named):
    (diagnosis,) = promises.diagnose([*PRICED[:-1], message, {"role": "assistant", "content": "It costs £47.25."}])
    assert (diagnosis.verdict, [gap.code for gap in diagnosis.gaps]) == ("undecidable", ["not_understood"])
    assert named in diagnosis.gaps[0].message


def test_a_transcripts_tools_are_definitions():
    tool = {"type": "function", "function": {"name": "get_repair", "description": "Look up a repair."}}
    run, _ = read({"messages": [{"role": "user", "content": TASK}], "tools": [tool]})
    assert "Look up a repair." in run.tool_definitions["get_repair"]


def test_a_refusal_shows_a_transcript_that_is_accepted():
    example = run("diagnose", write("other.json", {"chat": []}), status=2).stderr.partition("transcript is ")[2]
    assert outline(read(json.loads(example)).run) == [("user", "…"), ("model", "…")]
