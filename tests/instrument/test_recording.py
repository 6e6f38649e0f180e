import asyncio
import contextvars
import inspect
import json
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, make_dataclass

import pytest
from opentelemetry import trace

import otel_promises as promises
from tests.support.commands import query
from tests.support.sdk import tool

TOOL_SPANS = """
    SELECT status, attributes ->> 'gen_ai.tool.call.arguments' AS arguments,
           attributes ->> 'gen_ai.tool.call.result' AS result
    FROM spans WHERE name LIKE 'execute_tool%' ORDER BY start_ns
"""


@promises.tool
def get_price(item, currency="GBP", **filters):
    """Look up a price."""
    return {"item": item, "unit_price": 74.75}


@promises.tool(name="get_stock")
async def stock(item):
    await asyncio.sleep(0)
    raise LookupError("item not found")


@promises.tool
async def pages():
    for number in range(5):
        yield {"page": number}


def recorded(handle):
    assert handle.flush()
    return [tuple(row.values()) for row in query(TOOL_SPANS)]


def test_a_tool_is_the_same_function_with_or_without_a_provider():
    assert get_price("lamp")["unit_price"] == 74.75
    assert (get_price.__doc__, str(inspect.signature(get_price))) == (
        "Look up a price.",
        "(item, currency='GBP', **filters)",
    )
    assert inspect.iscoroutinefunction(stock)


def test_a_hand_written_loop_is_diagnosed(handle):
    with promises.record("shop", task="Price?", instructions="Delivery is £4.95.", conversation_id="c-1") as run:
        get_price("oak shelf", colour="red")
        run.answer("It costs £74.75, and delivery is £4.95.")
    assert recorded(handle) == [
        ("unset", '{"item": "oak shelf", "colour": "red"}', '{"item": "oak shelf", "unit_price": 74.75}')
    ]
    (diagnosis,) = promises.diagnose(run.run_id)
    assert (diagnosis.verdict, diagnosis.conversation_id, diagnosis.gaps) == ("grounded", "c-1", ())


def test_an_async_tool_that_raises_is_a_failed_observation(handle):
    async def main():
        async with promises.record("shop", task="How many lamps?") as run:
            with pytest.raises(LookupError):
                await stock("lamp")
            run.answer("There are 0 in stock.")

    asyncio.run(main())
    handle.flush()
    assert promises.diagnose("last")[0].poisoned_step.kind == "error_as_data"


def test_a_run_that_raises_ends_as_an_error(handle):
    with pytest.raises(RuntimeError), promises.record("shop", task="Price?"):
        raise RuntimeError("boom")
    handle.flush()
    assert promises.diagnose("last")[0].termination == "error"


def test_break_inside_a_traced_async_generator_raises_and_leaks_nothing(handle, caplog):
    async def streaming_agent():
        with promises.record("shop", task="List."):
            async for page in pages():
                yield page

    async def main():
        async for _ in pages():
            assert not trace.get_current_span().is_recording()
            break
        async for _ in streaming_agent():
            break

    asyncio.run(main())
    assert recorded(handle) == [("unset", "{}", '[{"page": 0}]')] * 2
    assert (caplog.text, trace.get_current_span().is_recording(), handle.dropped) == ("", False, {})


def test_a_generator_still_takes_what_is_sent_and_returns_its_value(handle):
    @promises.tool
    def doubling():
        given = yield 1
        yield given * 2
        return "done"

    generator = doubling()
    assert (next(generator), generator.send(21)) == (1, 42)
    with pytest.raises(StopIteration, match="done"):
        next(generator)
    assert recorded(handle) == [("unset", "{}", "[1, 42]")]


def test_any_result_can_be_recorded(handle):
    @dataclass
    class Quote:
        price: float

    class Hostile:
        def __repr__(self):
            raise RuntimeError

    cycle = []
    cycle.append(cycle)
    for result in (Quote(1.5), cycle, Hostile(), "half a pair \ud800"):
        assert promises.tool(lambda result=result: result)() is result
    assert [row[2] for row in recorded(handle)] == [
        json.dumps({"price": 1.5}),
        "[[...]]",
        "<Hostile>",
        "half a pair \ufffd",
    ]


def test_a_generator_that_reuses_an_object_is_recorded_as_it_was_read(handle):
    @promises.tool
    def readings():
        reading = {}
        for reading["n"] in (10, 20):
            yield reading

    assert [reading["n"] for reading in readings()] == [10, 20]
    assert json.loads(recorded(handle)[0][2]) == [{"n": 10}, {"n": 20}]


def test_a_generator_resumes_inside_the_span_that_it_opened(handle):
    @promises.tool
    def delegate():
        with promises.record("helper"):
            yield trace.get_current_span()
            yield trace.get_current_span()

    first, second = delegate()
    assert first is second


class Price:
    def __init__(self):
        self.price = 19.99


def rows():
    with closing(sqlite3.connect(":memory:")) as database:
        database.row_factory = sqlite3.Row
        return database.execute("SELECT 19.99 AS price").fetchall()


@pytest.mark.parametrize(
    ("lookup", "verdict"), [(rows, "grounded"), (Price, "grounded"), (lambda: map(float, ["19.99"]), "undecidable")]
)
def test_a_result_that_is_an_object_is_read_or_said_to_be_missing(handle, lookup, verdict):
    with promises.record("shop", task="What does it cost?") as run:
        promises.tool(name="get_price")(lookup)()
        run.answer("It costs $19.99.")
    handle.flush()
    assert promises.diagnose("last")[0].verdict == verdict


def test_a_tool_in_a_thread_pool_joins_the_run_with_the_context_and_says_so_without(handle):
    with ThreadPoolExecutor() as pool, promises.record("shop", task="What does the oak shelf cost?") as run:
        pool.submit(contextvars.copy_context().run, get_price, "oak shelf").result()
        pool.submit(get_price, "oak shelf").result()
        run.answer("It costs £74.75.")
    handle.flush()
    assert promises.diagnose(run.run_id)[0].verdict == "grounded"
    assert "copy_context" in promises.diagnose("last")[0].gaps[-1].fix


def test_only_the_output_of_a_frameworks_result_is_the_answer_and_a_late_answer_warns(handle, caplog):
    with promises.record("shop", task="What does the oak shelf cost?") as run:
        get_price("oak shelf")
        run.answer(make_dataclass("AgentRunResult", ["output", "cost"])("It costs £74.75.", "$12.34"))
    run.answer("late")
    handle.flush()
    assert [claim.value for claim in promises.diagnose("last")[0].claims if claim.place == "answer"] == ["74.75"]
    assert "after its `with record" in caplog.text


def test_a_span_with_an_impossible_time_loses_only_itself(handle):
    get_price("oak shelf")
    handle._provider.get_tracer("test").start_span("odd", start_time=2**70).end()
    handle.flush()
    assert (len(query(TOOL_SPANS)), handle.dropped) == (1, {"store_failed": 1})


def test_a_span_that_ended_without_capture_stays_without_content(handle):
    promises.instrument(tracer_provider=handle._provider, capture_content=False)
    handle._provider.get_tracer("test").start_span("execute_tool get_stock", attributes=tool()).end()
    promises.instrument(tracer_provider=handle._provider, capture_content=True)
    assert recorded(handle) == [("unset", None, None)]


def test_a_forgotten_answer_is_named_as_the_gap(handle):
    with promises.record("shop", task="How many oak shelves are left?") as run:
        promises.tool(lambda item: "Error: item not found")("oak shelf")
    handle.flush()
    ((gap,),) = [found.gaps for found in promises.diagnose(run.run_id)]
    assert (gap.code, "run.answer" in gap.fix) == ("no_final_answer", True)
