import os
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

import otel_promises as promises
from tests.support.commands import python, query, run
from tests.support.otlp_endpoints import grpc_endpoint, http_endpoint

ALL_FIVE_ACTS = """
    import otel_promises as promises

    promises.instrument()
    with promises.record("editor", task="Check the article.") as run:
        promises.tool(name="get_article")(lambda: {"words": 1840})()
        check = promises.offer("fact-check", by="reviewer", to="writer", body="verify every citation")
        check.accept(by="writer")
        check.refuse(by="intern", reason="out of scope")
        check.assess(kept=False, by="editor", criterion="each DOI resolves")
        check.withdraw(reason="format refused")
        run.answer("It has 1,840 words.")
"""


@pytest.mark.parametrize(("protocol", "endpoint"), [("http/protobuf", http_endpoint), ("grpc", grpc_endpoint)])
def test_all_five_acts_travel_by_otlp_and_come_back_by_sql(protocol, endpoint):
    bodies = []
    with endpoint(bodies) as address:
        settings = {"OTEL_EXPORTER_OTLP_ENDPOINT": address, "OTEL_EXPORTER_OTLP_PROTOCOL": protocol}
        python(ALL_FIVE_ACTS, env=os.environ | settings)
    assert list(Path().iterdir()) == []
    run("import", "-", stdin=b"".join(bodies))

    acts = query("SELECT act, promisee, coalesce(body, reason) AS said FROM promises WHERE NOT inferred ORDER BY time")
    assert [tuple(act.values()) for act in acts] == [
        ("offer", "writer", "verify every citation"),
        ("accept", "writer", None),
        ("refuse", "intern", "out of scope"),
        ("assess", "writer", None),
        ("withdraw", "writer", "format refused"),
    ]
    assert query("SELECT promiser, assessor, outcome, criterion FROM ledger") == [
        {"promiser": "reviewer", "assessor": "editor", "outcome": "broken", "criterion": "each DOI resolves"}
    ]
    assert query("SELECT list(name ORDER BY name) AS names FROM promises WHERE inferred") == [
        {"names": ["editor", "get_article"]}
    ]


def test_a_token_carries_a_promise_into_another_process(handle):
    offered = promises.offer("summary", by="writer", body="a private draft")
    code = (
        "import sys, otel_promises as p; p.instrument(store=sys.argv[2]); "
        "p.Promise.from_token(sys.argv[1]).accept(by='b')"
    )
    python(code, offered.token, ".otel-promises")
    handle.flush()
    offer, accept = query("SELECT trace_id, span_id, links FROM spans ORDER BY start_ns")
    assert accept["trace_id"] == offer["trace_id"]
    assert [link["span_id"] for link in accept["links"]] == [offer["span_id"]]
    assert query("SELECT DISTINCT promise_id FROM promises") == [{"promise_id": offered.id}]


def test_an_offer_records_its_expiry_and_what_it_replaces(handle):
    first = promises.offer("quote", by="seller", version="1", expires=datetime(2030, 1, 2, 3, tzinfo=UTC))
    promises.offer("quote", by="seller", version="2", supersedes=first, expires=timedelta(minutes=10))
    handle.flush()
    old, new = query("SELECT expires, supersedes FROM promises ORDER BY version")
    assert (old["expires"], new["supersedes"]) == ("2030-01-02T03:00:00Z", first.id)
    assert timedelta(0) < datetime.fromisoformat(new["expires"]) - datetime.now(UTC) <= timedelta(minutes=10)


@pytest.mark.parametrize("token", ["", "promise1.", "promise1.e30", None])
def test_a_bad_token_is_refused(token):
    with pytest.raises(promises.InputError, match="not a promise token"):
        promises.Promise.from_token(token)


def test_an_expiry_in_words_is_refused_by_name():
    with pytest.raises(TypeError, match="expires takes a timedelta"):
        promises.offer("quote", by="shop", expires="10m")


def test_only_what_means_kept_is_recorded_as_kept(handle, caplog):
    given = [True, 1, ["a hit"], 0, [], None, "no", "Yes.", "mostly", 0.2, len]
    promise = promises.offer("quote", by="seller")
    for kept in given[:6]:
        promise.assess(kept=kept, by="buyer")
    assert caplog.messages == []
    for kept in given[6:]:
        promise.assess(kept=kept, by="buyer")
    assert "It got a str, and recorded broken" in caplog.messages[0]
    handle.flush()
    rows = query("SELECT outcome FROM ledger JOIN spans USING (span_id) ORDER BY start_ns")
    expected = "kept kept kept broken broken unknown broken kept unknown unknown unknown"
    assert [row["outcome"] for row in rows] == expected.split()
