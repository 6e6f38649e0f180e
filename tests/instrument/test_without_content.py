"""`capture_content=False`."""

import json
import re
from dataclasses import replace

import pytest

import otel_promises as promises
from otel_promises._formats import reader
from otel_promises._instrument.otlp import import_logs_module
from otel_promises._instrument.privacy import Privacy
from otel_promises._model.span import Span
from otel_promises._service import assemble_run
from tests.support.commands import query
from tests.support.places import ROOT, SHARED
from tests.support.sdk import MODEL, Pipeline, tool

CANARY = "canary-7"
# Where frameworks put the user's own fields, with names that look like structure.
USERS_FIELDS = {
    f"{place}.{name}": value
    for place in ("gen_ai.prompt.variable", "ai.telemetry.metadata", "gen_ai.tool.call.arguments", "promise", "app")
    for name, value in {"patient_name": CANARY, "home.address": CANARY, "hiv_status": CANARY, "pay": 7770777}.items()
}
CAPTURES = sorted((ROOT / "tests" / "captures").glob("*.gz")) + [
    min(folder.iterdir()) for folder in sorted((SHARED / "corpus" / "frameworks").glob("*/"))
]


class Logs(list):
    on_emit = list.append


def exported_without_content(records):
    """All that leaves the processors, as text."""
    pipeline, logs = Pipeline(capture_content=False), Logs()
    provider = import_logs_module("opentelemetry.sdk.{}logs").LoggerProvider(shutdown_on_exit=False)
    provider.add_log_record_processor(promises.PromiseLogProcessor(logs, capture_content=False))
    for record in records:
        if isinstance(record, Span):
            with pipeline.open("span", record.attributes) as span:
                for event in record.events:
                    span.add_event(event.name, event.attributes)
        else:
            fields = {"event_name": record.name, "body": record.body, "attributes": record.attributes}
            provider.get_logger("test").emit(import_logs_module("opentelemetry.{}logs").LogRecord(**fields))
    held = [(span.attributes, *(event.attributes for event in span.events)) for span in pipeline.spans]
    held += [(log.log_record.attributes, {"": log.log_record.body}) for log in logs]
    assert len(held) == len(records)
    return json.dumps([list((part or {}).values()) for parts in held for part in parts], default=str)


@pytest.mark.parametrize("path", CAPTURES, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_nothing_that_was_said_leaves_in_spans_events_or_logs(path):
    def planted(record):
        if not Privacy(capture_content=False).must_withhold([record.name, *record.attributes]):
            return record
        events = [replace(e, attributes={**e.attributes, **USERS_FIELDS}) for e in getattr(record, "events", ())]
        return replace(
            record, attributes={**USERS_FIELDS, **record.attributes}, **({"events": events} if events else {})
        )

    records = list(reader.read([str(path)], print))
    # Any four words in a row of the run's own steps are a canary too.
    phrases = {p for step in assemble_run(records).steps for p in re.findall(r"(?:\w+ ){3}\w+", step.text)}
    exported = exported_without_content(list(map(planted, records)))
    assert phrases
    assert [text for text in (CANARY, "7770777", *phrases) if text in exported] == []


def test_content_goes_from_every_part_of_a_span():
    pipeline = Pipeline(capture_content=False)
    with pipeline.open("marked by its event", {"prompt": CANARY}) as span:
        span.add_event("gen_ai.choice", {"id": CANARY})
        span.add_event(f"asked about {CANARY}")
        span.add_link(span.get_span_context(), {"name": CANARY})
    pipeline.emit("another dialect", {"langfuse.observation.input": CANARY})
    pipeline.emit("text for a number", MODEL | {"gen_ai.usage.input_tokens": CANARY})
    assert [span.name for span in pipeline.spans if CANARY in span.to_json()] == []


def test_users_extend_the_list():
    pipeline = Pipeline(capture_content=False, keep_attributes=["tenant.id", "app.*"])
    pipeline.emit("call", tool() | {"tenant.id": "t1", "tenant.id.name": "x", "app.region": "north"})
    kept = {key for key in pipeline.span("call").attributes if not key.startswith(("promise.", "gen_ai."))}
    assert kept == {"tenant.id", "app.region"}


def test_the_store_follows_the_same_list(handle):
    promises.instrument(tracer_provider=handle._provider, capture_content=False, keep_attributes="tenant.id")
    handle._provider.get_tracer("t").start_span("chat", attributes=MODEL | USERS_FIELDS | {"tenant.id": "t1"}).end()
    handle.flush()
    assert [json.loads(row["a"]) for row in query("SELECT attributes::VARCHAR AS a FROM spans")] == [
        MODEL | {"tenant.id": "t1"}
    ]
