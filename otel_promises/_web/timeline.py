"""The poisoned and suspect rates over time, as bars."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from otel_promises._store.engine import Connection

_MAX_BARS, _MIN_BARS = 60, 12
_EPOCH = datetime(1970, 1, 5)  # a Monday, so that weeks begin on one
_PERIODS = {
    "minute": timedelta(minutes=1),
    "10 minutes": timedelta(minutes=10),
    "hour": timedelta(hours=1),
    "6 hours": timedelta(hours=6),
    "day": timedelta(days=1),
    "week": timedelta(weeks=1),
    "4 weeks": timedelta(weeks=4),
    "52 weeks": timedelta(weeks=52),
    "260 weeks": timedelta(weeks=260),
}


@dataclass(frozen=True, slots=True)
class Bar:
    """The counts of one period, and its axis label if it has one."""

    start: datetime
    end: datetime
    runs: int
    poisoned: int
    suspect: int
    label: str | None

    @property
    def rate(self) -> float:
        return self.poisoned / self.runs if self.runs else 0

    @property
    def suspect_rate(self) -> float:
        return self.suspect / self.runs if self.runs else 0


@dataclass(frozen=True, slots=True)
class Chart:
    period: str
    bars: list[Bar]
    top_rate: float
    most_runs: int


def build_chart(connection: Connection) -> Chart | None:
    """Build the chart of the runs in the temporary table `chosen`. Return None if there are none."""
    ((first, last),) = connection.execute("SELECT min(start_time), max(start_time) FROM chosen").fetchall()
    if first is None:
        return None
    name, period = next(item for item in _PERIODS.items() if (last - first) / item[1] < _MAX_BARS)
    found = connection.execute(
        "SELECT floor((epoch(start_time) - ?) / ?)::BIGINT, count(*), count(*) FILTER (verdict = 'poisoned'), "
        "count(*) FILTER (verdict = 'suspect') FROM chosen GROUP BY 1",
        [(_EPOCH - datetime(1970, 1, 1)).total_seconds(), period.total_seconds()],
    ).fetchall()
    counts = {number: (runs, poisoned, suspect) for number, runs, poisoned, suspect in found}
    numbers = range(min(min(counts), max(counts) - _MIN_BARS + 1), max(counts) + 1)
    form = "%d %b %H:%M" if period < _PERIODS["day"] else "%d %b" if period < _PERIODS["4 weeks"] else "%b %Y"
    bars = []
    for place, number in enumerate(numbers):
        start = _EPOCH + number * period
        label = start.strftime(form) if place % -(-len(numbers) // 7) == 0 and place < len(numbers) * 0.93 else None
        bars.append(Bar(start, start + period, *counts.get(number, (0, 0, 0)), label))
    highest = max((bar.poisoned + bar.suspect) / bar.runs for bar in bars if bar.runs)
    top = next(top for top in (0.02, 0.04, 0.1, 0.2, 0.4, 0.6, 1.0) if highest <= top)
    return Chart(name, bars, top, max(bar.runs for bar in bars))
