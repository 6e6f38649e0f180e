import json

from tests.support.chats import PRICED
from tests.support.commands import query, run
from tests.support.servers import serving


def test_a_run_is_labelled_and_unlabelled_on_its_page(page, expect):
    run("import", "-", stdin=json.dumps({"id": "priced", "messages": PRICED}))
    with serving() as server:
        page.goto(f"{server.url}/runs/priced")
        page.get_by_label("Note").fill("<b>That is last year's price.</b>")
        page.get_by_label("The wrong value or words").fill("74.57")
        page.get_by_role("button", name="Label wrong").click()
        expect(page.get_by_text("step 4 does not hold")).to_be_visible()
        page.go_back()
        page.get_by_label("Note").fill("<b>That is last year's price.</b>")
        page.get_by_label("The wrong value or words").fill("74.75")
        page.get_by_label("Your name").fill("Support")
        page.get_by_label("Kind of fault").select_option("stale_value")
        page.get_by_role("button", name="Label wrong").click()
        expect(page.get_by_text("Support labelled this run wrong.")).to_be_visible()
        expect(page.locator(".headline")).to_contain_text("<b>That is last year's price.</b>")
        assert query("SELECT kind, poisoned_step FROM runs") == [{"kind": "stale_value", "poisoned_step": 4}]
        page.get_by_role("button", name="Label sound").click()
        expect(page.get_by_text("someone labelled this run sound.")).to_be_visible()
        page.get_by_role("button", name="Undo").click()
        expect(page.get_by_text("Support labelled this run wrong.")).to_be_visible()
