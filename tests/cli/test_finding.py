"""From what a customer says to the run."""

import json

import pytest

import otel_promises as promises
from tests.support.chats import PRICED
from tests.support.commands import json_lines, query, run
from tests.support.conversations import REFUND, converse, two_customers
from tests.support.traces import only, saved


@pytest.fixture
def store():
    run("import", saved(two_customers()))


def found(*options):
    return sorted(int(row["run_id"][:4]) for row in json_lines("runs", *options))


FILTERS = [
    (("--user", "cus_1001"), [1, 2, 3, 4]),
    (("--user", "cus_2002"), [5]),
    (("--user", "cus_100"), []),
    (("--conversation", "42"), [5]),
    (("--model", "gpt-4o"), [5]),
    (("--model", "GPT-4o-mini"), [1, 2, 3, 4]),
    (("--model", "gpt-4o-mini-2024-07-18"), [1, 2, 3, 4]),
    (("--model", "gpt.4o"), []),
    (("--attribute", "tenant.id=acme"), [1, 2, 3, 4]),
    (("--attribute", "tenant.id=acm"), []),
    (("--attribute", "tenant.id"), [1, 2, 3, 4]),
    (("--attribute", "retries=2", "--attribute", "tags=vip"), [1, 2, 3, 4]),
    (("--attribute", "retries=2", "--attribute", "tags=us"), []),
    (("--attribute", "metadata.plan.tier=gold"), [5]),
    (("--attribute", "deployment.environment.name=prod"), [5]),
    (("--attribute", "$.a[\"'~/=x"), []),
    # A turn is not listed for what it only repeats, and may still be found with the help of it.
    (("--search", "1495.50"), [3]),
    (("--search", "last order week"), [3]),
    (("--search", "josé"), [2]),
    (("--search", "get_order"), [2, 5]),
    (("--search", '"refund of $1,495.50 within the week"'), [3]),
    (("--search", "“week the”"), []),
    (("--search", "helpdesk-eu 99.07"), [5]),
    (("--search", "you will get a refund of within the week shall i oak shelf"), [3]),
    (("--search", "you will get a refund of within the week shall i oak zebra"), []),
    (("--search", '(a+ \\ % _ "'), []),
    (("--user", "cus_1001", "--search", "oak", "--search", "welcome"), [4]),
]


def test_filters_choose_runs(store):
    assert [(options, found(*options)) for options, _ in FILTERS] == FILTERS
    assert json_lines("stats", "--user", "cus_1001")[0]["runs"] == 4


def test_words_of_a_turn_that_was_not_stored_lead_to_the_next_one():
    run("import", saved([span for span in two_customers() if not span.trace_id.startswith("0003")]))
    assert found("--search", "week") == [4]


@pytest.mark.parametrize(
    ("options", "cause"),
    [(("--attribute", "=x"), "KEY=VALUE"), (("--search", " ".join(map(str, range(201)))), "up to 200 words")],
)
def test_a_bad_filter_is_refused(store, options, cause):
    assert cause in run("runs", *options, status=2).stderr


def test_a_brief_turn_is_titled_by_its_conversation(store):
    rows = query("SELECT turn, title FROM runs WHERE user_id = 'cus_1001' ORDER BY turn")
    assert [row["title"] for row in rows] == [f"{REFUND} › Hi", REFUND, f"{REFUND} › yes", f"{REFUND} › thanks"]
    assert "#3 I want a refund" in run("runs").stdout


def test_with_no_conversation_id_the_title_comes_from_the_history():
    run("import", saved(converse(1, [(REFUND, None, "Are you sure?"), ("yes", None, "Noted.")])))
    assert [(row["turn"], row["title"]) for row in json_lines("runs")] == [(None, f"{REFUND} › yes"), (None, REFUND)]


def test_steps_of_earlier_turns_say_so(store):
    own = query("SELECT text FROM steps WHERE role = 'user' AND NOT inherited AND run_id < '0005' ORDER BY run_id")
    assert [row["text"] for row in own] == ["Hi", REFUND, "yes", "thanks"]
    assert query("SELECT count(*) AS n FROM steps WHERE tool = 'get_order' AND NOT inherited") == [{"n": 2}]


def test_diagnose_show_and_export_take_a_conversation(store):
    name = "conversation:chat/7"
    assert [diagnosis.run_id[:4] for diagnosis in promises.diagnose(name)] == ["0001", "0002", "0003", "0004"]
    assert "Turn 3 of 4: yes\nGROUNDED" in run("diagnose", name).stdout
    shown = run("show", name).stdout
    assert (shown.count("Turn "), shown.count("Shall I refund")) == (4, 1)
    assert promises.diagnose("42")[0].run_id.startswith("0005")
    run("export", "chat.json", name)
    assert len(promises.diagnose("chat.json")) == 4
    assert "nor a conversation" in run("show", "conversation:8", status=2).stderr


@pytest.mark.parametrize(
    "attributes",
    [
        {"user.id": "7", "gen_ai.conversation.id": "c"},
        {"langfuse.user.id": 7, "langfuse.session.id": "c"},
        {"traceloop.association.properties.user_id": "7", "traceloop.association.properties.thread_id": "c"},
        {"ai.telemetry.metadata.userId": "7", "session.id": "c", "user.id": ""},
        {"mlflow.trace.user": '"7"', "mlflow.trace.session": '"c"'},
        {"llm.invocation_parameters": '{"user": "7", "metadata": {"session_id": "c"}}'},
    ],
)
def test_each_framework_has_its_own_names(attributes):
    found = only(converse(1, [("Hi", None, "Hello.")], root=attributes)).run
    assert (found.user_id, found.conversation_id) == ("7", "c")


def test_a_transcripts_own_fields_count():
    fields = {"user_id": "u1", "metadata": {"conversation_id": "c1", "region": "eu"}}
    run("import", "-", stdin=json.dumps({"messages": PRICED, **fields}))
    assert len(json_lines("runs", "--user", "u1", "--conversation", "c1", "--attribute", "metadata.region=eu")) == 1


def test_a_recorded_run_can_name_its_user(handle):
    for user in ("u1", "u2"):
        with promises.record("shop", task="Hello?", user_id=user) as recording:
            recording.answer("Hello.")
    handle.flush()
    assert [row["run_id"] for row in json_lines("runs", "--user", "u2")] == [recording.run_id]
