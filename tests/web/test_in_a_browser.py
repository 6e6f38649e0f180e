import json
import re
import shlex
from dataclasses import replace
from pathlib import Path

import pytest

import otel_promises as promises
from otel_promises._model.span import Event, Origin
from otel_promises._store.store import Store
from tests.support.chats import RESTOCK
from tests.support.commands import run
from tests.support.servers import as_protobuf, serving
from tests.support.traces import Trace, asks, priced, saved

HOSTILE = (
    "</script></template></textarea><img src=x onerror=alert(1)><script>alert(2)</script>\"'>\x1b[31m\u202e{{7*7}}"
)
SHOWN = "<img src=x onerror=alert(1)>"


def test_from_the_list_to_a_run_to_the_words_behind_a_claim(page, expect, demo_site):
    page.goto(demo_site.url)
    expect(page.locator("tbody tr")).to_have_count(10)
    page.get_by_role("link", name="8 poisoned").click()
    page.locator("tr", has_text="error as data").get_by_role("link").click()
    expect(page.locator("h1")).to_contain_text("At step 4 the agent took a failure for data.")
    expect(page.locator(".pair mark")).to_have_text(["Error: item not found", "0"])
    expect(page.locator(".actions")).to_contain_text('place_order(item="oak shelf", quantity=20)')
    expect(page.locator(".step[open]")).to_have_count(0)

    page.locator("#answer .claim", has_text="PO-2041").click()
    expect(page.locator("#path mark")).to_have_text(["PO-2041", "PO-2041"])
    expect(page.locator(".step mark.lit")).to_have_text(["PO-2041"])
    expect(page.locator("#graph .edge.lit")).to_have_count(1)

    page.locator("#answer .claim", has_text="£1,495.00").click()
    source = page.locator("#step-3 mark.lit")
    expect(source).to_be_visible()
    expect(source).to_have_text("Error: item not found")
    assert source.evaluate("mark => getComputedStyle(mark).backgroundColor") != "rgba(0, 0, 0, 0)"
    expect(page.locator("#step-7 mark.lit")).to_have_text("74.75")
    expect(page.locator("#step-5 mark.lit")).to_have_text("20")
    expect(page.get_by_role("link", name="Open in Jaeger")).to_have_attribute(
        "href", re.compile(r":16686/trace/\w{32}")
    )


def test_a_claim_and_a_step_have_urls_and_can_be_reached_by_keys(page, expect, demo_site):
    page.goto(demo_site.url)
    expect(page.locator("tbody tr")).to_have_count(10)
    page.keyboard.press("/")
    page.keyboard.type("1,495.00\n")
    expect(page.locator("h1")).to_have_text("1 run")
    page.wait_for_load_state()
    page.keyboard.press("j")
    page.keyboard.press("Enter")
    expect(page.locator("#answer .chosen")).to_have_text("£1,495.00")
    page.keyboard.press("p")
    expect(page.locator("#answer .chosen")).to_have_text("PO-2041")

    address = page.url
    page.goto("about:blank")
    page.goto(address)
    expect(page.locator("#answer .chosen")).to_have_text("PO-2041")
    page.keyboard.press("Escape")
    expect(page.locator(".lit")).to_have_count(0)

    page.goto(address.partition("#")[0] + "#step-7")
    page.locator("#step-7").get_by_role("link", name="raw attributes").click()
    expect(page.locator(".fields")).to_contain_text("gen_ai.tool.call.result")


def test_the_console_runs_a_query_and_links_to_its_runs(page, expect, demo_site):
    page.goto(demo_site.url + "/sql")
    page.get_by_label("SQL").fill("SELECT nonsense FROM runs")
    page.keyboard.press("Control+Enter")
    expect(page.get_by_role("alert")).to_contain_text("nonsense")
    page.get_by_label("SQL").fill("SELECT run_id, poisoned_step FROM runs WHERE kind = 'stale_value'")
    page.get_by_role("button", name="Run").click()
    expect(page.locator("#result")).to_contain_text("1 row,")
    page.locator("#result a").click()
    expect(page.locator("h1")).to_contain_text("used an outdated value")


def test_two_ticked_runs_stand_side_by_side(page, expect, demo_site):
    page.goto(demo_site.url)
    for row in (page.locator("tbody tr").first, page.locator("tbody tr").last):
        row.get_by_role("checkbox").check()
    page.get_by_role("button", name="Compare").click()
    expect(page.locator("h1")).to_contain_text("first differ in what the model did")
    expect(page.locator(".pair mark")).to_have_text(["shelves", "shelf"])


def test_no_page_is_wider_than_a_narrow_window_and_the_theme_switches(page, demo_site):
    page.set_viewport_size({"width": 360, "height": 700})
    demo_site.get("/")
    for path in ("/", "/causes", "/ledger", "/sql", "/runs/last", "/runs/last/steps/3", "/compare?run=last&run=last"):
        page.goto(demo_site.url + path)
        assert page.evaluate("document.documentElement.scrollWidth") == 360, path
    background = "getComputedStyle(document.body).backgroundColor"
    light = page.evaluate(background)
    page.get_by_role("button", name="light and dark").click()
    page.reload()
    dark = page.evaluate(background)
    page.evaluate("localStorage.clear()")
    page.emulate_media(color_scheme="dark")
    page.reload()
    assert page.evaluate(background) == dark != light


def test_an_empty_store_says_what_to_send_and_the_list_follows_what_arrives(page, expect, server):
    page.goto(server.url)
    expect(page.locator("main")).to_contain_text(f"OTEL_EXPORTER_OTLP_ENDPOINT={server.url}")
    page.context.grant_permissions(["clipboard-read"])
    page.get_by_role("button", name="Copy").last.click()
    copied = page.evaluate("navigator.clipboard.readText()")
    assert shlex.split(copied) == ["otel-promises", "demo", "--store", str(Path(".otel-promises").absolute())]
    page.locator("pre").first.select_text()
    server.post(as_protobuf(priced().spans))
    expect(page.locator("tbody .verdict")).to_contain_text(["grounded"])
    server.post(as_protobuf(priced("It costs £47.25.", number=2).spans))
    expect(page.locator("tbody .verdict")).to_contain_text(["poisoned", "grounded"])


def test_signing_in_leads_on_to_the_page_and_outlasts_back_and_a_second_server(page, expect):
    Store().add(priced().spans)
    with serving(OTEL_PROMISES_TOKEN="sesame") as server:
        page.goto(f"{server.url}/runs/{priced().id}#step-3")
        page.get_by_label("Token").fill("barley")
        page.keyboard.press("Enter")
        expect(page.get_by_role("alert")).to_have_text("That is not the token.")
        page.get_by_label("Token").fill("sesame")
        page.get_by_role("button", name="Sign in").click()
        expect(page.locator("#step-3 .body")).to_be_visible()
        assert "sesame" not in json.dumps(page.context.cookies())
        page.go_back()
        expect(page.locator("h1")).to_contain_text("grounded")

        with serving(OTEL_PROMISES_TOKEN="barley") as second:
            page.goto(second.url + "/sql")
            page.get_by_label("Token").fill("barley")
            page.keyboard.press("Enter")
            expect(page.locator("h1")).to_have_text("SQL")
        page.goto(server.url)
        expect(page.locator("h1")).to_have_text("1 run")


@pytest.mark.parametrize("has_script", [True, False])
def test_the_report_opens_with_no_server(page, expect, has_script, request):
    Path("chat.json").write_text(json.dumps(RESTOCK))
    run("diagnose", "chat.json", "--html", "report.html")
    if not has_script:
        page = page.context.browser.new_page(java_script_enabled=False)
        request.addfinalizer(page.close)
    page.context.set_offline(True)
    page.goto(Path("report.html").absolute().as_uri())
    expect(page.locator(".pair mark")).to_have_text(["Error: item not found", "0"])
    if has_script:
        page.locator("#answer .claim", has_text="£1,495.00").click()
        expect(page.locator("#step-3 mark.lit")).to_be_visible()
        assert [url for url in page.requested if not url.startswith("data:")] == [page.url.partition("#")[0]]
    else:
        page.locator("#step-3 > summary").click()
    page.locator("#step-3").get_by_text("Raw attributes").click()
    expect(page.locator("#step-3 .fields")).to_be_visible()


def hostile_spans(number):
    trace = Trace(f"Price it. {HOSTILE}", number, agent=HOSTILE)
    trace.model(asks("c1", HOSTILE, **{HOSTILE: HOSTILE}))
    failure = {"status": "error", "status_message": HOSTILE, "events": (Event(HOSTILE, 1, {HOSTILE: HOSTILE}),)}
    trace.tool("c1", HOSTILE, f"Error: {HOSTILE}", {HOSTILE: HOSTILE}, extra={HOSTILE: HOSTILE}, **failure)
    trace.model(f"**{HOSTILE}** It costs £4{number}.25. {HOSTILE}")
    for act in ("offer", "assess"):
        said = dict.fromkeys((f"promise.{name}" for name in ("name", "promiser", "body", "criterion")), HOSTILE)
        trace.add(HOSTILE, {"promise.act": act, "promise.id": HOSTILE, "promise.outcome": "broken", **said})
    origin = Origin({"service.name": f"{HOSTILE}{number}", "service.version": HOSTILE}, HOSTILE)
    return [replace(span, origin=origin) for span in trace.spans]


def test_markup_and_escapes_in_a_trace_are_text_on_every_page(page, expect, server):
    spans = hostile_spans(1)
    Store().add([*spans, *hostile_spans(2)])
    assert promises.diagnose("0001")[0].verdict == "poisoned"
    run("diagnose", saved(spans), "--html", "report.html")
    server.get("/")
    paths = ["/", "/causes", "/ledger", "/runs/0001", "/runs/0001/steps/3", "/runs/0001/steps/3/text"]
    paths += ["/runs/0001/steps/3/span", "/compare?run=0001", "/compare?run=0001&run=0002"]
    paths += [f"/?tool={SHOWN}&q={SHOWN}", f"/runs/{SHOWN}", f"/?since={SHOWN}", "/sql"]
    for address in (*(server.url + path for path in paths), Path("report.html").absolute().as_uri()):
        page.goto(address)
        if address.endswith("/sql"):
            page.get_by_label("SQL").fill(f'SELECT task AS "{SHOWN}", tool FROM runs')
            page.keyboard.press("Control+Enter")
            expect(page.locator("#result td")).to_have_count(4)
        text = page.locator("body").text_content()
        assert "<img" in text or "</script>" in text, address
        assert not {"\x1b", "\u202e"} & set(page.content()), address
        assert page.locator("img, body script, [onerror]").count() == 0, address


def test_back_returns_to_what_was_shown(page, expect, demo_site):
    page.goto(demo_site.url + "/sql")
    page.locator("textarea").fill("SELECT run_id FROM runs WHERE kind = 'error_as_data'")
    page.keyboard.press("Control+Enter")
    page.locator("#result a").click()
    expect(page.locator("#answer .chosen")).to_have_text("£1,495.00")
    page.locator("#answer .claim", has_text="PO-2041").click()
    page.keyboard.press("w")
    expect(page.locator("#path a:focus")).to_have_count(1)
    page.go_back()
    expect(page.locator("#answer .chosen")).to_have_text("£1,495.00")
    expect(page.locator(".step[open]")).to_have_count(0)
    page.go_back()
    expect(page.locator("#result a")).to_have_count(1)
