"""The page of one run, in a browser."""

import json
import re

import pytest

from tests.support.chats import PRICE, PRICED, RESTOCK, call, chat, user
from tests.support.commands import run
from tests.support.servers import serving

ASKED = "What does the oak shelf cost?"
SHELF = {"item": "oak shelf", "sku": "OS-1042", "unit_price": 74.75, "note": 'Oiled.\nSold as "Classic".'}
INNER = json.dumps(SHELF, indent=2)
MCP_RESULTS = {
    "blocks": {"content": [{"type": "text", "text": INNER}], "isError": False},
    "listed": {"result": [INNER]},
    "twice": json.dumps(INNER),
    "prose": [{"type": "text", "text": 'Found "oak shelf":\nprice: 74.75\nOiled.\nSold as "Classic".'}],
    "printed": f"content=[TextContent(type='text', text={INNER!r})] isError=False",
    "cut": f"content=[TextContent(type='text', text={json.dumps({'text': INNER})!r}"[:-7],
}
WAITING = "Thank you for waiting.\n" * 80
RUNS = {
    "restock": RESTOCK,
    "shop/long": chat(ASKED, PRICE, WAITING + "It costs £47.25."),
    "weekly/report": PRICED,
    "chat": chat(
        "I have a long story to tell. " * 20,
        call("get_price", {"item": "oak shelf", "about": "Oak. " * 300, "unit_price": 74.75, "care": "Oil. " * 300}),
        f"{WAITING}{'Well, ' * 50}the oak shelf costs £47.25{', well' * 50}.\n{WAITING}",
        user("Thanks."),
        WAITING,
    ),
    "stale": chat(
        "Raise the oak shelf's price to 79.50, then quote me one.",
        PRICE,
        call("set_price", {"item": "oak shelf", "unit_price": 79.5}, item="oak shelf", unit_price=79.5),
        "The oak shelf costs £74.75.",
    ),
    "product": chat("What do 12 oak shelves cost?", PRICE, "12 oak shelves at £74.75 each come to £879.00."),
    "echo": chat(
        "What do 12 oak shelves cost?",
        PRICE,
        call("multiply", {"quantity": 12, "unit_price": 47.25, "total": 567.0}, quantity=12, unit_price=47.25),
        "12 oak shelves cost £567.00.",
    ),
    "counted": chat(
        "How many orders?", call("list_orders", [{"id": "SO-7731"}, {"id": "SO-7790"}]), "You have 2 orders."
    ),
    "escaped": chat("How many shelves?", call("get_stock", {"error": "Größe not found"}), "We have 0 in stock."),
    "code": chat(ASKED, call("get_price", SHELF), "**Its code is `OS-1042`**. Run:\n```sh\nls **/a**\n```\nA ` stays."),
    **{name: chat(ASKED, call("get_price", result), "It costs £74.75.") for name, result in MCP_RESULTS.items()},
}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    store = tmp_path_factory.mktemp("runs") / "store"
    run("import", "-", "--store", store, stdin="\n".join(json.dumps({"id": k, "messages": m}) for k, m in RUNS.items()))
    with serving("--store", store) as server:
        server.get("/")
        yield server


def test_a_step_on_a_claims_path_keeps_the_claim_after_a_reload_and_after_back(page, expect, site):
    def check():
        expect(page.locator("#answer .chosen")).to_have_text("20")
        expect(page.locator(f"#step-{number} .lit").first).to_be_in_viewport()

    page.goto(site.url + "/runs/restock")
    page.locator("#answer").get_by_role("link", name="20").click()
    step = page.locator("#path .where a").last
    number = step.text_content().split()[1]
    step.click()
    check()
    page.reload()
    check()
    page.locator(f"#step-{number}").get_by_role("link", name="raw attributes").click()
    page.go_back()
    check()
    page.locator("#answer .claim", has_text="£1,495.00").click()
    page.go_back()
    check()


def test_a_source_in_the_graph_is_highlighted_in_its_step(page, expect, site):
    page.goto(site.url + "/runs/restock")
    for words in ("74.75", "Error: item not found"):
        page.locator("#graph .node[href^='#step']", has_text=words).click()
        expect(page.locator(".step mark.chosen")).to_have_text(words)
        expect(page.locator(".step mark.chosen")).to_be_in_viewport()
    page.reload()
    expect(page.locator(".step mark.lit")).to_have_text(["Error: item not found"])


@pytest.mark.parametrize(("name", "words"), [("counted", "["), ("escaped", "Größe not found")])
def test_a_source_that_is_spelled_otherwise_in_its_step_is_highlighted_too(page, expect, site, name, words):
    page.goto(f"{site.url}/runs/{name}")
    page.locator("#graph .node[href='#step-3']").first.click()
    expect(page.locator("#step-3 mark.chosen")).to_contain_text(words)


def test_a_supported_action_is_not_drawn_around_a_wrong_value(page, expect, site):
    page.goto(site.url + "/runs/restock")
    expect(page.locator("#answer .claim")).to_have_text(["I ordered", "20", "£1,495.00"])


def test_the_fault_and_its_fix_are_on_the_first_screen_of_a_long_chat(page, expect, site):
    page.set_viewport_size({"width": 1280, "height": 800})
    page.goto(site.url + "/runs/chat")
    expect(page.locator(".fault mark")).to_have_text(["74.75", "£47.25"])
    for part in (*page.locator(".fault mark").all(), page.locator(".fix")):
        expect(part).to_be_in_viewport(ratio=0.99)


def test_a_long_answer_opens_on_its_wrong_claim(page, expect, site):
    page.goto(site.url + "/runs/shop/long")
    page.locator("#answer").scroll_into_view_if_needed()
    expect(page.locator("#answer .chosen")).to_be_in_viewport()


def test_in_a_narrow_window_the_chosen_claim_stays_above_its_path(page, site):
    def check():
        claim, sheet = page.locator("a.claim.chosen").first.bounding_box(), page.locator("#trail").bounding_box()
        assert 0 <= claim["y"] <= sheet["y"] - claim["height"]

    page.set_viewport_size({"width": 390, "height": 700})
    page.goto(site.url + "/runs/restock")
    for _ in range(8):
        page.keyboard.press("n")
        check()
    page.keyboard.press("Escape")
    page.locator("#answer").evaluate("answer => answer.scrollIntoView({block: 'end'})")
    page.locator("#answer .claim").last.click()
    check()


def test_a_stale_value_stands_beside_the_one_that_replaced_it(page, expect, site):
    page.goto(site.url + "/runs/stale")
    expect(page.locator(".pair mark")).to_have_text(["74.75", "79.5", "£74.75"])
    expect(page.locator(".pair .label")).to_contain_text(["old value", "step 5 · set_price gave the new value"])


def test_a_quantity_that_is_echoed_beside_a_wrong_price_is_supported(page, expect, site):
    page.goto(site.url + "/runs/echo")
    expect(page.locator("#answer .supported")).to_have_text(["12"])
    expect(page.locator("#answer .contaminated")).to_have_text(["£567.00"])


def test_a_wrong_product_shows_its_operands_and_the_right_result(page, expect, site):
    page.goto(site.url + "/runs/product")
    assert sorted(page.locator(".operands b").all_text_contents()) == ["12", "74.75"]
    expect(page.locator(".operands")).to_contain_text("step 3 · get_price")
    expect(page.locator(".pair")).to_contain_text("is 897")


@pytest.mark.parametrize("name", MCP_RESULTS)
def test_json_inside_a_string_is_shown_without_escapes(page, expect, site, name):
    page.goto(f"{site.url}/runs/{name}#step-3")
    expect(page.locator("#step-3 mark.lit")).to_contain_text("74.75")
    shown = page.locator("#step-3 .body > div").inner_text()
    assert "\\" not in shown
    assert re.search(r'Oiled.\n *Sold as "Classic".', shown)


def test_backticks_are_drawn_as_code(page, expect, site):
    page.goto(site.url + "/runs/code")
    expect(page.locator("#answer strong code .claim.supported")).to_have_text("OS-1042")
    expect(page.locator("#answer .fenced")).to_have_text("ls **/a**")
    assert page.locator("#answer").inner_text().count("`") == 1


def test_an_address_that_names_no_claim_or_step_says_so(page, expect, site):
    page.goto(site.url + "/runs/restock/#c999")
    expect(page.get_by_role("alert")).to_have_text("This run has no claim c999.")
    expect(page.locator(".chosen")).to_have_count(0)
    page.evaluate("location.hash = 'step-99'")
    expect(page.get_by_role("alert")).to_have_text("This run has no step 99.")
    page.locator("#answer .claim").first.click()
    expect(page.get_by_role("alert")).to_have_count(0)


@pytest.mark.parametrize(
    ("path", "shown"),
    [
        ("/runs/shop/long/", "Poisoned run"),
        ("/runs/shop%2Flong", "Poisoned run"),
        ("/runs/shop/long/report", "A report by version"),
        ("/runs/shop/long/steps/3/", "Step 3 of run"),
        ("/runs/shop/long/steps/4/text", "It costs £47.25."),
        ("/runs/weekly/report", "Download report"),
        ("/runs/?q=restock", "1 run<"),
        ("/causes/", "Poisoned rate"),
        ("//sql//", "Examples"),
    ],
)
def test_an_address_may_end_in_a_slash_and_an_id_may_hold_one(site, path, shown):
    reply = site.get(path)
    assert (reply.status_code, shown in reply.text) == (200, True)


def test_a_source_among_a_calls_arguments_is_marked_there(page, expect, site):
    page.goto(site.url + "/runs/restock")
    page.locator("#graph .node[href='#step-5']", has_text="oak shelf").click()
    expect(page.locator("#step-5 mark.chosen")).to_have_text("oak shelf")
