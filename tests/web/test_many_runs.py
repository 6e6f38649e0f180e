"""The list, the causes and a comparison, in a browser."""

import json
import re
from dataclasses import replace

from otel_promises._model.span import Origin
from otel_promises._store.store import Store
from tests.support.chats import PRICE, call, chat
from tests.support.commands import run
from tests.support.traces import priced


def store(chats):
    run("import", "-", stdin="\n".join(json.dumps({"id": name, "messages": one}) for name, one in chats.items()))


def test_ticks_last_across_pages_and_the_list_goes_on_updating(page, expect, server):
    Store().add(span for number in range(1, 53) for span in priced(number=number).spans)
    page.goto(server.url)
    page.locator(f"#tick-{priced(number=52).id}").check()
    page.get_by_role("link", name="Older").click()
    page.locator(f"#tick-{priced().id}").check()
    page.get_by_role("button", name="Compare").click()
    expect(page.locator(".compared th a")).to_have_text(["0034aaaaaaaa", "0001aaaaaaaa"])
    page.go_back()
    Store().add(priced(number=53).spans)
    expect(page.locator("h1")).to_have_text("53 runs")
    expect(page.locator(f"#tick-{priced().id}")).to_be_checked()
    page.get_by_role("button", name="Untick 2").click()
    expect(page.locator(".tick input:checked")).to_have_count(0)

    page.locator("td.time").first.select_text()
    expect(page.get_by_role("status")).to_have_text("Paused while text is selected.")
    page.evaluate("getSelection().empty()")
    expect(page.get_by_role("status", include_hidden=True)).to_be_empty()


def test_a_search_counts_every_word_a_phrase_and_a_service(page, expect, server):
    words = "one two three four five six seven eight nine ten eleven twelve"
    Store().add(priced(f"{words} walnut desk").spans)
    origin = Origin({"service.name": "back-office"}, "test")
    Store().add(replace(span, origin=origin) for span in priced(f"{words} desk, not walnut or cherry", 2).spans)
    page.goto(server.url)
    for search, numbers in ((f"{words} cherry", [2]), ('"walnut desk"', [1]), ("back-office", [2]), (words, [2, 1])):
        page.get_by_role("searchbox").fill(search)
        with page.expect_navigation():
            page.keyboard.press("Enter")
        expect(page.locator("td.time code")).to_have_text([f"000{number}aaaaaaaa" for number in numbers])


def test_every_tool_has_a_total_and_each_count_leads_to_that_many_runs(page, expect, server):
    def took_for_zero(tool):
        return chat("How many shelves?", call(tool, "Error: timed out", item="shelf"), "We have 0 in stock.")

    chats = {f"{letter}{n}": took_for_zero(f"get_stock_{letter}") for letter in "abcdefghijk" for n in range(2)}
    priced_at = call("get_stock_z", {"item": "oak shelf", "unit_price": 74.75}, item="oak shelf")
    chats["z"] = took_for_zero("get_stock_z")
    chats |= {f"z{n}": chat("What does the oak shelf cost?", priced_at, "It costs £47.25.") for n in range(2)}
    # A timeout that was made good is only noted, and is no warning.
    chats["retried"] = chat("Its price?", call("get_price", "Error: timed out", item="oak shelf"), PRICE, "£74.75.")
    store(chats)
    page.goto(server.url + "/causes")
    expect(page.locator("#tools tbody tr").first).to_have_text(re.compile(r"get_stock_z\s+3\s+0"))
    for table, tool in ((".causes", "get_stock_k"), ("#tools", "get_stock_k")):
        row = page.locator(f"{table} tr", has_text=tool)
        expect(row).to_be_hidden()
        page.locator(table).get_by_text("2 more tools").click()
        expect(row).to_be_visible()
    page.locator("#tools").get_by_role("link", name="3").click()
    expect(page.locator("h1")).to_have_text("3 runs")
    page.go_back()
    expect(page.locator("tr", has_text="timeout")).to_contain_text("23")
    page.get_by_role("link", name="timeout").click()
    expect(page.locator("h1")).to_have_text("23 runs")
    assert "24 runs" in server.get("/?finding=timeout").text


def test_a_comparison_names_a_call_that_failed_after_the_runs_parted(page, expect, server):
    failed = call("get_price", "Error: timed out", item="oak shelf")
    calls = {"a": [PRICE], "b": [call("get_hours", "9 to 5"), failed], "c": [call("delete_item", "Deleted."), failed]}
    store({name: chat("What does the oak shelf cost?", *made, "I have looked.") for name, made in calls.items()})
    page.goto(server.url + "/compare?run=a&run=b")
    expect(page.locator("h1")).to_contain_text("first differ in the result of get_price. data drift")
    page.goto(server.url + "/compare?run=a&run=c")
    expect(page.locator(".stages")).to_contain_text("differs results of the same calls")
    expect(page.locator("main")).to_contain_text("the result of get_price differs, at step 3 of A and step 5 of B")
