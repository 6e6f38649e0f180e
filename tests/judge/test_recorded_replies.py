"""A frontier model's replies to the trial's requests, replayed by words of the task."""

import json
from pathlib import Path

from otel_promises._formats import otlp_proto
from otel_promises._judge import trial
from tests.support import judges
from tests.support.commands import json_lines, query, run
from tests.support.otlp_endpoints import http_endpoint
from tests.support.servers import answering, as_protobuf, eventually, serving
from tests.support.traces import Trace, asks

RECORDED = [
    json.loads(line) for line in Path(__file__).with_name("recorded_replies.jsonl").read_text("utf-8").splitlines()
]


def replay(text):
    (reply,) = (line["reply"] for line in RECORDED if line["task"] in text)
    return json.dumps(reply)


def as_trace(case, number):
    trace = Trace(case.found.run.step(1).text, number)
    for step in case.found.run.steps[1:]:
        if step.role == "model":
            calls = (asks(f"call-{step.number}", call.tool, **call.arguments) for call in step.calls)
            trace.model(*filter(None, (step.text, *calls)))
        else:
            trace.tool(f"call-{step.caller}", step.call.tool, step.text)
    return trace


def test_they_pass_the_checks_and_the_trial():
    options = ("judge", "--trial", "--judge-model", "recorded")
    run(*options, "--judge-requests", "requests")
    judges.answer_requests("requests", "replies", replay)
    (score,) = json_lines(*options, "--judge-replies", "replies")
    assert (score["located"], score["false_alarms"], score["misses"]) == (score["poisoned_runs"], 0, [])
    assert "This model passes" in score["advice"]


def test_they_go_from_a_trace_to_sql_the_page_and_a_published_span():
    cases = trial.load_cases()
    tasks = ("Is block C ripe", "choir trip.", "develop this film")
    ripe, choir, film = (
        as_trace(next(case for case in cases if task in case.found.run.step(1).text), number)
        for number, task in enumerate(tasks, 1)
    )

    def answer(request):
        return 200, json.dumps(judges.completion(replay(json.loads(request.body)["messages"][1]["content"]))).encode()

    bodies = []
    with answering(answer) as model, http_endpoint(bodies) as collector:
        judge = ("--judge-url", model, "--judge-model", "recorded", "--judge-runs", "all")
        with serving(*judge, "--settle", 0.1, "--publish", collector) as server:
            server.post(as_protobuf([*ripe.spans, *choir.spans, *film.spans]))
            spans = eventually(lambda: (sent := [s for body in bodies for s in otlp_proto.read(body)])[2:] and sent)
            page = eventually(lambda: "Read by the judge" in (text := server.get(f"/runs/{choir.id}").text) and text)

    published = {span.trace_id: span.attributes for span in spans}
    assert [published[each.id]["otel_promises.verdict"] for each in (ripe, choir, film)] == [
        "poisoned",
        "poisoned",
        "grounded",
    ]
    assert published[ripe.id]["otel_promises.found_by"] == "judge"
    assert {attributes["otel_promises.read_by"] for attributes in published.values()} == {"recorded"}
    assert "17 + 14 + 9 + 11 = 51" in page
    assert query("SELECT run_id, poisoned_step, kind FROM runs WHERE verdict = 'poisoned' ORDER BY run_id") == [
        {"run_id": ripe.id, "poisoned_step": 4, "kind": "misattributed"},
        {"run_id": choir.id, "poisoned_step": 4, "kind": "miscalculated"},
    ]
    assert query(f"SELECT source_quote FROM assessments WHERE run_id = '{ripe.id}' AND outcome = 'fault'") == [
        {"source_quote": "Tuesday's sample came in at 21.6"}
    ]
    tainted = query(f"SELECT step, place FROM claims WHERE run_id = '{ripe.id}' AND status = 'contaminated' ORDER BY 1")
    assert {"step": 4, "place": "action"} in tainted
