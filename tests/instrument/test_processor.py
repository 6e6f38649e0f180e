import asyncio
import gc
import logging
from concurrent.futures import ThreadPoolExecutor

import pytest
from opentelemetry import trace
from opentelemetry.sdk.trace import SpanLimits, SpanProcessor, TracerProvider

from otel_promises import PromiseSpanProcessor
from otel_promises._instrument import inference
from tests.support.chats import call, diagnose
from tests.support.commands import python
from tests.support.sdk import AGENT, MODEL, Pipeline, tool


@pytest.fixture(params=["wrapping", "beside"])
def pipeline(request, caplog):
    yield Pipeline(request.param)
    assert [record.getMessage() for record in caplog.get_records("call") if record.levelno >= logging.WARNING] == []


def test_a_tool_offers_and_the_next_model_call_accepts(pipeline):
    with pipeline.open("agent", AGENT):
        pipeline.emit("first", MODEL)
        pipeline.emit("stock", tool())
        pipeline.emit("price", tool("get_price"))
        pipeline.emit("second", MODEL)
        pipeline.emit("third", MODEL)
    stock, price = pipeline.tags("stock"), pipeline.tags("price")
    assert stock == {
        "act": "offer",
        "id": stock["id"],
        "name": "get_stock",
        "promiser": "get_stock",
        "promisee": "shop",
        "inferred": True,
    }
    assert pipeline.tags("second") == {
        "act": "accept",
        "id": stock["id"],
        "accepted": (price["id"],),
        "shown": (stock["id"], price["id"]),
        "promisee": "shop",
        "inferred": True,
    }
    assert pipeline.tags("first") == pipeline.tags("third") == {}
    assert pipeline.tags("agent")["promisee"] == "human"


def test_a_failed_result_is_shown_but_not_accepted(pipeline):
    with pipeline.open("agent", AGENT):
        pipeline.emit("returned", tool(result='{"error": "item not found"}'))
        with pytest.raises(ValueError, match="boom"), pipeline.open("raised", tool()):
            raise ValueError("boom")
        pipeline.emit("model", MODEL)
    assert pipeline.tags("returned")["outcome"] == pipeline.tags("raised")["outcome"] == "broken"
    assert set(pipeline.tags("model")) == {"shown", "inferred"}


def test_a_span_that_says_what_it_is_only_at_its_end_is_tagged(pipeline):
    with pipeline.open("root"):
        for name, kind in (("tool", "TOOL"), ("model", "LLM")):
            with pipeline.open(name) as span:
                span.set_attribute("openinference.span.kind", kind)
    assert (pipeline.tags("model")["act"], pipeline.tags("model")["id"]) == ("accept", pipeline.tags("tool")["id"])


def test_a_guardrail_assesses_the_latest_offer(pipeline):
    with pipeline.open("agent", AGENT):
        pipeline.emit("stock", tool())
        pipeline.emit("guard", {"gen_ai.evaluation.name": "relevance", "gen_ai.evaluation.score.label": "fail"})
    expected = {"act": "assess", "id": pipeline.tags("stock")["id"], "assessor": "relevance", "outcome": "broken"}
    assert pipeline.tags("guard") == expected | {"inferred": True}


def test_a_cancelled_tool_withdraws_and_its_clean_up_does_not(pipeline):
    async def slow():
        with pipeline.open("slow", tool()):
            try:
                await asyncio.Event().wait()
            finally:
                pipeline.emit("clean-up", tool())

    async def main():
        task = asyncio.create_task(slow())
        await asyncio.sleep(0)
        task.cancel()
        await asyncio.gather(task, return_exceptions=True)

    asyncio.run(main())
    assert (pipeline.tags("slow")["act"], pipeline.tags("clean-up")["act"]) == ("withdraw", "offer")


def test_concurrent_sub_agents_accept_only_their_own_results(pipeline):
    async def sub_agent(name):
        with pipeline.open(name, AGENT):
            pipeline.emit(f"{name} tool", tool())
            await asyncio.sleep(0)
            pipeline.emit(f"{name} model", MODEL)

    async def main():
        with pipeline.open("root", AGENT):
            await asyncio.gather(sub_agent("a"), sub_agent("b"))

    asyncio.run(main())
    for name in "ab":
        assert pipeline.tags(f"{name} model")["shown"] == (pipeline.tags(f"{name} tool")["id"],)


def test_threads_keep_their_runs_apart_and_leave_no_state(pipeline):
    def work(number):
        with pipeline.open("agent", AGENT):
            pipeline.emit(f"tool {number}", tool())
            pipeline.emit(f"model {number}", MODEL)
            pipeline.emit("unread", tool())

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(100)))
    assert all(pipeline.tags(f"model {n}")["id"] == pipeline.tags(f"tool {n}")["id"] for n in range(100))
    assert (len(pipeline.processor._inference._waiting), len(pipeline.processor._inference._open)) == (0, 0)


def test_state_is_bounded_and_what_falls_out_is_counted(pipeline, monkeypatch):
    monkeypatch.setattr(inference, "MAX_WAITING_SCOPES", 10)
    for _ in range(25):
        with trace.use_span(pipeline.tracer.start_span("never ends"), end_on_exit=False):
            pipeline.emit("tool", tool())
    gc.collect()
    assert (len(pipeline.processor._inference._waiting), len(pipeline.processor._inference._open)) == (10, 0)
    assert pipeline.processor.dropped == {"accept_tags": 15}


def test_a_copy_has_its_tags_and_its_dropped_count_at_the_attribute_limit():
    pipeline = Pipeline(span_limits=SpanLimits(max_span_attributes=4))
    with pipeline.open("tool", tool()) as span:
        span.set_attribute("a", 1)
        span.set_attribute("b", 2)
        span.set_attribute("gen_ai.operation.name", "execute_tool")
    assert pipeline.tags("tool")["act"] == "offer"
    assert pipeline.span("tool").dropped_attributes == span.dropped_attributes > 0


def test_a_downstream_that_raises_never_reaches_the_agent():
    class Broken(SpanProcessor):
        def on_start(self, span, parent_context=None):
            raise RuntimeError

        on_end = on_start

    provider, processor = TracerProvider(), PromiseSpanProcessor(Broken())
    provider.add_span_processor(processor)
    provider.get_tracer("test").start_span("tool", attributes=tool()).end()
    assert processor.dropped == {"downstream_failed": 2}


def test_without_content_only_the_structure_is_exported():
    pipeline = Pipeline(capture_content=False)
    content = {
        "gen_ai.tool.call.arguments": "SECRET",
        "llm.input_messages.0.message.name": "SECRET",
        "new_key": "SECRET",
    }
    with pytest.raises(ValueError, match="SECRET"), pipeline.open("tool", tool(result="SECRET") | content) as span:
        span.set_attribute("gen_ai.usage.input_tokens", 7)
        span.add_event("gen_ai.choice", {"message": "SECRET"})
        raise ValueError("SECRET")
    pipeline.emit("http", {"url.path": "/orders"})

    assert "SECRET" not in pipeline.span("tool").to_json()
    assert pipeline.span("tool").attributes["gen_ai.usage.input_tokens"] == 7
    assert (pipeline.tags("tool")["name"], pipeline.tags("tool")["outcome"]) == ("get_stock", "broken")
    assert dict(pipeline.span("http").attributes) == {"url.path": "/orders"}


def test_privacy_that_cannot_be_kept_is_refused():
    with pytest.raises(ValueError, match="need a processor to wrap"):
        PromiseSpanProcessor(capture_content=False)


def test_the_processor_loads_neither_duckdb_nor_the_command_line():
    loaded = python("import sys; from otel_promises import PromiseSpanProcessor, instrument; print(*sys.modules)")
    assert {"duckdb", "click", "grpc"}.isdisjoint(loaded.stdout.split())


def test_span_ids_that_repeat_do_not_hang_the_agent():
    pipeline = Pipeline()
    pipeline.provider.id_generator.generate_span_id = iter([7, 7, 8, 9, 10]).__next__
    with pipeline.open("root"), pipeline.open("step"):
        pipeline.emit("call", tool())
    assert pipeline.tags("call")["act"] == "offer"


@pytest.mark.parametrize(
    ("name", "result", "has_failed"),
    [
        ("git_push", "To origin\n ! [rejected]        main -> main (fetch first)\nhint: Updates were rejected", True),
        ("bash", "fatal: unable to access the repository", True),
        ("bash", "collecting\n" + "ok\n" * 3000 + "Exit code: 2", True),
        ("send_email", '{"id": "m-7", "to": "ana@example.test", "status": "rejected"}', True),
        ("get_page", "503 Service Unavailable", True),
        ("set_price", '{"success": false}', True),
        ("git_push", "To origin\n   3f2a1c9..8d7e6b5  main -> main", False),
        ("bash", "0 errors, 0 failures\nExit code: 0", False),
        ("get_job", '{"id": "j-7", "name": "nightly", "status": "failed", "took": 41}', False),
        ("get_stock", '{"stock": 14, "error": null}', False),
    ],
)
def test_the_tag_and_the_analyzer_agree_on_a_failure(name, result, has_failed):
    pipeline = Pipeline()
    pipeline.emit("call", tool(name, result))
    diagnosis = diagnose("Do it.", call(name, result), "That is all.")
    assert (pipeline.tags("call").get("outcome") == "broken", bool(diagnosis.failed_steps)) == (has_failed, has_failed)
