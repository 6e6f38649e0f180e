import asyncio
import inspect
import json
from dataclasses import dataclass

import pytest
from opentelemetry import trace

import otel_promises as promises
from tests.support.commands import query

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
