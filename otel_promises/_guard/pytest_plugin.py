"""The `agent_runs` fixture. pytest loads this for every project that has us installed, so it imports nothing early."""

from collections.abc import Generator, Iterator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from otel_promises._guard.recorded_runs import RecordedRuns


@pytest.fixture
def agent_runs() -> "Iterator[RecordedRuns]":
    """Records the agent runs of a test, and fails it unless there is one and each is grounded."""
    from otel_promises._guard.recorded_runs import RecordedRuns

    with RecordedRuns() as runs:
        yield runs


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, None, None]:
    """Here and not in the fixture's teardown, so that a poisoned run is a failed test and not an error."""
    yield
    # A project may have a fixture of its own by this name.
    judge = getattr(getattr(item, "funcargs", {}).get("agent_runs"), "_complaint", None)
    if judge and (complaint := judge(allow_undecidable=False)):
        pytest.fail(complaint, pytrace=False)
