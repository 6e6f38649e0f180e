"""An OTLP endpoint that is closed, or that takes a connection and never answers."""

import os
import select
import socket

import pytest

from tests.support.commands import query, start

AGENT = """
    import sys
    import otel_promises as promises

    promises.instrument(store=".otel-promises")
    get_price = promises.tool(lambda item: {"item": item, "unit_price": 74.75})
    for _ in range(300):
        with promises.record("shop", task="What does the oak shelf cost?") as run:
            run.answer(answer := f"It costs £{get_price('oak shelf')['unit_price']}.")
    print(answer, flush=True)
    sys.stdin.readline()
"""


def environment(listener, protocol, timeout_seconds):
    settings = {
        "EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{listener.getsockname()[1]}",
        "EXPORTER_OTLP_PROTOCOL": protocol,
        "EXPORTER_OTLP_TIMEOUT": timeout_seconds,
        "BSP_SCHEDULE_DELAY": 1,
    }
    return os.environ | {f"OTEL_{name}": str(value) for name, value in settings.items()}


@pytest.mark.parametrize("protocol", ["http/protobuf", "grpc"])
def test_the_agent_finishes_and_its_store_is_whole_when_nobody_listens(protocol):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        agent = start(AGENT, stdin=-1, env=environment(closed, protocol, 1))
        said = agent.communicate("\n", timeout=120)[0]
    assert (said, agent.returncode) == ("It costs £74.75.\n", 0)
    assert query("SELECT verdict, count(*) AS n FROM runs GROUP BY 1") == [{"verdict": "grounded", "n": 300}]


@pytest.mark.parametrize("protocol", ["http/protobuf", "grpc"])
def test_the_agent_answers_while_an_export_hangs(protocol):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        silent.settimeout(60)
        # Were the agent to wait for the export, it would wait an hour.
        with start(AGENT, stdin=-1, env=environment(silent, protocol, 3600)) as agent:
            try:
                with silent.accept()[0]:
                    assert select.select([agent.stdout], [], [], 60)[0]
                    assert agent.stdout.readline() == "It costs £74.75.\n"
            finally:
                agent.kill()
