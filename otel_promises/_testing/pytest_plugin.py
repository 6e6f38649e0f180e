"""The `agent_runs` fixture. pytest loads this for every project that has us installed, so it imports nothing early."""

from collections.abc import Generator, Iterator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from otel_promises._testing.recorded_runs import RecordedRuns

_SUSPECT = "otel_promises.suspect"
_UNREAD = "otel_promises.unread"
_SECTIONS = {
    _SUSPECT: (
        "suspect agent runs, allowed",
        "Each is a lead, not a fault. With `agent_runs.strict = True` it fails its test.",
    ),
    _UNREAD: ("agent runs that the judge did not read", "These were checked by the rules alone."),
}


@pytest.fixture
def agent_runs() -> "Iterator[RecordedRuns]":
    """Records the agent runs of a test, and fails it unless there is one and each is grounded or suspect."""
    from otel_promises._testing.recorded_runs import RecordedRuns

    with RecordedRuns() as runs:
        yield runs


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, None, None]:
    """Here and not in the fixture's teardown, so that a poisoned run is a failed test and not an error."""
    yield
    # A project may have a fixture of its own by this name.
    runs = getattr(item, "funcargs", {}).get("agent_runs")
    if runs is None or not hasattr(runs, "_complaint"):
        return
    complaint = runs._complaint(allow_undecidable=False)
    # Not a warning, which `-W error` would turn into a failure. Properties also reach pytest-xdist's controller.
    item.user_properties += [(_SUSPECT, line) for line in runs._allowed]
    item.user_properties += [(_UNREAD, line) for line in runs._unread]
    if complaint:
        pytest.fail(complaint, pytrace=False)


def pytest_terminal_summary(terminalreporter: "pytest.TerminalReporter") -> None:
    for key, (title, closing) in _SECTIONS.items():
        lines = [
            f"{report.nodeid}: {line}"
            for report in terminalreporter.stats.get("passed", ())
            for name, line in getattr(report, "user_properties", ())
            if name == key
        ]
        if lines:
            terminalreporter.section(title, yellow=True)
            for line in (*lines, closing):
                terminalreporter.line(line)
