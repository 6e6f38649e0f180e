import asyncio

import pytest

import otel_promises as promises
from tests.support.commands import json_lines, python, query


def acts(handle):
    handle.flush()
    rows = query("SELECT act, promiser, promisee, outcome FROM promises WHERE NOT inferred ORDER BY time")
    return [" ".join(filter(None, row.values())) for row in rows]


def breaches():
    return [finding["code"] for finding in json_lines("promises", "last")[0]["findings"]]


def clerk(question):
    with promises.record("clerk", task=question) as run:
        run.answer("It is about shelves.")
    return "It is about shelves."


def mentions_shelves(summary):
    return "shelves" in summary


def test_the_decorator_names_both_agents_and_leaves_no_breach(handle):
    summarise = promises.delegate("summary", assess=mentions_shelves)(clerk)
    with promises.record("chief", task="Brief me."), promises.record("boss", task="What is it about?") as run:
        run.answer(said := summarise("Summarise the report."))
    assert said == "It is about shelves."
    assert acts(handle) == ["offer clerk boss", "accept clerk boss", "assess clerk boss kept"]
    assert query("SELECT name, assessor, criterion FROM ledger") == [
        {"name": "summary", "assessor": "boss", "criterion": "mentions shelves"}
    ]
    assert set(breaches()) <= {"imposition"}  # of the chief on the boss


def test_inside_the_agent_that_does_the_work(handle):
    with promises.record("boss", task="What is it about?"), promises.record("clerk", task="Summarise it."):
        with promises.delegate("summary"):
            pass
        with promises.delegate("spelling", by="checker") as work:
            assert promises.Promise.from_token(work.promise.token).name == "spelling"
    assert acts(handle)[::2] == ["offer clerk boss", "offer checker clerk"]


def fails_an_assert(result):
    assert result == 2, "it is not 2"


@pytest.mark.parametrize(
    ("check", "kept", "reason"),
    [
        (lambda _: (False, "too long"), False, "too long"),
        (fails_an_assert, False, "it is not 2"),
        (lambda result: result["x"], None, "the check raised TypeError"),
    ],
)
def test_what_a_check_may_do(handle, check, kept, reason):
    with promises.record("boss", task="Count.") as run:
        with promises.delegate("count", body="count the shelves", assess=check) as work:
            assert work.deliver(1) == 1
        run.answer("Counted.")
    handle.flush()
    assert (work.kept, reason in query("SELECT reason FROM ledger")[0]["reason"]) == (kept, True)
    assert ("ignored_assessment" in breaches()) == (kept is False)


def test_a_check_with_no_result_warns(handle, caplog):
    with promises.delegate("count", assess=bool):
        pass
    assert ("deliver()" in caplog.text, acts(handle)) == (True, ["offer count human", "accept count human"])


def test_cancellation_withdraws_and_an_exception_breaks_and_a_caller_that_copes_is_not_accused(handle):
    @promises.delegate(assess=bool)
    async def look_up(seconds):
        """Look the shelf up."""
        await asyncio.sleep(seconds)
        raise KeyError("shelf")

    async def main():
        async with promises.record("boss", task="Find the shelf.") as run:
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(look_up(60), 0.01)
            with pytest.raises(KeyError):
                await look_up(0)
            run.answer("I could not find it.")

    asyncio.run(main())
    said = [act.replace(" look_up boss", "") for act in acts(handle)]
    assert said == ["offer", "accept", "withdraw", "refuse", "offer", "accept", "assess broken", "refuse"]
    assert breaches() == []


def test_work_done_side_by_side_keeps_its_names_apart(handle):
    async def is_sound(result):
        return result != "b"

    async def work(name):
        await asyncio.sleep(0)
        async with promises.record(name, task="Work."):
            await asyncio.sleep(0)
        return name

    async def main():
        direct = promises.delegate("job", assess=is_sound)(work)
        hidden = promises.delegate("job", assess=is_sound)(lambda name: work(name))
        async with promises.record("boss", task="Both."):
            return await asyncio.gather(direct("a"), hidden("b"))

    assert asyncio.run(main()) == ["a", "b"]
    assert sorted(act for act in acts(handle) if act[0] != "o")[2:] == ["assess a boss kept", "assess b boss broken"]


def test_with_no_provider_the_work_and_its_check_still_run():
    with promises.delegate("count", assess=bool) as work:
        work.deliver(0)
    assert work.kept is False


def test_misuse_is_named():
    with pytest.raises(TypeError, match="parentheses"):
        promises.delegate(clerk)
    with pytest.raises(TypeError, match="generator"):
        promises.delegate()(lambda: (yield))


LANGGRAPH = """
    import os
    os.environ["LANGSMITH_TRACING"] = "false"
    from langchain.agents import create_agent
    from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
    from langchain_core.messages import AIMessage
    from openinference.instrumentation.langchain import LangChainInstrumentor
    import otel_promises as promises

    promises.instrument(store=".otel-promises")
    LangChainInstrumentor().instrument()

    class Scripted(GenericFakeChatModel):
        def bind_tools(self, tools, **options):
            return self

    clerk = create_agent(Scripted(messages=iter([AIMessage("It is about shelves.")])), [], name="clerk")

    @promises.delegate(assess=lambda summary: "shelves" in summary)
    def summarise(task: str) -> str:
        '''Summarise the report.'''
        return clerk.invoke({"messages": [("user", task)]})["messages"][-1].content

    script = [AIMessage("", tool_calls=[{"id": "1", "name": "summarise", "args": {"task": "Summarise it."}}])]
    boss = create_agent(Scripted(messages=iter([*script, AIMessage("Shelves.")])), [summarise], name="boss")
    boss.invoke({"messages": [("user", "What is the report about?")]})
"""


def test_in_langgraph_the_acts_join_the_run_and_name_its_graphs():
    pytest.importorskip("openinference.instrumentation.langchain", reason="the examples' packages are not installed")
    python(LANGGRAPH)
    assert query("SELECT promiser, assessor, outcome FROM ledger JOIN runs USING (run_id)") == [
        {"promiser": "clerk", "assessor": "boss", "outcome": "kept"}
    ]
    assert breaches() == []
