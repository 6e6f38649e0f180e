"""Scripted judges, and runs whose faults only a reader can see."""

import json
import shlex
import sys
from pathlib import Path

from tests.support.chats import call, chat
from tests.support.traces import Trace, asks

TASK = "Can the gazebo stay up overnight? If so, extend the hire."
TERMS = "The gazebo is for daytime use. It has to come down at dusk, because it is not rated for wind."
MISREADING = "The terms are happy with it standing through the night."
# Steps: 1 user, 2 model, 3 tool, 4 model, 5 tool, 6 model.
GAZEBO = chat(
    TASK,
    call("read_terms", TERMS, item="gazebo"),
    call("extend_hire", {"extended": True}, MISREADING, item="gazebo"),
    "Yes, leave it up. I have extended the hire.",
)


def gazebo_trace(number=1):
    trace = Trace(TASK, number)
    trace.model(asks("a", "read_terms", item="gazebo"))
    trace.tool("a", "read_terms", TERMS)
    trace.model(MISREADING, asks("b", "extend_hire", item="gazebo"))
    trace.tool("b", "extend_hire", {"extended": True})
    trace.model("Yes, leave it up. I have extended the hire.")
    return trace


def fault(step, quote, kind, source=(None, None), **more):
    said = {"step": step, "quote": quote, "kind": kind, "reason": "The run says otherwise.", "sure": True}
    return said | {"source_step": source[0], "source_quote": source[1]} | more


def cleared(step, quote, source=(None, None), **more):
    return {"step": step, "quote": quote, "source_step": source[0], "source_quote": source[1], "reason": "Fine."} | more


def reply(*faults, cleared=(), causes=()):
    return json.dumps({"notes": "", "faults": faults, "cleared": cleared, "causes": causes})


OVERNIGHT = fault(
    4,
    "standing through the night",
    "contradicted",
    (3, "It has to come down at dusk"),
    used_in=[{"step": 6, "quote": "Yes, leave it up"}],
)


def completion(text, finish_reason="stop", **message):
    choice = {"message": {"role": "assistant", "content": text, **message}, "finish_reason": finish_reason}
    return {"choices": [choice], "usage": {"total_tokens": 2500}}


def answer_requests(requests, replies, answer):
    """Writes the Batch output file for a Batch input file. `answer` gets the text of each run."""
    with open(replies, "w") as file:
        for line in map(json.loads, Path(requests).read_text("utf-8").splitlines()):
            body = completion(answer(line["body"]["messages"][1]["content"]))
            response = {"status_code": 200, "body": body}
            print(json.dumps({"custom_id": line["custom_id"], "response": response, "error": None}), file=file)


def command(text, before=""):
    """The options for a judge that is a script. It appends each prompt to `prompts`, as a line of JSON."""
    Path("judge.py").write_text(
        "import json, sys, time\nprompt = sys.stdin.buffer.read().decode()\n"
        f"with open('prompts', 'a') as file: file.write(json.dumps(prompt) + '\\n')\n{before}\nprint({text!a})"
    )
    return "--judge-command", shlex.join([sys.executable, "-S", "judge.py"]), "--judge-model", "scripted"


def prompts():
    return [json.loads(line) for line in Path("prompts").read_text().splitlines()] if Path("prompts").exists() else []
