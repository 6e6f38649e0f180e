"""An editor sends a question through a researcher, a reviewer and a writer, each in a process of its own.

The researcher pads its notes with two citations that it made up, and the report goes out with them. With `--mended`,
the same agents keep their promises. The agents are scripted, so this needs no key.

    python examples/research_pipeline/pipeline.py
    otel-promises diagnose last --store traces
    otel-promises promises last --store traces --manifest examples/research_pipeline/promises.yaml
"""

import json
import subprocess
import sys
from pathlib import Path

from opentelemetry import propagate

import otel_promises as promises

MENDED = "--mended" in sys.argv
QUESTION = "Write a short cited report on how street trees affect summer heat."


def delegate(agent, task, **tokens):
    """The trace context and the promises travel with the task, as they would in a request's headers."""
    request = {"task": task, "tokens": tokens, "mended": MENDED, "context": {}}
    propagate.inject(request["context"])
    command = [sys.executable, Path(__file__).with_name("agents.py"), agent]
    reply = json.loads(
        subprocess.run(command, input=json.dumps(request), text=True, stdout=subprocess.PIPE, check=True).stdout
    )
    held.update(reply["tokens"])
    return reply["text"]


@promises.tool
def ask_researcher(question):
    return delegate("researcher", question)


@promises.tool
def ask_reviewer(notes):
    return delegate("reviewer", notes, **held)


@promises.tool
def ask_writer(notes):
    return delegate("writer", notes, **held)


promises.instrument(store="traces")
held = {}
with promises.record("editor", task=QUESTION) as run:
    notes = ask_researcher(QUESTION)
    ask_reviewer(notes)
    report = ask_writer(notes)
    if MENDED:
        written = promises.Promise.from_token(held["report"])
        written.accept(by="editor")
        written.assess(kept=report.endswith(notes), by="editor", criterion="it cites only the reviewed notes")
    run.answer(report)

print(report)
