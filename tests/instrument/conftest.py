import pytest
from opentelemetry.sdk.trace import TracerProvider

import otel_promises as promises


@pytest.fixture
def handle():
    handle = promises.instrument(store=".otel-promises", tracer_provider=TracerProvider(shutdown_on_exit=False))
    yield handle
    handle.shutdown()
