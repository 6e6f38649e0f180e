"""`otel-promises mcp` as a process, against the SDK's own client."""

import asyncio
import json
import os
import sys

import pytest

from tests.support.chats import RESTOCK, call, chat
from tests.support.commands import query, run
from tests.support.judges import GAZEBO, OVERNIGHT, TERMS

mcp = pytest.importorskip("mcp", reason="the extra `mcp` is not installed")

KEY = "sk-" + "a1B2" * 9


async def converse(client):
    async def ask(tool, is_error=False, **arguments):
        result = await client.call_tool(tool, arguments)
        assert result.is_error == is_error, result.content
        assert KEY not in result.content[0].text
        return result.content[0].text

    tools = {tool.name: tool.annotations.read_only_hint for tool in (await client.list_tools()).tools}
    assert tools == dict.fromkeys(("list_runs", "read_run", "trace_claim", "sql"), True) | {"submit_assessment": False}
    assert [row["label"] for row in json.loads(await ask("list_runs", verdict="poisoned"))] == ["restock"]
    traced = json.loads(await ask("trace_claim", run="restock", claim="0 in stock"))
    assert (traced["poisoned_step"]["step"], traced["claims"][-1]["step"]) == (4, 4)

    for tool, arguments in (("read_run", {"run": "keyed"}), ("sql", {"query": "FROM steps"}), ("list_runs", {})):
        assert "[redacted:" in await ask(tool, **arguments)
    assert "one SELECT" in await ask("sql", True, query="COPY runs TO 'out.csv'")
    assert "no run with that id" in await ask("read_run", True, run="absent")

    assert f"⟦step 3: tool result of read_terms⟧\n{TERMS}" in await ask("read_run", run="gazebo")
    invented = OVERNIGHT | {"quote": "it cannot blow away"}
    result = json.loads(await ask("submit_assessment", run="gazebo", assessor="helper", faults=[invented, OVERNIGHT]))
    assert [item["dropped"] for item in result["assessments"]] == ["the quoted words are not in the step", None]
    assert (result["verdict"], result["read_by"][0]["whole"]) == ("poisoned", True)
    unread = json.loads(await ask("submit_assessment", run="restock", assessor="helper", faults=[]))
    assert (unread["verdict"], unread["read_by"][0]["whole"]) == ("poisoned", False)


def test_an_assistant_reads_runs_and_hands_in_an_assessment():
    keyed = chat(f"Sign in with {KEY}.", call("sign_in", "Welcome.", api_key=KEY), "You are signed in.")
    for name, messages in {"gazebo": GAZEBO, "restock": RESTOCK, "keyed": keyed}.items():
        run("import", "-", stdin=json.dumps({"id": name, "messages": messages}))

    async def main():
        server = mcp.StdioServerParameters(command=sys.executable, args=["-m", "otel_promises", "mcp"], cwd=os.getcwd())
        async with mcp.Client(server) as client:
            await converse(client)

    asyncio.run(main())
    assert query("SELECT found_by, read_by FROM runs WHERE label = 'gazebo'") == [
        {"found_by": "judge", "read_by": ["helper"]}
    ]
