"""The judge in the background of `serve`."""

import json
from pathlib import Path

from otel_promises._formats import otlp_proto
from tests.support import judges
from tests.support.judges import OVERNIGHT, gazebo_trace, reply
from tests.support.otlp_endpoints import http_endpoint
from tests.support.servers import as_protobuf, eventually, http, serving
from tests.support.traces import Trace, priced


def published(bodies, count):
    spans = eventually(lambda: (found := [s for body in bodies for s in otlp_proto.read(body)])[count - 1 :] and found)
    return {span.trace_id: span.attributes for span in spans}


def test_a_verdict_is_published_once_after_the_judge_and_within_a_budget_that_outlasts_a_restart():
    first, second, bodies = gazebo_trace(1), priced(number=2), []
    options = (*judges.command(reply(OVERNIGHT)), "--judge-runs", "all", "--judge-tokens", 4500, "--settle", 0.1)
    with http_endpoint(bodies) as url:
        for count, trace in enumerate((first, second), 1):
            with serving(*options, "--publish", url) as server:
                server.post(as_protobuf(trace.spans))
                verdicts = published(bodies, count)
    assert (len(bodies), len(judges.prompts())) == (2, 1)
    expected = {
        "otel_promises.verdict": "poisoned",
        "otel_promises.found_by": "judge",
        "otel_promises.read_by": "scripted",
    }
    assert expected.items() <= verdicts[first.id].items()
    assert verdicts[second.id]["otel_promises.verdict"] == "grounded"
    assert "otel_promises.read_by" not in verdicts[second.id]


def test_only_suspects_are_read_by_default():
    suspect, bodies = Trace("Can I return it?", 2), []
    suspect.looks_up("Returns: a fortnight.", "get_policy")
    suspect.model("You have 336 hours for that.")
    options = judges.command(reply(cleared=[judges.cleared(4, "336 hours")]))
    with http_endpoint(bodies) as url, serving(*options, "--settle", 0.1, "--publish", url) as server:
        server.post(as_protobuf([*priced().spans, *suspect.spans]))
        assert published(bodies, 2)[suspect.id]["otel_promises.verdict"] == "grounded"
    assert ["fortnight" in prompt for prompt in judges.prompts()] == [True]


def test_the_button_is_only_for_this_servers_own_pages_and_shows_a_failure():
    trace = gazebo_trace()
    with serving(*judges.command("", "sys.exit('not signed in')"), "--judge-runs", "none") as server:
        server.post(as_protobuf(trace.spans))
        address = f"{server.url}/runs/{trace.id}/judge"
        eventually(lambda: "Ask the judge" in server.get(f"/runs/{trace.id}").text)
        assert http.post(address, headers={"Origin": "http://127.0.0.1:1"}).status_code == 403
        assert not Path("prompts").exists()
        assert http.post(address).status_code == 303
        eventually(lambda: "not signed in" in server.get(f"/runs/{trace.id}").text)
    assert "gazebo" in json.dumps(judges.prompts())
