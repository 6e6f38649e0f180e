"""A suspect run, and a grounded run's scope, through each command and gate."""

import json
import subprocess
import sys
from importlib import resources
from pathlib import Path

import jsonschema
import pytest

import otel_promises as promises
from otel_promises._formats import otlp_proto
from tests.support.chats import OPEN_CALL, OPEN_VALUE, PRICE, PRICED, SUMMED, call, chat, user
from tests.support.commands import json_lines, query, run
from tests.support.otlp_endpoints import http_endpoint
from tests.support.traces import priced, saved

UNTRACED = chat("What does the oak shelf cost?", PRICE, "Delivery takes 12 days.")


def transcripts(**runs):
    Path("runs.jsonl").write_text("\n".join(json.dumps({"id": id_, "messages": m}) for id_, m in runs.items()))
    return "runs.jsonl"


@pytest.fixture
def stored():
    run("import", transcripts(value=OPEN_VALUE, call=OPEN_CALL, summed=SUMMED))


def test_the_terminal_gives_the_step_and_what_is_open(stored):
    assert run("diagnose", "value").stdout.startswith(
        "SUSPECT at step 4: the agent gave a value that is not accounted for"
    )
    screen = run("diagnose", "call").stdout
    assert screen.startswith("SUSPECT at step 4: the agent went on after a call that did not deliver")
    assert "Step 3: list_orders said" in screen
    assert [line[:5] for line in run("show", "call").stdout.splitlines() if line[1:4] == "   " and line[0] != " "] == [
        "?   3",
        ">   4",
    ]
    assert "A is suspect at step 4 (open value); B is grounded" in run("diff", "value", "summed").stdout
    assert "suspect at step 4" in run("promises", "value").stdout
    assert [(review["poisoned_step"], review["suspect_step"]) for review in json_lines("promises", "call")] == [
        (None, 4)
    ]


def test_grounded_comes_with_its_scope_and_a_sum_with_its_formula(stored):
    screen = run("diagnose", "summed").stdout
    assert screen.startswith("GROUNDED: 1 value traced, 1 sentence not read\n")
    (row,) = query(
        "SELECT formula, reason, traced_claims, unread_sentences "
        "FROM runs JOIN claims USING (run_id) WHERE label = 'summed'"
    )
    assert (row["traced_claims"], row["unread_sentences"]) == (1, 1)
    assert row["reason"]
    assert "62.15" in row["formula"]
    assert row["formula"] in screen


def test_the_json_fits_the_schema_and_the_schema_names_each_field(stored):
    schema = json.loads(resources.files("otel_promises").joinpath("diagnosis.schema.json").read_text())
    (line,) = json_lines("diagnose", "call")
    jsonschema.validate(line, schema)
    lead = schema["properties"]["suspects"]["items"]["allOf"][1]["properties"] | schema["$defs"]["step"]["properties"]
    assert set(line["suspects"][0]) == set(lead)
    assert set(line["claims"][0]) == set(schema["$defs"]["claim"]["properties"])
    assert set(line["coverage"]) == set(schema["properties"]["coverage"]["properties"])


@pytest.mark.parametrize(("name", "tool"), [("value", None), ("call", "list_orders")])
def test_sql_agrees_with_diagnose(stored, name, tool):
    (diagnosis,) = promises.diagnose(name)
    lead = diagnosis.suspects[0]

    def rows(sql):
        return promises.connect().execute(sql, [diagnosis.run_id]).fetchall()

    columns = "open, suspect_step, suspect_why, suspect_tool, kind, poisoned_step, tool"
    assert rows(f"SELECT {columns} FROM runs WHERE run_id = ?") == [(name, lead.step, lead.why, tool, None, None, None)]
    assert rows("SELECT step FROM steps WHERE suspect AND run_id = ?") == [(lead.step,)]
    *others, last = rows("SELECT suspect, poisoned, step, claim_id, open FROM walk_back(?)")
    assert last == (True, False, lead.step, lead.claim_id, name)
    assert not any(suspect or poisoned for suspect, poisoned, *_ in others)


def test_lists_and_stats_count_leads_apart_from_faults(stored):
    assert {row["label"] for row in json_lines("runs", "--verdict", "suspect")} == {"value", "call"}
    assert [row["label"] for row in json_lines("runs", "--open", "call")] == ["call"]
    assert {row["label"] for row in json_lines("runs", "--sample", 2)} == {"value", "call"}
    assert "open value" in run("runs").stdout
    (stats,) = json_lines("stats")
    assert [(row["open"], row["tool"]) for row in stats["open_items"]] == [("call", "list_orders"), ("value", None)]
    assert (stats["causes"], stats["step_accuracy"]["steps"]) == ([], 2)
    assert "leads, not faults" in run("stats").stdout


def test_a_published_lead_is_no_error_and_has_no_score():
    trace, bodies = priced("It costs £74.75. Delivery takes 12 days."), []
    with http_endpoint(bodies) as url:
        run("publish", saved(trace.spans), "--endpoint", url)
    (span,) = otlp_proto.read(bodies[0])
    assert (span.name, span.status, span.parent_span_id) == ("assess suspect", "unset", trace.spans[-1].span_id)
    expected = {"otel_promises.open": "value", "otel_promises.traced_claims": 1, "promise.outcome": "unknown"}
    assert expected.items() <= span.attributes.items()
    assert "12" in span.attributes["gen_ai.evaluation.explanation"]
    assert "gen_ai.evaluation.score.value" not in span.attributes


@pytest.mark.parametrize(
    ("messages", "options", "status", "said"),
    [
        (OPEN_VALUE, "", 0, "--suspect fail refuses it"),
        (OPEN_VALUE, "--suspect fail", 1, "SUSPECT at step 4"),
        (OPEN_VALUE, "--undecidable fail", 0, "1 suspect, allowed"),
        (UNTRACED, "--undecidable fail", 1, "1 suspect, with too little traced"),
        (OPEN_VALUE, "--min grounded=1", 0, "it is 100.0%, counting 1 suspect run"),
        (UNTRACED, "--min grounded=1", 1, "it is 50.0%"),
        (OPEN_VALUE, "--max suspect=49%", 1, "it is 50.0%"),
        (OPEN_VALUE, "--suspect fail --max suspect=50%", 0, "1 suspect, allowed"),
        (OPEN_VALUE, "--suspect fail --max suspect=50% --min grounded=1", 1, "at least 100.0%: it is 50.0%"),
    ],
)
def test_check(messages, options, status, said):
    assert said in run("check", transcripts(good=PRICED, open=messages), *options.split(), status=status).output


def test_a_baseline_excuses_only_the_open_items_in_it():
    strict = ("--suspect", "fail", "--baseline", "known.json")
    assert "suspect, in the baseline" in run("check", transcripts(a=OPEN_VALUE), *strict, "--update-baseline").stderr
    run("check", transcripts(a=OPEN_CALL), *strict, status=1)


@pytest.mark.parametrize(
    ("messages", "words", "mended"),
    [
        (OPEN_VALUE, "Delivery takes 12 days", "It costs $74.75."),
        (
            OPEN_CALL,
            "step 1 (list_orders)",
            "The first page has 2 orders. There are more pages, which I did not fetch.",
        ),
    ],
)
def test_verify_warns_or_when_strict_corrects(messages, words, mended):
    draft, before = messages[-1]["content"], messages[:-1]
    lenient = promises.verify(draft, messages=before)
    assert (lenient.ok, lenient.correction, lenient.diagnosis.verdict) == (True, None, "suspect")
    assert words in lenient.warning
    strict = promises.verify(draft, messages=before, strict=True)
    assert (strict.ok, strict.retry, strict.warning) == (False, True, None)
    assert strict.correction.count(words) == 1
    assert promises.verify(mended, messages=[*messages, user(strict.correction)], strict=True).ok


def test_strict_verify_brings_up_an_earlier_message_once():
    before = chat("What does it cost?", PRICE, call("get_stock", {"in_stock": 14}, "Delivery takes 12 days."))
    first = promises.verify("It costs $74.75.", messages=before, strict=True)
    assert "Earlier:" in first.correction
    after = [*before, {"role": "assistant", "content": "It costs $74.75."}, user(first.correction)]
    assert promises.verify("It costs $74.75.", messages=after, strict=True).ok


def test_strict_verify_call_refuses_only_what_the_call_rests_on():
    messages = [*OPEN_VALUE, user("Note that on my order, SO-7731.")]

    def check(strict, **arguments):
        return promises.verify_call(
            "update_order", {"order_id": "SO-7731"} | arguments, messages=messages, strict=strict
        )

    assert check(True, unit_price=74.75).ok
    assert check(False, delivery_days=12).ok
    assert "Delivery takes 12 days" in check(True, delivery_days=12).correction


TESTS = """
import otel_promises as promises

def agent(answer="It costs $74.75. Delivery takes 12 days."):
    with promises.record("shop", task="What does it cost?") as run:
        promises.tool(name="get_price")(lambda: {"unit_price": 74.75})()
        run.answer(answer)

def test_allowed(agent_runs): agent()
def test_untraced(agent_runs): agent("Delivery takes 12 days.")
def test_strict(agent_runs):
    agent_runs.strict = True
    agent()
def test_strict_once(agent_runs):
    agent()
    agent_runs.assert_grounded(strict=True, allow_undecidable=True)
"""


def test_the_fixture_lists_a_suspect_run_or_when_strict_fails():
    Path("test_agent.py").write_text(TESTS)
    out = subprocess.run([sys.executable, "-m", "pytest", "test_agent.py"], capture_output=True, text=True).stdout
    failed = [line.split()[1].partition("::")[2] for line in out.splitlines() if line.startswith("FAILED")]
    assert failed == ["test_untraced", "test_strict", "test_strict_once"]
    assert "test_agent.py::test_allowed: step " in out.partition("suspect agent runs, allowed")[2]
