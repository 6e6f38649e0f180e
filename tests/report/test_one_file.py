import html
import json
import re
from pathlib import Path

import pytest

from benchmarks.speed.workload import long_run
from tests.support.chats import PRICED, RESTOCK, call, chat
from tests.support.commands import run
from tests.support.places import ROOT
from tests.support.traces import PRICE, Trace, saved

KEY, PASSWORD = "sk-" + "a1B2" * 8, "Tr0ub-4417!zebra"


def report(messages, *options):
    Path("chat.json").write_text(json.dumps(messages))
    run("diagnose", "chat.json", "--html", "report.html", *options)
    return Path("report.html").read_text()


def marked_sources(page):
    """Each with the text ahead of it."""
    found = re.findall(r'([^>]{0,90})<mark class="origin[^>]*>([^<]*)</mark>', page)
    return [(" ".join(html.unescape(ahead).split()), html.unescape(words)) for ahead, words in found]


@pytest.mark.parametrize(
    ("result", "ahead", "words"),
    [
        ([{"item": "pine desk", "price": 74.75}, {"item": "oak shelf", "price": 74.75}], 'shelf", "price":', "74.75"),
        ({"a.b": {"item": "oak shelf", "weight": 174.75, "price": 74.75}}, '"price":', "74.75"),
        ('{"item": "oak shelf", "price": 74.750}', '"price":', "74.750"),
        ("[{'item': 'desk', 'price': 74.75}, {'item': 'oak shelf', 'price': 74.75}]", "shelf', 'price':", "74.75"),
        ("item,stock,price\npine desk,3,74.75\noak shelf,14,74.75", "oak shelf,14,", "74.75"),
        ("desk 120.00\n74.75 is the price of the oak shelf", "120.00", "74.75"),
        ({"content": [{"type": "text", "text": json.dumps(PRICE)}], "isError": False}, 'price":', "74.75"),
        ("Delivery takes 174.75 hours. The oak shelf is priced at £74.75 today.", "priced at", "£74.75"),
    ],
)
def test_the_very_words_that_a_claim_came_from_are_marked(result, ahead, words):
    page = report(chat("What does the oak shelf cost?", call("get_prices", result), "The oak shelf costs £74.75."))
    assert [(before[-len(ahead) :], marked) for before, marked in marked_sources(page)] == [(ahead, words)]


def test_each_status_is_marked_in_the_answer_and_bold_is_kept():
    answer = "It costs **£74.75**. Its code is OS-99172, and it suits 3 rooms."
    page = report(chat("What does the oak shelf cost?", call("get_price", PRICE, item="oak shelf"), answer))
    said = re.search(r'id="answer">(.*?)</div>', page, re.S)[1]
    statuses = re.findall(r'class="claim (\w+) closes"[^>]*>([^<]*)', said)
    assert statuses == [("supported", "£74.75"), ("unsupported", "OS-99172"), ("unchecked", "3")]
    assert re.sub(r"<[^>]*>", "", said) == answer.replace("**", "")
    assert said.count("<strong>") == 1


def test_credentials_are_scrubbed_from_the_steps_the_excerpts_and_the_raw_attributes():
    trace = Trace(f"Use {PASSWORD} to get in, and tell me the price.")
    trace.looks_up({**PRICE, "password": PASSWORD}, extra={"http.request.header.authorization": f"Bearer {KEY}"})
    trace.model(f"I got in with {PASSWORD} and {KEY}. It costs £47.25.")
    screen = run("diagnose", saved(trace.spans), "--html", "report.html")
    page = Path("report.html").read_text()
    assert [part for part in ("a1B2", "Tr0ub", "zebra") if part in page] == []
    assert ("POISONED" in screen.stdout, "Poisoned run" in page, "[redacted:" in page) == (True, True, True)


def test_a_verdict_that_scrubbing_changes_is_pointed_out():
    page = report(chat("What is my key?", call("get_key", {"key_id": KEY}), f"Your key id is {KEY[:-1]}7."))
    assert "Before that, the run was poisoned at step 4 (fabricated)" in page


def test_a_long_run_with_a_large_result_makes_a_small_page_that_still_shows_the_source():
    messages = long_run(120, 600_000)
    page, reported = report(messages), messages[3]["content"].split()[1]
    assert len(page) < 1_000_000
    assert reported in [words for _, words in marked_sources(page)]
    assert "characters left out" in page


@pytest.mark.parametrize(
    "capture", sorted((ROOT / "tests" / "captures").glob("*_poisoned.*"))[::3], ids=lambda path: path.name
)
def test_a_real_trace_has_its_wrong_claim_marked(capture):
    run("import", capture)
    run("diagnose", "last", "--html", "report.html")
    assert '<mark class="unsupported">' in Path("report.html").read_text()


def test_several_runs_are_refused_and_no_other_file_is_replaced():
    Path("two.jsonl").write_text("".join(json.dumps({"messages": one}) + "\n" for one in (PRICED, RESTOCK)))
    assert "one run" in run("diagnose", "two.jsonl", "--html", "report.html", status=2).stderr
    report(PRICED)
    assert "Poisoned run" in report(RESTOCK, "--json")
    Path("index.html").write_text("<!doctype html><title>Mine</title>")
    run("diagnose", "--html", "index.html", "chat.json", status=2)
    assert "no report of ours" in run("diagnose", "--html", "two.jsonl", "chat.json", status=2).stderr
    assert Path("two.jsonl").read_text().startswith('{"messages"')


def test_a_report_on_one_claim_says_so_and_scrubs_what_was_asked_for():
    assert "Only the claims that hold “74.75” were followed" in report(RESTOCK, "--claim", "74.75")
    assert "a1B2" not in report(PRICED, "--claim", KEY)


def test_a_password_in_a_viewers_address_stays_out(monkeypatch):
    monkeypatch.setenv("OTEL_PROMISES_JAEGER_URL", "http://me:zebra@127.0.0.1:16686")
    trace = Trace()
    trace.model("Hello.")
    run("diagnose", saved(trace.spans), "--html", "report.html")
    assert 'href="http://127.0.0.1:16686/trace/' in Path("report.html").read_text()


def test_two_failures_that_one_step_took_for_data_are_both_misread():
    failed = [call(tool, "Error: timed out", item="oak shelf") for tool in ("get_stock", "get_price")]
    page = report(chat("Stock and price of the oak shelf?", *failed, "We have 0 in stock. The price is £0.00."))
    assert set(re.findall(r"(\w+) from step (\d)", page)) == {("misread", "3"), ("misread", "5")}


def test_a_table_and_a_heading_are_drawn_with_their_claims_marked():
    answer = "## Prices\n\n| Item | Price |\n|---|--:|\n| oak <b>shelf | **£74.75** |\n\n```\n# no heading\n```"
    page = report(chat("What does the oak shelf cost?", call("get_price", PRICE, item="oak shelf"), answer))
    said = re.sub(r'<span class="unread">(.*?)</span>', r"\1", page, flags=re.S)
    said = re.search(r'id="answer">(.*?)</div>', said, re.S)[1]
    assert re.findall(r'class="title">(.*?)</b>', said) == ["Prices"]
    cells = re.findall(r"<t[hd]>(.*?)</t[hd]>", said)
    assert [re.sub(r"<[^>]*>", "", cell).strip() for cell in cells] == ["Item", "Price", "oak &lt;b&gt;shelf", "£74.75"]
    assert 'class="claim supported closes"' in cells[-1]
    assert said.endswith('<code class="fenced"># no heading\n</code>')
