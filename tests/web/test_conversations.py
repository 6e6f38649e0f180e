import re

import pytest

from tests.support.commands import run
from tests.support.conversations import REFUND, two_customers
from tests.support.servers import http, serving
from tests.support.traces import saved


@pytest.fixture
def site():
    run("import", saved(two_customers()))
    with serving() as server:
        yield server


def test_the_list_takes_every_filter(site):
    expected = {
        "user=cus_1001": [4, 3, 2, 1],
        "conversation=42": [5],
        "model=gpt-4o": [5],
        "attribute=tenant.id%3Dacme&attribute=&attribute=tags%3Dus": [],
        "attribute=metadata.plan.tier%3Dgold": [5],
        "q=helpdesk-eu": [5, 4, 3, 2, 1],
        "q=%22within+the+week%22": [3],
        "q=you+will+get+a+refund+of+within+the+week+shall+i+oak+zebra": [],
    }
    listed = {query: list(map(int, re.findall(r'id="run-(\d{4})', site.get(f"/?{query}").text))) for query in expected}
    assert listed == expected
    assert "attribute=a&amp;attribute=b" in site.get("/?attribute=a&attribute=b&tool=x").text
    assert site.get("/causes?attribute=%3Dx").status_code == 400
    assert http.get(f"{site.url}/runs/42").headers["location"].startswith("/runs/0005")


def test_from_a_complaint_to_the_turn_and_its_neighbours(site, page, expect):
    page.goto(site.url)
    page.get_by_label("User", exact=True).fill("cus_1001")
    page.get_by_label("Search every step").fill("1495.50")
    page.get_by_label("Attribute").fill("tenant.id=acme")
    page.keyboard.press("Enter")
    page.wait_for_url("**/?q=1495.50&user=cus_1001&attribute=tenant.id%3Dacme")
    expect(page.locator("h1")).to_have_text("1 run")
    page.get_by_role("link", name=f"{REFUND} › yes").click()
    turns = page.get_by_role("navigation", name="Turns of this conversation")
    expect(turns).to_contain_text("Turn 3 of 4")
    turns.locator("[rel=prev]").click()
    expect(page.locator(".task")).to_have_text(REFUND)
    turns.get_by_role("link", name="conversation chat/7").click()
    expect(page.locator("h1")).to_have_text("4 runs")
    page.get_by_role("link", name="turn 3").click()
    expect(page.get_by_label("Conversation", exact=True)).to_have_value("chat/7")
