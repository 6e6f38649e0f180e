import pytest
from opentelemetry.sdk.trace import TracerProvider

import otel_promises as promises
from otel_promises._instrument.emitting import emitter
from otel_promises._instrument.privacy import Privacy


@pytest.fixture(autouse=True)
def own_spans_go_nowhere_afterwards():
    yield
    emitter.provider, emitter.privacy = None, Privacy()


@pytest.fixture
def handle():
    handle = promises.instrument(store=".otel-promises", tracer_provider=TracerProvider(shutdown_on_exit=False))
    yield handle
    handle.shutdown()
