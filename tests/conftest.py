import os

import pytest
from hypothesis import settings
from opentelemetry.sdk.trace import TracerProvider

import otel_promises as promises
from otel_promises._instrument.emitting import emitter
from otel_promises._instrument.privacy import Privacy

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """Each test has a working directory, and so a store, of its own, and none of the user's OTEL_* settings."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    for name in [name for name in os.environ if name.startswith("OTEL_")]:
        monkeypatch.delenv(name)


@pytest.fixture(autouse=True)
def own_spans_go_nowhere_afterwards():
    yield
    emitter.provider, emitter.open_runs, emitter.privacy = None, None, Privacy()


@pytest.fixture
def handle():
    handle = promises.instrument(store=".otel-promises", tracer_provider=TracerProvider(shutdown_on_exit=False))
    yield handle
    handle.shutdown()
