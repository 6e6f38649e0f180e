"""Writing a log, and reading it back as runs."""

import json
from pathlib import Path

from otel_promises._formats import reader
from tests.support.traces import only

TASK, ARGUMENTS, RESULT = "What is due on R-2058?", {"ticket": "R-2058"}, '{"ticket": "R-2058", "due": 28.5}'
ANSWER = "$39.75 is due on R-2058."


def write(name, *documents):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text("".join(json.dumps(document) + "\n" for document in documents))
    return name


def records_in(name):
    problems = []
    records = list(reader.read([name], problems.append))
    assert problems == []
    return records


def read(*documents, name="log.jsonl"):
    return only(records_in(write(name, *documents)))


def outline(run):
    """Each step but the system's, as its role and its call or its text."""
    return [
        (step.role, [(call.tool, call.arguments) for call in step.calls] or step.text)
        for step in run.steps
        if step.role != "system"
    ]


def pointed_at(diagnosis):
    """The step of a poisoned or suspect run, and why."""
    assert diagnosis.verdict in ("poisoned", "suspect")
    fault, lead = diagnosis.poisoned_step, diagnosis.suspects[0]
    return (fault.step, fault.explanation) if fault else (lead.step, lead.why)


def assert_is_the_repair(found, tool="get_repair", arguments=ARGUMENTS):
    """The conversation above, with the fault on its last step."""
    run, diagnosis = found
    assert outline(run) == [("user", TASK), ("model", [(tool, arguments)]), ("tool", RESULT), ("model", ANSWER)]
    assert (run.termination, run.gaps) == ("completed", ())
    assert pointed_at(diagnosis)[0] == run.answer
