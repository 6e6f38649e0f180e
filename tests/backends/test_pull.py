import json
import subprocess
import sys
import time
from dataclasses import replace

import pytest

import otel_promises as promises
from otel_promises._formats import reader
from otel_promises._remote import http_client
from otel_promises._remote.pulling import puller
from otel_promises._remote.pulling.tempo import Tempo
from otel_promises._store.store import Store
from tests.backends.fake_tempo import FakeTempo
from tests.support.commands import json_lines, query, run
from tests.support.places import SHARED, needs_shared
from tests.support.servers import answering, running
from tests.support.traces import PRICE, Trace, as_otlp_json, priced, saved

BAD = priced("It costs £47.25.", number=2)
JUNE = ("--since", "2025-06-01", "--until", "2025-07-01")


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    monkeypatch.setattr(http_client, "FIRST_PAUSE_SECONDS", 0)


def stored_ids():
    return [row["run_id"] for row in query("SELECT run_id FROM runs ORDER BY 1")]


@pytest.mark.parametrize("has_v2", [True, False])
def test_tempo_by_a_short_id_gives_the_diagnosis_of_the_direct_path(has_v2):
    tempo = FakeTempo(has_v2=has_v2)
    tempo.ingest(BAD.spans * 2)
    with answering(tempo) as url:
        done = run("pull", "tempo", url, "ffff", BAD.id.lstrip("0"), status=2)
    assert "ffff: the back end has no such trace" in done.stderr
    assert "pulled 4 spans of 1 trace" in done.stderr
    assert promises.diagnose("last") == promises.diagnose(saved(BAD.spans))


@needs_shared
@pytest.mark.parametrize(
    ("route", "sample"),
    [
        ("/api/v2/traces/", "tempo-v2-trace.json"),
        ("/api/traces/", "tempo-v1-trace.json"),
        ("/api/traces/", "tempo-v1-trace-untruncated.json"),
    ],
)
def test_real_replies_of_tempo(route, sample):
    captured = SHARED / "formats" / "captured"
    trace_id = next(reader.read([str(captured / sample)], pytest.fail)).trace_id
    tempo = FakeTempo(has_v2="v2" in route)
    tempo.replies = {
        route + trace_id: (captured / sample).read_bytes(),
        "/api/search": (captured / "tempo-search-agent.json").read_bytes(),
    }
    with answering(tempo) as url:
        done = run("pull", "tempo", url, "--service", "agent")
    assert "pulled 6 spans of 1 trace" in done.stderr
    assert promises.diagnose("last") == promises.diagnose(captured / sample)


def test_a_search_with_no_paging_is_split_until_it_has_every_trace(monkeypatch):
    monkeypatch.setattr(puller, "PAGE", 4)
    tempo, traces = FakeTempo(), [priced(number=number) for number in range(1, 21)]
    for trace in traces[:13]:
        tempo.ingest(trace.spans)
    for trace in traces[13:]:  # more than a page in one second
        tempo.ingest([replace(span, start_ns=traces[0].root.start_ns) for span in trace.spans])
    with answering(tempo) as url:
        assert "of 20 traces" in run("pull", "tempo", url, "--service", 'sh"op', *JUNE).stderr
    assert stored_ids() == [trace.id for trace in traces]
    assert tempo.searches[0]["q"] == '{ resource.service.name = "sh\\"op" }'


@pytest.mark.parametrize(("since", "pulled"), [("10s", []), ("30s", []), ("5m", [1, 2])])
def test_a_window_inside_what_tempo_3_does_not_search_gives_no_error_and_no_older_trace(since, pulled):
    tempo = FakeTempo(hidden_seconds=30)
    for number, age in ((1, 120), (2, 38)):
        moment = time.time_ns() - age * 10**9
        tempo.ingest([replace(span, start_ns=moment, end_ns=moment + 1) for span in priced(number=number).spans])
    with answering(tempo) as url:
        assert f"of {len(pulled)} traces" in run("pull", "tempo", url, "--since", since).stderr


def test_a_querys_hints_stay_at_its_end():
    with answering(tempo := FakeTempo()) as url:
        run("pull", "tempo", url, "--service", "shop", "--query", "{ status = error } with (most_recent=true)")
    assert (
        tempo.searches[0]["q"] == '({ status = error }) && { resource.service.name = "shop" } with (most_recent=true)'
    )


def test_strings_that_tempo_cut_are_a_gap_with_its_setting():
    trace, tempo = Trace(), FakeTempo()
    trace.looks_up({"description": "é" * 2000, **PRICE})
    trace.model("It costs £74.75.")
    tempo.ingest(trace.spans)
    with answering(tempo) as url:
        assert "max_attribute_bytes" in run("pull", "tempo", url, trace.id).stderr
    (diagnosis,) = promises.diagnose("last")
    assert (diagnosis.verdict, diagnosis.gaps[0].code) == ("undecidable", "content_truncated")


def test_a_trace_that_tempo_capped_is_a_gap_with_its_setting():
    trace, tempo = priced(), FakeTempo()
    filler = [trace.add("work", {f"key{n}": "x" * (1900 - n) for n in range(100)}) for _ in range(40)]
    for batch in (trace.spans[1:3], filler[:20], [*filler[20:], trace.spans[3], trace.root]):
        tempo.ingest(batch)
    with answering(tempo) as url:
        assert "max_bytes_per_trace" in run("pull", "tempo", url, trace.id).stderr
    (diagnosis,) = promises.diagnose("last")
    assert (diagnosis.verdict, "trace_truncated" in {gap.code for gap in diagnosis.gaps}) == ("undecidable", True)


def test_follow_finds_a_trace_that_was_slow_to_show_and_its_late_spans():
    tempo, shift = FakeTempo(), time.time_ns() - BAD.root.start_ns - 60 * 10**9
    spans = [replace(span, start_ns=span.start_ns + shift, end_ns=span.end_ns + shift) for span in BAD.spans]
    tempo.ingest(spans[1:3])
    tempo.hidden_from_search.add(BAD.id)
    with answering(tempo) as url:
        command = [sys.executable, "-m", "otel_promises", "pull", "tempo", url, "--follow", "--interval", 0.1]
        with running(command, stderr=subprocess.PIPE) as process:
            assert "of 0 traces" in process.stderr.readline()
            tempo.hidden_from_search.clear()
            assert "pulled 2 spans" in process.stderr.readline()
            tempo.ingest([spans[0], spans[3]])
            assert "pulled 4 spans" in process.stderr.readline()
            process.terminate()
            assert (process.wait(30), process.stderr.read()) == (0, "")
    assert json_lines("diagnose", "last")[0]["verdict"] == "poisoned"


def test_a_tenant_is_asked_for_and_sent():
    tempo = FakeTempo(tenant="team-a")
    tempo.ingest(BAD.spans)
    with answering(tempo) as url:
        assert "give the tenant with --tenant" in run("pull", "tempo", url, BAD.id, status=2).stderr
        run("pull", "tempo", url, BAD.id, "--tenant", "team-a")
    assert stored_ids() == [BAD.id]


def test_current_jaeger_is_read_through_v3_alone():
    def jaeger(request):
        if request.headers["Authorization"] != "Bearer s3cret":
            return 401, b""
        if request.path == "/api/v3/services":
            return 200, b'{"services": ["idle", "shop"]}'
        if request.path.startswith("/api/v3/traces?query.service_name=shop&query.start_time_min=2025-06-01T00"):
            return 200, json.dumps({"result": json.loads(as_otlp_json(BAD.spans))}).encode()
        return 404, b'{"error": {"httpCode": 404, "message": "No traces found"}}'

    with answering(jaeger) as url:
        run("pull", "jaeger", url, *JUNE, "--header", "Authorization: Bearer s3cret")
    assert promises.diagnose("last") == promises.diagnose(saved(BAD.spans))


@needs_shared
def test_a_jaeger_with_no_v3_is_read_through_its_older_api():
    sample = (SHARED / "formats" / "captured" / "jaeger131-trace-sent-twice.json").read_bytes()
    with answering(lambda request: (200, sample if request.path.startswith("/api/traces?") else b"<html>")) as url:
        assert "pulled 6 spans of 1 trace" in run("pull", "jaeger", url, "--service", "agent").stderr


def test_a_busy_back_end_is_tried_again():
    tempo, failures = FakeTempo(), [(503, b""), (429, b"", {"Retry-After": 0})]
    tempo.ingest(BAD.spans)
    with answering(lambda request: failures.pop() if failures else tempo(request)) as url:
        run("pull", "tempo", url, BAD.id)
    assert stored_ids() == [BAD.id]


@pytest.mark.parametrize(
    ("backend", "answer", "cause"),
    [
        ("tempo", lambda _: time.sleep(0.5), "no reply within 0.1 s, after 4 tries"),
        ("tempo", lambda _: (302, b"", {"Location": "/login"}), "it redirects"),
        ("tempo", lambda _: (400, b"invalid TraceQL query"), "invalid TraceQL query"),
        ("jaeger", lambda _: (200, b"<html>"), "where Jaeger's list of services was expected"),
    ],
)
def test_a_wrong_reply_gets_one_line_that_keeps_the_password_to_itself(backend, answer, cause):
    timeout = 0.1 if "within" in cause else 30
    with answering(answer) as url:
        done = run("pull", backend, url.replace("//", "//user:hunter2@"), "--timeout", timeout, status=2)
    (line,) = done.stderr.splitlines()
    assert cause in line
    assert "hunter2" not in line


def test_a_trace_that_cannot_be_fetched_does_not_hold_up_the_rest():
    tempo, traces = FakeTempo(), [priced(number=number) for number in (1, 2, 3)]
    for trace in traces:
        tempo.ingest(trace.spans)

    def answer(request):
        return (422, b"too large") if traces[1].id.lstrip("0") in request.path else tempo(request)

    with answering(answer) as url:
        assert "too large" in run("pull", "tempo", url, *JUNE, status=2).stderr
    assert stored_ids() == [traces[0].id, traces[2].id]


def test_what_a_failed_write_lost_is_pulled_again():
    tempo, store = FakeTempo(), Store()
    tempo.ingest(BAD.spans)
    store.create()
    with answering(tempo) as url:
        follower = puller.Puller(Tempo(http_client.Client(url, {}, 10), (), None, print), store, print)
        (obstacle := store.table.folder / "seg").write_text("in the way")
        with pytest.raises(promises.InputError):
            follower.pull_by_id([BAD.id])
        obstacle.unlink()
        assert follower.pull_by_id([BAD.id]) == (1, len(BAD.spans))
