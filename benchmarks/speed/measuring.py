"""What the parts share: a figure with its target, and fair ways to time things."""

import gc
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Figure:
    name: str
    value: float
    # What the value was worked out from.
    detail: str
    at_most: float | None = None
    at_least: float | None = None
    unit: str = "×"

    def __str__(self) -> str:
        verdict = ""
        if self.at_most is not None:
            verdict = f" ({'meets' if self.value <= self.at_most else 'MISSES'} at most {self.at_most:g})"
        if self.at_least is not None:
            verdict = f" ({'meets' if self.value >= self.at_least else 'MISSES'} at least {self.at_least:g})"
        return f"{self.name}: {self.value:,.{0 if self.value >= 100 else 2}f}{self.unit}{verdict}; {self.detail}"


@dataclass(frozen=True)
class Options:
    scratch: Path
    spans: int
    rounds: int
    transcripts: Path | None
    phoenix: Path | None


@dataclass(frozen=True)
class Ran:
    seconds: float
    cpu_seconds: float
    # Of the largest one among the process and its children.
    peak_megabytes: float


def cpu_seconds(works: Sequence[Callable[[], object]], rounds: int) -> list[float]:
    """The median of each. They take turns, so that a busy moment of the machine cannot favour one."""
    times: list[list[float]] = [[] for _ in works]
    for _ in range(rounds):
        for place, work in enumerate(works):
            gc.collect()
            began = time.process_time()
            work()
            times[place].append(time.process_time() - began)
    return list(map(statistics.median, times))


def python(*arguments: object, **environment: str) -> Ran:
    began = time.perf_counter()
    command = [sys.executable, *map(str, arguments)]
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, env=os.environ | environment)
    assert child.stderr
    with child.stderr:
        errors = child.stderr.read()
    _, status, used = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode:
        raise RuntimeError(errors.decode())
    return Ran(time.perf_counter() - began, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024)


def command(*arguments: object, **environment: str) -> Ran:
    return python("-m", "otel_promises", *arguments, **environment)


def resident_megabytes() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 2**20
