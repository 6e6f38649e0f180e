import json
from datetime import UTC, datetime

import duckdb
import pytest
from genai_prices import Usage, calc_price

import otel_promises as promises
from otel_promises._model.settings import Settings
from otel_promises._model.span import Origin
from otel_promises._store import sandbox
from otel_promises._store.cache import analyses
from otel_promises._store.store import Store
from otel_promises._usage import parse_usage
from tests.support.chats import PRICED
from tests.support.commands import query, run
from tests.support.conversations import REFUND, two_customers
from tests.support.traces import PRICE, Trace, asks, saved


def rows(sql):
    return promises.connect().execute(sql).fetchall()


def used(model, prompt, reply=100, cached=None, written=None, provider=None, **more):
    given = {"gen_ai.request.model": model, "gen_ai.provider.name": provider}
    given |= {"gen_ai.usage.input_tokens": prompt, "gen_ai.usage.output_tokens": reply}
    given |= {"gen_ai.usage.cache_read.input_tokens": cached, "gen_ai.usage.cache_creation.input_tokens": written}
    return {key: value for key, value in given.items() if value is not None} | more


def store_calls(*calls):
    traces = [Trace(number=number) for number in range(1, len(calls) + 1)]
    for trace, (attributes, time) in zip(traces, calls, strict=True):
        start_ns = int(time.timestamp()) * 10**9
        trace.change(trace.model("Hello."), attributes=attributes, start_ns=start_ns, end_ns=start_ns + 10**6)
    run("import", saved([span for trace in traces for span in trace.spans]))


NOON = datetime(2025, 6, 1, 12, tzinfo=UTC)


def test_a_cost_from_the_list_is_what_the_library_works_out_for_that_call():
    calls = [
        ("gpt-4o-mini-2024-07-18", 5000, 4000, None, "openai", NOON),
        ("claude-sonnet-4-5", 9000, 6000, 2000, "anthropic", NOON),
        # A long prompt has its own rate; a price was cut; a price depends on the hour.
        *(("gemini-2.5-pro", size, None, None, "google", NOON) for size in (200_000, 200_001)),
        *(("o3", 1000, None, None, "openai", NOON.replace(month=month)) for month in (6, 7)),
        *(("deepseek-chat", 1000, None, None, "deepseek", NOON.replace(hour=16, minute=m)) for m in (29, 31)),
    ]
    store_calls(*((used(model, size, 100, read, written, by), time) for model, size, read, written, by, time in calls))
    expected = [
        float(
            calc_price(
                Usage(input_tokens=size, output_tokens=100, cache_read_tokens=read, cache_write_tokens=written),
                model,
                provider_id=by,
                genai_request_timestamp=time,
            ).total_price
        )
        for model, size, read, written, by, time in calls
    ]
    assert len(set(expected)) == len(calls)
    assert [cost for (cost,) in rows("SELECT cost FROM model_calls ORDER BY run_id")] == pytest.approx(expected)


def test_the_spans_own_cost_comes_first_and_an_unknown_model_has_none():
    store_calls(
        (used("gpt-4o", 10, **{"llm.cost.total": 0.5}), NOON),
        (used("gpt-4o", 10, **{"gen_ai.usage.cost": 0}), NOON),
        (used("anthropic/claude-sonnet-4-5", 10, provider="openai"), NOON),
        (used("our-own-7b", 10), NOON),
        (used("gpt-4o", "many", float("inf")), NOON),
    )
    assert rows("SELECT cost_source, cost = 0.5, input_tokens FROM model_calls ORDER BY run_id") == [
        ("span", True, 10),
        ("price_list", False, 10),
        ("price_list", False, 10),
        (None, None, 10),
        (None, None, None),
    ]


def test_costs_are_the_same_in_the_command_the_console_and_an_export():
    run("import", saved(two_customers()))
    run("export", "all.duckdb")
    sql = "SELECT round(sum(cost), 6) AS cost FROM Conversations"
    ((cost,),) = rows(sql)
    assert cost == pytest.approx(5 * (1000 * 0.15 + 50 * 0.6) / 1e6 + 2 * (1000 * 2.5 + 50 * 10) / 1e6)
    assert query(sql) == [{"cost": cost}]
    assert sandbox.query(analyses.open_analyzed(Store(), Settings()), sql).rows == [[str(cost)]]
    with duckdb.connect("all.duckdb", read_only=True) as exported:
        assert exported.execute(sql).fetchall() == [(cost,)]


def test_a_conversation_counts_each_call_once():
    run("import", saved(two_customers()))
    columns = "conversation_id, title, user_id, turns, poisoned_turns, model_calls, tool_calls, input_tokens"
    assert rows(f"SELECT {columns}, first_poisoned_run_id[:4] FROM conversations ORDER BY start_time") == [
        ("chat/7", REFUND, "cus_1001", 4, 0, 5, 1, 5000, None),
        ("42", "What does the oak shelf cost?", "cus_2002", 1, 1, 2, 1, 2000, "0005"),
    ]


def test_a_call_that_two_instrumentations_record_counts_once_and_retries_count_each():
    trace, client = Trace(), Origin({}, "client")
    outer = trace.model(asks("a", "get_price"), lasts_ns=5 * 10**6)
    trace.change(outer, attributes=used("gpt-4o", 70))
    chat = {"gen_ai.operation.name": "chat"}
    trace.add("chat", chat, outer, origin=client, status="error", status_message="429")
    trace.add("chat", chat | used("gpt-4o", 70), outer, origin=client)
    trace.tool("a", "get_price", PRICE)
    outer = trace.model("It costs £74.75.")
    trace.add("chat", chat | used("gpt-4o", 90, cached=60), outer, origin=client)
    run("import", saved(trace.spans))
    assert rows("SELECT step, model, input_tokens, cached_tokens, error FROM model_calls ORDER BY start_time") == [
        (2, "gpt-4o", None, None, "429"),
        (2, "gpt-4o", 70, None, None),
        (4, "gpt-4o", 90, 60, None),
    ]


def test_an_agents_total_stands_in_only_for_counts_that_are_missing():
    trace = Trace()
    trace.change(trace.root, attributes=used(None, 1001, 30))
    trace.change(trace.model("One."), attributes=used("gpt-4o", 100, 10))
    trace.model("Two.")
    trace.model("Three.")
    remote = Trace(number=2)
    remote.change(remote.root, attributes=used("gpt-4o", 7, 3))
    run("import", saved([*trace.spans, *remote.spans]))
    found = rows("SELECT input_tokens, output_tokens, tokens_estimated FROM model_calls ORDER BY start_time")
    assert found == [(100, 10, False), (450, 10, True), (451, 10, True), (7, 3, False)]


def test_a_tool_call_has_its_outcome_and_only_its_own_duration():
    trace = Trace()
    trace.looks_up("Error: timeout", lasts_ns=250_000)
    unrecorded = trace.looks_up(PRICE)
    trace.model(asks("last", "notify", to="ops"))
    run("import", saved([span for span in trace.spans if span is not unrecorded]))
    assert rows(
        "SELECT tool, arguments::JSON ->> 'item', outcome, recovered, duration_ms FROM tool_calls ORDER BY caller"
    ) == [
        ("get_price", "oak shelf", "failed", True, 0.25),
        ("get_price", "oak shelf", "ok", None, None),
        ("notify", None, "no_result", None, None),
    ]


def test_a_transcript_may_keep_each_replys_usage():
    usage = {"input_tokens": 50, "cache_read_input_tokens": 20, "output_tokens": 9}
    run("import", "-", stdin=json.dumps([*PRICED[:-1], PRICED[-1] | {"model": "claude-sonnet-4-5", "usage": usage}]))
    assert rows("SELECT input_tokens, cost > 0, duration_ms FROM model_calls ORDER BY step") == [
        (None, None, None),
        (70, True, None),
    ]


@pytest.mark.parametrize(
    "given",
    [
        {"prompt_tokens": 100, "completion_tokens": 30, "prompt_tokens_details": {"cached_tokens": 40}},
        {"input_tokens": "100", "output_tokens": "30", "input_token_details": {"cache_read": "40"}},
        {"promptTokenCount": 100, "candidatesTokenCount": 10, "thoughtsTokenCount": 20, "cachedContentTokenCount": 40},
        {"input": 60, "input_cached_tokens": 40, "output": 30, "total": 130},
    ],
)
def test_input_includes_the_cache_and_output_the_thinking(given):
    usage = parse_usage(given)
    assert (usage.input_tokens, usage.output_tokens, usage.cached_tokens) == (100, 30, 40)
