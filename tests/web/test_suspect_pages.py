import json

from tests.support.chats import OPEN_CALL, OPEN_VALUE, SUMMED
from tests.support.commands import run
from tests.support.servers import serving


def test_from_the_causes_to_a_lead_and_from_the_list_to_a_scope(page, expect):
    runs = {"value": OPEN_VALUE, "call": OPEN_CALL, "summed": SUMMED}
    run("import", "-", stdin="\n".join(json.dumps({"id": id_, "messages": m}) for id_, m in runs.items()))

    def colour(selector):
        return page.locator(selector).first.evaluate("element => getComputedStyle(element).color")

    with serving() as server:
        page.goto(server.url + "/causes")
        expect(page.locator("h1")).to_contain_text("2 suspect")
        expect(page.locator(".chart .suspect")).to_have_count(1)
        page.locator(".leads").get_by_role("link", name="list_orders").click()
        expect(page.locator("h1")).to_have_text("1 run")
        page.locator("tr", has_text="open call").get_by_role("link").click()
        expect(page.locator("h1")).to_contain_text("At step 4 the agent went on after a call that did not deliver.")
        expect(page.locator(".headline")).to_contain_text("a lead, not a finding of fault")
        expect(page.locator(".pair .undelivered")).to_contain_text(["has_more"])
        expect(page.locator("#path .tag")).to_contain_text(["open", "did not deliver"])

        page.goto(server.url + "/runs/value")
        expect(page.locator("#answer .claim.suspect.chosen")).to_contain_text("12")
        page.goto(server.url + "/compare?run=value&run=summed")
        expect(page.locator("td.suspect")).to_contain_text("Delivery takes 12 days.")

        page.goto(server.url)
        page.locator("tr", has_text="1 traced, 1 unread").get_by_role("link").click()
        expect(page.locator("h1")).to_contain_text("1 value traced, 1 sentence not read.")
        expect(page.locator("#answer .unread")).to_have_text(["Our customers love these shelves."])
        expect(page.locator("#path .formula")).to_contain_text("62.15")
        expect(page.locator("#path .rule").first).not_to_be_empty()
        for scheme in ("light", "dark"):
            page.emulate_media(color_scheme=scheme)
            assert colour("#answer .unread") != colour("#answer")
