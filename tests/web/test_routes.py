import html
import re
from dataclasses import replace

import pytest

from otel_promises._store.store import Store
from otel_promises._web.many_runs import RUNS_ON_A_PAGE
from tests.support.commands import python
from tests.support.places import ROOT
from tests.support.servers import as_protobuf, http, serving
from tests.support.traces import Trace, priced

PAGES = ["/", "/causes", "/ledger", "/sql", "/runs/last", "/runs/last/report", "/runs/last/steps/1"]
PAGES += ["/runs/last/steps/1/text", "/runs/last/steps/1/span", "/compare?run=last", "/compare?run=last&run=last"]


def listed(server, query=""):
    return re.findall(r'id="run-(\w+)"', server.get(f"/?{query}").text)


def words(reply):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", reply.text)).split())


@pytest.mark.parametrize("path", PAGES)
def test_a_page_has_a_strict_policy_and_refuses_other_sites(demo_site, path):
    reply = demo_site.get(path)
    assert reply.status_code == 200
    assert "default-src 'none'" in reply.headers["content-security-policy"]
    assert "unsafe" not in reply.headers["content-security-policy"]
    port = demo_site.url.rpartition(":")[2]
    for headers, status in (
        ({"Host": f"localhost:{port}", "Origin": f"http://localhost:{port}"}, 200),
        ({"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}, 200),
        ({"Host": f"rebound.example:{port}"}, 403),
        ({"Host": "127.0.0.1.rebound.example"}, 403),
        ({"Host": "rebound.example@localhost"}, 403),
        ({"Origin": "http://elsewhere.example"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "image"}, 403),
    ):
        assert demo_site.get(path, headers=headers).status_code == status, headers


def test_the_token_guards_every_page_and_a_session_cannot_send_spans():
    Store().add(priced().spans)
    with serving("--allow-host", "traces.example", OTEL_PROMISES_TOKEN="sesame") as server:
        bearer = {"Authorization": "Bearer sesame"}
        unsigned = {"Cookie": f"otel_promises_session_{server.url.rpartition(':')[2]}=9999999999.0"}
        assert http.post(server.url + "/sign-in", data={"token": "barley"}).status_code == 401
        for path in PAGES:
            for headers in ({}, {"Authorization": "Bearer barley"}, unsigned):
                refused = server.get(path, headers=headers)
                assert (refused.status_code, "oak shelf" in refused.text) == (401, False)
            assert server.get(path, headers=bearer).status_code == 200
        assert http.post(server.url + "/sql", data={"q": "FROM runs"}).status_code == 401
        assert server.get("/", headers=bearer | {"Host": "traces.example"}).status_code == 200
        assert server.get("/", headers=bearer | {"Host": "other.example"}).status_code == 403

        signed = http.post(server.url + "/sign-in", data={"token": "sesame", "onward": "//elsewhere.example"})
        http.cookies.clear()
        assert signed.headers["location"] == "/"
        assert "httponly" in signed.headers["set-cookie"].lower()
        session = {"Cookie": signed.headers["set-cookie"].partition(";")[0]}
        assert server.get("/", headers=session).status_code == 200
        assert server.post(b"", {"Content-Type": "application/x-protobuf", **session}).status_code == 401


def test_spans_are_taken_under_any_host_name_and_the_page_can_be_left_out():
    with serving("--no-web") as server:
        headers = {"Content-Type": "application/x-protobuf", "Host": "collector.internal:4318"}
        assert server.post(as_protobuf(priced().spans), headers).status_code == 200
        assert server.get("/").status_code == 404


@pytest.mark.parametrize(
    ("query", "count"),
    [
        ("verdict=poisoned", 8),
        ("kind=error_as_data&tool=get_stock", 1),
        ("service=demo-shop&since=1h", 10),
        ("until=2001-01-01", 0),
        ("q=OAK+1,495.00", 1),
        ("q=%25", 0),
        ("agent='+OR+1=1+--", 0),
        ("page=99", 10),
    ],
)
def test_filters_and_search(demo_site, query, count):
    assert len(listed(demo_site, query)) == count


@pytest.mark.parametrize(
    ("path", "status", "cause"),
    [
        ("/runs/nothing", 404, "no run called “nothing”"),
        ("/runs/last/steps/11", 404, "steps 1 to 10"),
        ("/runs/last/steps/x", 404, "steps 1 to 10"),
        ("/?since=soon", 400, "neither an age"),
        ("/compare", 400, "two runs"),
        ("/static/page.py", 404, "no such page"),
    ],
)
def test_a_bad_address_names_its_cause(demo_site, path, status, cause):
    reply = demo_site.get(path)
    assert (reply.status_code, cause in words(reply)) == (status, True)


def test_the_pages_of_the_list_hold_every_run_once_and_the_chart_leads_to_them(server):
    traces = [priced("It costs £47.25." if n % 4 == 0 else "It costs £74.75.", n) for n in range(1, 61)]
    Store().add(span for trace in traces for span in trace.spans)
    first, second = listed(server), listed(server, "page=2")
    assert (len(first), first + second) == (RUNS_ON_A_PAGE, [trace.id for trace in reversed(traces)])

    causes = server.get("/causes")
    assert "15 of 60 runs poisoned (25.0%)" in words(causes)
    bars = re.findall(r'<a href="/\?([^"]+)">\s*<title>.*: (\d+) of (\d+) run', causes.text)
    assert sum(int(poisoned) for _, poisoned, _ in bars) == 15
    assert [len(listed(server, html.unescape(query))) for query, _, _ in bars] == [int(runs) for *_, runs in bars]


def test_a_poll_costs_nothing_until_the_store_changes(server):
    Store().add(priced().spans)
    tag = html.unescape(re.search(r'data-tag="(.*?)"', server.get("/").text)[1])
    assert server.get("/", headers={"If-None-Match": tag}).status_code == 304
    Store().add(priced(number=2).spans)
    assert len(listed(server)) == 2
    assert server.get("/", headers={"If-None-Match": tag}).status_code == 200


def test_spans_that_are_no_run_are_told_of(server):
    Store().add([replace(Trace().root, attributes={})])
    assert "1 trace arrived with no agent step" in words(server.get("/"))


def test_a_pipeline_shows_its_promises_and_enters_the_ledger():
    python(f"import runpy; runpy.run_path({str(ROOT / 'examples/research_pipeline/pipeline.py')!r})")
    with serving("--store", "traces") as server:
        page = server.get("/runs/last")
        assert {"researcher", "reviewer", "writer"} <= set(re.findall(r'class="party"[^>]*>(.*?)<', page.text))
        assert "✕ fact-check: withdrawn" in words(page)
        assert "warning: no_overlap" in words(page)
        assert "writer report 0 0 1 / 0 unknown not checked by others" in words(server.get("/ledger"))
